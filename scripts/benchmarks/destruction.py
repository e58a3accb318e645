"""What the rule for destructive commands adds to the log's first screen, and to a hook's wait.

The log is run with the rule off and on, first with its caches stored and then with them deleted.
That is done after everyday turns, and after turns that rewrite and delete every file of a project.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

from scripts.benchmarks.mounts import BIN, Folder, clean_environment, scratch_folder
from scripts.benchmarks.peers.timing import shell
from scripts.benchmarks.scale import turn

_LOG = "from ckptfs.cli import main; main(['log', '-n', '50'])"
_OFF = (
    "from ckptfs.history.command_log import CommandLog, Losses;"
    " CommandLog.losses = lambda *_: Losses();"
)
_ON = "import ckptfs.history.command_log;"
_EVERYDAY_TURNS = 20
_AGENT = {"CKPTFS_ACTOR": "claude", "CKPTFS_SESSION": "bench"}


def hook(folder: Folder, event: str, **fields: object) -> bytes:
    payload = {"hook_event_name": event, "session_id": "bench", "cwd": str(folder.root)} | fields
    words, environment = [f"{BIN}/ckptfs", "hook", "claude"], clean_environment() | _AGENT
    given = json.dumps(payload).encode()
    return subprocess.check_output(words, input=given, env=environment)


def first_screen(folder: Folder, title: str, rounds: int) -> None:
    def timed(program: str, *, is_cold: bool) -> float:
        for name in ("commands", "losses") if is_cold else ():
            for path in Path(folder.place.store).glob(f"cache/*/{name}.db*"):
                path.unlink()
        start = time.perf_counter()
        shell(f'{sys.executable} -c "{program}{_LOG}" >/dev/null', folder.root)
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
        shell("git init -q; git add -A; git -c gc.auto=0 commit -qm first; git gc -q", folder.root)
        folder.mount()
        for number in range(_EVERYDAY_TURNS):
            shell(f"sed -i 1s/line/mine/ src/0/{number}.txt", folder.root)
            turn(folder, f"sed -i 5d src/0/{number}.txt; rm src/1/{100 + number}.txt")
        first_screen(folder, "everyday turns", args.rounds)
        for title, command in (
            ("rewriting", "find src -type f -exec sed -i s/of/in/ {} +"),
            ("deleting", "find src -type f -exec rm {} +"),
        ):
            (scratch / "script").write_text(command)
            hook(folder, "UserPromptSubmit", prompt=title)
            folder.sync()
            shell("sh ../script", folder.root, **_AGENT)
            folder.sync()
            start = time.perf_counter()
            if title == "deleting":
                tool = {"tool_name": "Bash", "tool_input": {"command": "sh ../script"}}
                while not hook(folder, "PostToolUse", **tool):
                    assert time.perf_counter() < start + 900, "the agent is never told"
                print(f"the agent is told after {time.perf_counter() - start:.1f} s")
            hook(folder, "Stop")
            first_screen(folder, f"after {title} {args.files:,} files", args.rounds)
