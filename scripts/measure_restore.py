"""Restoring 10 files by API, beside shadow git, in workspaces of several sizes.

python scripts/measure_restore.py [FILES...]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from ckptfs import Workspace

ROUNDS = 20
CHANGED = 10


def fill(root: Path, files: int) -> None:
    for number in range(files):
        path = root / f"d{number // 50}" / f"f{number % 50}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"line {number}\n" * 400)


def after_edits(root: Path, save: Callable[[], object], restore: Callable[[], object]) -> float:
    for number in range(CHANGED):
        (root / f"d{number}" / "f0.txt").write_text(f"{time.time_ns()}\n" * 200)
    save()
    start = time.perf_counter()
    restore()
    elapsed = time.perf_counter() - start
    assert (root / "d0/f0.txt").read_text().startswith("line 0")
    return elapsed * 1000


def measure(scratch: Path, files: int) -> None:
    ours, theirs = scratch / "ours", scratch / "theirs"
    fill(ours, files)
    fill(theirs, files)

    def git(*words: str) -> None:
        identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
        where = [f"--git-dir={scratch / 'shadow'}", f"--work-tree={theirs}"]
        subprocess.run(["git", *identity, "-c", "gc.auto=0", *where, *words], check=True)

    def commit() -> None:
        git("add", "-A")
        git("commit", "-qm", "save")

    git("init", "-q")
    commit()
    git("tag", "first")
    with Workspace(ours) as workspace:
        workspace.mount()
        try:
            workspace.save("first")
            rounds = [
                (
                    after_edits(ours, workspace.save, lambda: workspace.restore("first")),
                    after_edits(theirs, commit, lambda: git("reset", "-q", "--hard", "first")),
                )
                for _ in range(ROUNDS)
            ]
        finally:
            workspace.unmount()
    mine, other = map(statistics.median, zip(*rounds, strict=True))
    print(f"{files} files: {mine:.1f} ms; git reset --hard {other:.1f} ms ({other / mine:.1f}x)")


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or ("1000", "10000")):
        with tempfile.TemporaryDirectory() as directory:
            os.environ.update(HOME=directory, CKPTFS_HOME=f"{directory}/home")
            measure(Path(directory), size)
