"""Commands in one repository among many under one mount, beside that repository mounted alone.

Every repository gets the same turns, one after the other. The one that is measured goes first, so
the work of all others lies on top of its own. Figures are the medians of interleaved runs.
"""

import argparse
import statistics
import subprocess
import sys
import time
from pathlib import Path

from scripts.benchmarks.commands import PROGRAM
from scripts.benchmarks.mounts import Folder, clean_environment, scratch_folder
from scripts.benchmarks.peers.timing import shell
from scripts.benchmarks.scale import turn

QUESTIONS = (["log"], ["review", "--list"], ["undo", "--turn", "latest", "-n"], ["undo"], ["redo"])
_FILES_PER_FOLDER = 100


def make_repository(root: Path, files: int) -> None:
    for number in range(files):
        folder = root / f"src/part{number // _FILES_PER_FOLDER}"
        folder.mkdir(parents=True, exist_ok=True)
        text = "".join(f"item_{number}_{line} = {line}\n" for line in range(20))
        (folder / f"file{number % _FILES_PER_FOLDER}.py").write_text(text)
    shell("git init -qb main; git config gc.auto 0; git add -A; git commit -qm first", root)
    shell("git repack -adq", root)


def seconds(folder: Folder, words: list[str]) -> float:
    command = [sys.executable, "-c", PROGRAM, "-C", str(folder.root), *words]
    start = time.perf_counter()
    subprocess.run(command, capture_output=True, env=clean_environment(), check=True)
    return time.perf_counter() - start


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--repositories", type=int, default=20)
    parser.add_argument("--files", type=int, default=10_000, help="in each repository")
    parser.add_argument("--turns", type=int, default=20, help="in each repository")
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()
    with scratch_folder() as top:
        alone = Folder(top / "alone")
        make_repository(alone.root, args.files)
        many = [Folder(top / f"code/project{number}") for number in range(args.repositories)]
        for folder in many:
            shell(f"cp -a '{alone.root}/.' .", folder.root)
        alone.mount()
        Folder(top / "code").mount()
        for number in range(args.turns):
            script = (
                f"sed -i '{number % 20 + 1}s/$/ + {number}/' src/part0/file{number % 9 + 1}?.py"
            )
            if number % 5 == 2:
                script += "; git commit -qm work src/part0"
            for folder in (alone, *many):
                turn(folder, script, session=folder.root.name)
        taken = [
            [[seconds(folder, words) for folder in (alone, many[0])] for words in QUESTIONS]
            for _ in range(args.rounds)
        ]
        for words, rounds in zip(QUESTIONS, zip(*taken, strict=True), strict=True):
            one, among = map(statistics.median, zip(*rounds, strict=True))
            print(f"{' '.join(words):24}{one:.3f} and {among:.3f} s, {among / one:.2f} times")
