"""What the rule for destructive commands adds to the log's first screen, and to a hook's wait.

The log is run with the rule switched off, with its answers stored, and with them deleted. That is
done after everyday turns, and after turns that rewrite and delete every file of a large folder.
"""

import argparse
import statistics
import sys
import time
from pathlib import Path

from scripts.benchmarks.mounts import scratch_folder
from tests.support import Folder
from tests.turns import Agent

_LOG = "from ckptfs.cli import main; main(['log', '-n', '50'])"
_OFF = (
    "from ckptfs.history.command_log import CommandLog, Losses;"
    " CommandLog.losses = lambda *_: Losses();"
)
_ON = "import ckptfs.history.command_log;"
_EVERYDAY_TURNS = 20


def first_screen(folder: Folder, title: str, rounds: int) -> None:
    def timed(program: str, *, is_cold: bool = False) -> float:
        for path in Path(folder.place.store).glob("cache/*/losses.db*") if is_cold else ():
            path.unlink()
        start = time.perf_counter()
        folder.sh(f'{sys.executable} -c "{program}{_LOG}"', timeout=900)
        return time.perf_counter() - start

    timed(_ON)
    times = [(timed(_OFF), timed(_ON), timed(_ON, is_cold=True)) for _ in range(rounds)]
    off, stored, cold = map(statistics.median, zip(*times, strict=True))
    ratios = f"{stored / off:.2f} times that with answers stored, {cold / off:.2f} with none"
    print(f"{title}: {off:.2f} s without the rule; {ratios}", flush=True)


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="?", type=int, default=30_000)
    parser.add_argument("--rounds", type=int, default=5)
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
            while not agent.after_tool("sh ../script") and title == "deleting":
                pass
            print(f"{title}: the hook's answer took {time.perf_counter() - start:.1f} s")
            agent.stop()
            first_screen(folder, f"after {title} {args.files:,} files", args.rounds)
