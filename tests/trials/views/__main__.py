"""Plays simulated days, and checks in the page's server and in the editor's that every file of
every row opens the diff that `ckptfs diff` prints, and that controls do what their previews show.
"""

import argparse
import sys
from collections import Counter

from tests.trials.views.worker import results

parser = argparse.ArgumentParser(prog="python -m tests.trials.views", description=__doc__)
parser.add_argument("first", type=int, help="the first seed")
parser.add_argument("last", type=int, help="the last seed")
parser.add_argument("--steps", type=int, default=22, help="the length of a day")
parser.add_argument("--controls", type=int, default=2, help="how many of each kind to carry out")
parser.add_argument("--browser", action="store_true", help="go through the page in Chromium")
args = parser.parse_args()

seeds, done, failed = range(args.first, args.last + 1), Counter(), 0
for result in results(seeds, steps=args.steps, controls=args.controls, in_browser=args.browser):
    done.update(result["done"])
    failed += bool(result["faults"])
    for fault in result["faults"]:
        print(f"seed {result['seed']}: {fault}", flush=True)
for what, number in sorted(done.items()):
    print(f"{number:6}  {what}")
print(f"{failed} of {len(seeds)} seeds failed.")
sys.exit(bool(failed))
