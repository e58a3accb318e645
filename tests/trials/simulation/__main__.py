"""Runs seeds of the simulation. With one seed, it also prints that seed's story."""

import argparse
import logging
import signal
import sys
import traceback
from unittest import mock

from tests.trials.simulation.safeguards import SAFEGUARDS
from tests.trials.simulation.scenario import Endless, simulate

parser = argparse.ArgumentParser(prog="python -m tests.trials.simulation", description=__doc__)
parser.add_argument("--first", type=int, default=0, help="the first seed")
parser.add_argument("--seeds", type=int, default=1, help="how many")
parser.add_argument("--without", choices=SAFEGUARDS, help="take one out, and stop when that shows")
args = parser.parse_args()
logging.disable()
if args.without:
    for patch in SAFEGUARDS[args.without]:
        mock.patch.object(*patch).start()


def never_ends(*_):
    raise Endless


signal.signal(signal.SIGVTALRM, never_ends)
failed = 0
for seed in range(args.first, args.first + args.seeds):
    signal.setitimer(signal.ITIMER_VIRTUAL, 10)
    story, error = simulate(seed)
    if args.seeds == 1:
        print(*story, *(traceback.format_exception(error) if error else ()), sep="\n")
    elif error:
        print(f"{story[0]}: {error!r:.300}\n  replay it with --first {seed}", flush=True)
    failed += error is not None
    if failed and args.without:
        break
print(f"{failed} of {seed + 1 - args.first} seeds failed")
sys.exit(bool(failed))
