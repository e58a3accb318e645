"""Who started a mount. Only the person may end one, or the agent's session that started it."""

import json
import os
from contextlib import suppress
from pathlib import Path

from ckptfs.protocol import peers
from ckptfs.store.location import Location

_NAME = "mounted-by"


def _name_of(peer: peers.Peer) -> str:
    identity = peer.identity
    return json.dumps([identity.actor, identity.session])


def note(place: Location) -> None:
    with suppress(OSError):  # On a full disk the file is left empty, which names nobody.
        Path(place.store, _NAME).write_text(_name_of(peers.this_process(place.store)))


def check_may_unmount(place: Location, words: list[str]) -> None:
    """A mount whose store is gone protects nothing, so anybody may end it."""
    if not os.path.exists(os.path.join(place.store, "root")):
        return
    peer = peers.this_process(place.store)
    with suppress(OSError):
        if peer.may_write and Path(place.store, _NAME).read_text() == _name_of(peer):
            return
    peer.require_person("unmount what it did not mount", words, in_root=False)
