"""Usage: python -m tests.trials.databases --seeds 100 delete wal postgres"""

import argparse
import collections
import sys
import traceback

from tests.trials import scratch_workspace
from tests.trials.databases.story import ENGINES, Story

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("engines", nargs="+", choices=ENGINES)
parser.add_argument("--first", type=int, default=0)
parser.add_argument("--seeds", type=int, default=20)
parser.add_argument("--steps", type=int, default=20)
arguments = parser.parse_args()
failures = 0
for engine in arguments.engines:
    counts = collections.Counter()
    for seed in range(arguments.first, arguments.first + arguments.seeds):
        with scratch_workspace() as (folder, _):
            story = Story(folder, engine, seed)
            try:
                story.play(arguments.steps)
            except AssertionError:
                failures += 1
                print(f"{engine}, seed {seed}:", *story.told, traceback.format_exc(), sep="\n  ")
            counts += story.counts
    print(engine, dict(sorted(counts.items())), flush=True)
print(f"{failures} failed")
sys.exit(bool(failures))
