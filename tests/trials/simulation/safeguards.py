"""Ways to take a safeguard out of ckptfs, to show that the simulation would notice."""

from unittest import mock

from ckptfs.protocol import marker, spool
from ckptfs.protocol.records import Lost
from ckptfs.recorder.backlog import Backlog
from ckptfs.recorder.checkpointer import Checkpointer
from ckptfs.recorder.past_bytes import PastFile
from ckptfs.server.directories import LiveTree
from ckptfs.server.open_versions import OpenVersions
from ckptfs.server.recorded_dirs import RecordedDirs

_read, _since = spool.SpoolReader.read, PastFile._since
_held, _rename = OpenVersions._held, LiveTree.rename


class _Anything(set):
    def __contains__(self, item):
        return True


def _read_past_damage(reader, end):
    return (
        (at, record)
        for at, record in _read(reader, end)
        if not (isinstance(record, Lost) and "damaged" in record.reason)
    )


def _held_whatever_was_sealed(versions, *given):
    with mock.patch.object(versions, "_sealed_at", {}):
        return _held(versions, *given)


def _rename_leaving_versions_open(directories, *given):
    with mock.patch.object(directories.versions, "end_versions_below"):
        _rename(directories, *given)


SAFEGUARDS = {
    "real-instants": [(Checkpointer, "_whole_by", lambda _, change: change)],
    "doubt-after-rules": [(RecordedDirs, "rule_changes", lambda *_: False)],
    "doubt-after-moves": [
        (
            RecordedDirs,
            "before_move",
            lambda dirs, old, new, **_: dirs.watches(old.parent) | dirs.watches(new.parent),
        )
    ],
    "spool-damage": [(spool.SpoolReader, "read", _read_past_damage)],
    "vouched-bytes": [
        (PastFile, "_since", lambda *given: _since(*given)._replace(looks=_Anything()))
    ],
    "unstored-versions": [(OpenVersions, "_held", _held_whatever_was_sealed)],
    "versions-in-moved-folders": [(LiveTree, "rename", _rename_leaving_versions_open)],
    "writes-hidden-in-a-tick": [(Backlog, "may_hide_write", lambda *_: False)],
    "lasting-gaps": [(marker, "loss", lambda _: None)],
    "clock-put-back": [(Checkpointer, "set_clock", lambda *_: None)],
}
