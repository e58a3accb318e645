"""Plays days of one file in memory, and prints the commands of each that fails."""

import argparse
import sys

from tests.trials.authorship.in_memory.playing import fault_of

parser = argparse.ArgumentParser(prog=f"python -m {__package__}", description=__doc__)
parser.add_argument("--first", type=int, default=0, help="the first seed")
parser.add_argument("--days", type=int, default=1000)
args = parser.parse_args()

failed = 0
for fault in filter(None, map(fault_of, range(args.first, args.first + args.days))):
    print(fault, end="\n\n", flush=True)
    failed += 1
print(f"# {failed} of {args.days} seeds failed.")
sys.exit(bool(failed))
