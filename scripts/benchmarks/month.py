"""After 30 days of heavy use: the store's size, and the time of commands against the first day.

Both histories are mounted, and take turns. In each round a scripted agent makes one real turn with
a commit, which `undo --turn latest` then takes back. Needs `less`.
"""

import argparse
import contextlib
import json
import os
import statistics
import sys
import time
from collections import defaultdict
from pathlib import Path

from scripts.benchmarks import heavy_use
from scripts.benchmarks.commands import PROGRAM, first_screen, whole
from scripts.benchmarks.mounts import BIN, Folder, scratch_folder
from scripts.benchmarks.peers.timing import shell

PROJECT = Path(__file__).parents[2]
SOURCES = "0fae4ae"
"""The commit of this project whose files are the workspace."""
MIB = 2**20


def prepare(root: Path, days: int) -> Folder:
    if not root.exists():
        root.mkdir()
        shell(
            f"git -C '{PROJECT}' archive {SOURCES} | tar x; find . -type f -exec chmod 644 {{}} +",
            root,
        )
        shell("printf 'dist/\\ndev.log\\n' >>.gitignore; git init -qb main; git add -A", root)
        shell("git config gc.auto 0; git commit -qm first", root)
        heavy_use.build(root, days)
        describe(Folder(root))
    return Folder(root)


def describe(folder: Folder) -> None:
    with folder.store() as store:
        database = os.path.getsize(f"{store.directory}/history.db")
        print(
            f"{folder.root.name}: {store.journal.head.change:,} changes and"
            f" {store.checkpoints.latest().id:,} checkpoints in {store.size() / MIB:,.0f} MiB,"
            f" of which the database is {database / MIB:,.0f} MiB"
        )
    # This also keeps the mount from beginning with a gc, beside what is to be timed.
    seconds, work = whole([sys.executable, "-c", PROGRAM, "-C", str(folder.root), "gc"])
    print(f"  gc: {seconds:.1f} s, {work:.1f} s of processor time", flush=True)


def agent_turn(folder: Folder) -> None:
    def hook(event: str) -> str:
        payload = {"hook_event_name": event, "session_id": "bench", "cwd": str(folder.root)}
        return f"echo '{json.dumps(payload | {'prompt': 'go on'})}' | {BIN}/ckptfs hook claude"

    edit = f"sed -i '1i # {time.time_ns()}' ckptfs/config.py ckptfs/model.py"
    for script in (hook("UserPromptSubmit"), edit, "git commit -qam more", hook("Stop")):
        shell(script, folder.root, CKPTFS_ACTOR="claude", CKPTFS_SESSION="bench")
        folder.sync()


def one_round(folder: Folder) -> dict[str, tuple[float, float]]:
    program = [sys.executable, "-c", PROGRAM, "-C", str(folder.root)]
    (folder.root / "notes.txt").write_text(f"{time.time_ns()}\n")
    taken = {"save": whole([*program, "save"])}
    agent_turn(folder)
    taken["log, first screen"] = first_screen([*program, "log"])
    taken["undo --turn latest"] = whole([*program, "undo", "--turn", "latest"])
    return taken


def compare(first: Folder, last: Folder, rounds: int) -> None:
    taken = defaultdict(list)
    for _ in range(rounds + 1):
        for folder in (first, last):
            for name, figures in one_round(folder).items():
                taken[name, folder].append(figures)
    print(f"{'':20}{'first day':>12}{'day 30':>12}{'ratio':>7}{'in processor time':>19}")
    for name in dict.fromkeys(name for name, _ in taken):
        (early, early_work), (late, late_work) = (
            map(statistics.median, zip(*taken[name, folder][1:], strict=True))
            for folder in (first, last)
        )
        times = f"{1000 * early:9.0f} ms{1000 * late:9.0f} ms"
        print(f"{name:20}{times}{late / early:7.2f}{late_work / early_work:19.2f}")


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rounds", type=int, default=11, help="after one to warm up")
    parser.add_argument("--keep", type=Path, help="a folder to build in once, and use again")
    options = parser.parse_args()
    with scratch_folder() as scratch, contextlib.ExitStack() as mounts:
        top = (options.keep or scratch).resolve()
        top.mkdir(exist_ok=True)
        os.environ["CKPTFS_HOME"] = str(top / "stores")
        folders = [prepare(top / name, days) for name, days in (("first day", 1), ("day 30", 30))]
        for folder in folders:
            mounts.callback(folder.mount().unmount)
        compare(*folders, options.rounds)
