"""What the rule for destructive commands adds to the log's first screen, and to a hook's wait.

The log is run with the rule off and on, first with its caches stored and then with them deleted.
That is done after everyday turns, and after turns that rewrite and delete every file of a project.
"""

import argparse
import statistics
import sys
import time
from pathlib import Path

from scripts.benchmarks.mounts import scratch_folder
from tests.support import Folder, wait_for
from tests.turns import Agent

_LOG = "from ckptfs.cli import main; main(['log', '-n', '50'])"
_OFF = (
    "from ckptfs.history.command_log import CommandLog, Losses;"
    " CommandLog.losses = lambda *_: Losses();"
)
_ON = "import ckptfs.history.command_log;"
_EVERYDAY_TURNS = 20


def first_screen(folder: Folder, title: str, rounds: int) -> None:
    def timed(program: str, *, is_cold: bool) -> float:
        for name in ("commands", "losses") if is_cold else ():
            for path in Path(folder.place.store).glob(f"cache/*/{name}.db*"):
                path.unlink()
        start = time.perf_counter()
        folder.sh(f'{sys.executable} -c "{program}{_LOG}"', timeout=900)
        return time.perf_counter() - start

    timed(_ON, is_cold=False)
    for state, count, is_cold in (("stored", 3 * rounds, False), ("deleted", rounds, True)):
        times = [[timed(each, is_cold=is_cold) for each in (_OFF, _ON)] for _ in range(count)]
        off, on = map(statistics.median, zip(*times, strict=True))
        print(f"{title}, caches {state}: {off:.2f} s, and {on / off:.2f} times that", flush=True)


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="?", type=int, default=30_000)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with scratch_folder() as scratch:
        folder = Folder(scratch / "work")
        for number in range(args.files):
            path = folder.root / f"src/{number // 100}/{number}.txt"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("".join(f"line {n} of file {number}\n" for n in range(20)))
        folder.sh("git init -q; git add -A; git -c gc.auto=0 commit -qm first; git gc -q")
        agent = Agent(folder.mount())
        for number in range(_EVERYDAY_TURNS):
            folder.sh(f"sed -i 1s/line/mine/ src/0/{number}.txt")
            agent.turn("edit", f"sed -i 5d src/0/{number}.txt", f"rm src/1/{100 + number}.txt")
        first_screen(folder, "everyday turns", args.rounds)
        for title, command in (
            ("rewriting", "find src -type f -exec sed -i s/of/in/ {} +"),
            ("deleting", "find src -type f -exec rm {} +"),
        ):
            (scratch / "script").write_text(command)
            agent.prompt(title)
            agent.sh("sh ../script", timeout=900)
            folder.sync()
            start = time.perf_counter()
            if title == "deleting":
                wait_for(lambda: agent.after_tool("sh ../script"), timeout=900)
                print(f"the agent is told after {time.perf_counter() - start:.1f} s")
            agent.stop()
            first_screen(folder, f"after {title} {args.files:,} files", args.rounds)
