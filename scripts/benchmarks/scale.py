"""Whether cost follows the question: beside a large turn, and with ten times the work.

Each figure is a whole command's processor time, and its peak memory.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from scripts.benchmarks import heavy_use
from scripts.benchmarks.commands import PROGRAM
from scripts.benchmarks.mounts import BIN, Folder, clean_environment, scratch_folder
from scripts.benchmarks.peers.timing import shell

QUESTIONS = (["log", "-n", "3"], ["review", "--list", "--", "a.txt"])


def cost(folder: Folder, words: list[str]) -> tuple[float, float]:
    """Seconds of processor time, and MB."""
    command = [sys.executable, "-c", PROGRAM, "-C", str(folder.root), *words]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=clean_environment())
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, words
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def compare(title: str, small: Folder, large: Folder, words: list[str], rounds: int) -> None:
    taken = [[cost(folder, words) for folder in (small, large)] for _ in range(rounds)]
    (time_a, memory_a), (time_b, memory_b) = (
        [statistics.median(each) for each in zip(*side, strict=True)]
        for side in zip(*taken, strict=True)
    )
    print(
        f"{title}, `{' '.join(words)}`: {time_a:.2f} and {time_b:.2f} s,"
        f" {time_b / time_a:.1f} times, the first {taken[0][1][0]:.2f} s;"
        f" {memory_a:.0f} and {memory_b:.0f} MB, {memory_b / memory_a:.1f} times",
        flush=True,
    )


def turn(folder: Folder, script: str, session: str = "bench") -> None:
    def hook(event: str) -> str:
        payload = {"hook_event_name": event, "session_id": session, "cwd": str(folder.root)}
        return f"echo '{json.dumps(payload | {'prompt': 'go on'})}' | {BIN}/ckptfs hook claude"

    for step in (hook("UserPromptSubmit"), script, hook("Stop")):
        shell(step, folder.root, CKPTFS_ACTOR="claude", CKPTFS_SESSION=session)
        folder.sync()


def project(root: Path, first: str, script: str) -> Folder:
    folder = Folder(root)
    shell(first, root)
    turn(folder.mount(), script)
    return folder


def large_turn(top: Path, args: argparse.Namespace) -> None:
    before, after = (project(top / name, "seq 20 >a.txt", "echo x >>a.txt") for name in "ab")
    turn(after, f"mkdir many; cd many; seq {args.files} | split -l 1 -a 6; echo y >>../a.txt")
    time.sleep(args.pause)
    for words in QUESTIONS:
        compare(
            f"Before and after a turn of {args.files:,} files", before, after, words, args.rounds
        )


def hunks(top: Path, args: argparse.Namespace) -> None:
    folders = [
        project(
            top / f"hunks-{count}",
            f"git init -q; seq {4 * count} | sed 's/.*/item_& = 1/' >a.txt"
            "; git add .; git commit -qm a",
            "sed -i '0~4s/= 1/= 2/' a.txt; git stash -q; git stash pop -q",
        )
        for count in (1200, 12_000)
    ]
    for words in (QUESTIONS[1], ["review", "--undo-all", "-n"]):
        compare("1,200 and 12,000 hunks, stashed once", *folders, words, args.rounds)


def lines(top: Path, args: argparse.Namespace) -> None:
    folders = [
        project(top / f"lines-{count}", f"seq {count} >a.txt", "sed -i '0~1000s/$/x/' a.txt")
        for count in (87_000, 870_000)
    ]
    compare("0.5 and 6 MB of short lines", *folders, ["blame", "a.txt"], args.rounds)


def turns(top: Path, args: argparse.Namespace) -> None:
    folders = []
    for days in (1, 10):
        folders.append(folder := Folder(top / f"days-{days}"))
        shell(f"cp -r '{Path(__file__).parents[2]}/ckptfs/store' ckptfs", folder.root)
        shell("printf 'dist/\\ndev.log\\n' >.gitignore; git init -qb main; git add -A", folder.root)
        shell("git commit -qm first", folder.root)
        heavy_use.build(folder.root, days)
    compare("One and ten days of turns", *folders, ["log"], args.rounds)


PARTS = {"large-turn": large_turn, "hunks": hunks, "lines": lines, "turns": turns}


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--files", type=int, default=30_000, help="in the large turn")
    parser.add_argument("--pause", type=float, default=5, help="seconds after the large turn")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    for name in args.only:
        with scratch_folder() as top:
            PARTS[name](top, args)
