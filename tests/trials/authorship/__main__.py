"""Plays simulated days on a real mount, and checks who wrote what. Each failure is printed as
a bash script that does the same with the command line. One seed's script is always printed.
From seed 10000 on, agents also have subagents and commands that write in later turns, and some
work is done in worktrees.
"""

import argparse
import os
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from tests.installing import install
from tests.trials.authorship.running import STEPS, describe, simulate
from tests.trials.authorship.scenes import SCENES


def numbers(text):
    """Reads a list such as `3,7,10..19`, whose ranges include both ends."""
    found = []
    for part in text.split(","):
        first, _, last = part.partition("..")
        found += range(int(first), int(last or first) + 1)
    return found


parser = argparse.ArgumentParser(prog="python -m tests.trials.authorship", description=__doc__)
parser.add_argument("--seeds", type=numbers, default=[0], help="such as 0..999, or 3,17")
parser.add_argument("--jobs", type=int, default=1, help="how many seeds to play at once")
parser.add_argument("--shrink", action="store_true", help="leave out the steps that a fault spares")
parser.add_argument("--steps", type=numbers, default=STEPS, help="play only these, from 1 to 98")
parser.add_argument(
    "--without", nargs="+", default=(), choices=SCENES, metavar="SCENE", help=", ".join(SCENES)
)
parser.add_argument(
    "--ignore",
    nargs="+",
    default=(),
    metavar="KIND",
    help="play on past wrong answers whose kind starts so, such as blame, review, log or diff",
)
parser.add_argument("--commit", help="try the ckptfs of this commit")
parser.add_argument("--keep", type=os.path.abspath, help="copy each failed day into this folder")
parser.add_argument("--brief", action="store_true", help="print no scripts")
args = parser.parse_args()
if not all(1 <= step <= 98 for step in args.steps) or args.jobs < 1:
    parser.error("Steps go from 1 to 98, and there must be at least one job.")

failed, cut_short = defaultdict(list), 0
with tempfile.TemporaryDirectory(prefix="ckptfs-trial-") as top:
    for result in simulate(
        args.seeds,
        jobs=args.jobs,
        steps=args.steps,
        without=args.without,
        ignored=args.ignore,
        shrink=args.shrink,
        keep=args.keep,
        programs=args.commit and install(args.commit, Path(top)),
    ):
        if result["kind"]:
            failed[result["kind"]].append(result["seed"])
        cut_short += bool(result["cut_short"])
        if result["kind"] and args.brief:
            print(f"seed {result['seed']}: {result['detail'].splitlines()[0]}", flush=True)
        elif result["cut_short"] and args.brief:
            print(f"seed {result['seed']} ends early: {result['cut_short']!r}", flush=True)
        elif result["kind"] or len(args.seeds) == 1:
            print(describe(result), flush=True)
for kind, seeds in sorted(failed.items(), key=lambda item: -len(item[1])):
    print(f"# {len(seeds):4}  {kind}: {','.join(map(str, sorted(seeds)[:12]))}")
print(f"# {sum(map(len, failed.values()))} of {len(args.seeds)} seeds failed.")
if cut_short:
    print(f"# {cut_short} ended early, where git had doubled a file's lines or mixed two files.")
sys.exit(bool(failed))
