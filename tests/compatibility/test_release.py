"""What worked with the release goes on working. It is run from git's history, side by side."""

import json
import sys
from pathlib import Path

from tests.support import run_detached

SURFACE = Path(__file__).with_name("surface.py")


# These differ on purpose, and CHANGELOG.md gives the upgrade step for each.
CHANGED = ("change_of", "keep_versions = ", "keep_hourly = ", "keep_daily = ")


def surface_of(python, manual):
    return json.loads(run_detached([python, "-P", SURFACE, manual], "/").stdout)


def test_nothing_that_the_released_manual_shows_is_lost(last_released):
    manual = last_released.parent.parent / "docs"
    then, now = surface_of(last_released / "python", manual), surface_of(sys.executable, manual)
    assert {"undo takes turn by name = None", "as_stored"} <= set(then["methods"])
    assert {"hook claude", 'ckptfs unmount --force "DIR"'} <= set(then["installed"])
    for kind, names in then.items():
        assert names, kind
        lost = sorted(set(names) - set(now[kind]))
        assert [name for name in lost if not name.startswith(CHANGED)] == [], kind


def test_a_mount_that_still_runs_the_release_says_so_and_loses_nothing(folder, last_released):
    def told_to_remount():
        commands = ("status", "doctor", "mount")  # `scripts/start` ends in `mount`.
        answers = {name: folder.ckptfs(name, check=False) for name in commands}
        return [name for name, it in answers.items() if "ckptfs 0.1.0" in it.stdout + it.stderr]

    folder.sh("echo one >a")
    run_detached([last_released / "ckptfs", "mount", folder.root], "/")
    folder.ckptfs("save", "one")
    folder.sh("echo two >a", actor="claude")
    assert told_to_remount() == ["status", "doctor", "mount"]

    folder.ckptfs("unmount", folder.root, cwd="/")
    folder.mount()
    assert told_to_remount() == []
    assert folder.versions("a") == [b"one\n", b"two\n"]
