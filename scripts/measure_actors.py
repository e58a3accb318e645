"""Measure attribution on real mounts. Run from the checkout: python -m scripts.measure_actors PART

crowd  eight actors at once run 2,000 short commands; counts the changes put down wrongly
untar  unpacks 3,000 files, on one mount with attribution and one with it patched out
spawn  the same for 500 processes that each create a file
log    100 changes a minute for five minutes; prints the log
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support import Folder, clean_environment, run_detached, unmount_all_below

ACTORS = {
    "ann": {"CKPTFS_ACTOR": "ann"},
    "bob": {"CKPTFS_ACTOR": "bob"},
    "cat": {"CKPTFS_ACTOR": "cat", "CLAUDECODE": "1"},
    "claude": {"CLAUDECODE": "1"},
    "codex": {"CODEX_THREAD_ID": "t1"},
    "gemini": {"GEMINI_CLI": "1"},
    "cursor": {"CURSOR_AGENT": "1"},
    "user": {},
}
SHAPES = (
    "touch {}",
    "mkdir {}",
    "cp /etc/passwd {}",
    "ln -s nowhere {}",
    "sh: echo x >{}",
    "sh: seq 9 >{}",
    "sh: seq 9 | sort | tee {} >/dev/null",
    "sh: sh -c 'echo x >{}'; true",
    "sh: echo x >{0}.new; mv {0}.new {0}; rm {0}",
)
PATCHED_OUT = """
from ckptfs.capture.actors import Attributor
Attributor.resolve = lambda self, tid: self._unseen.run
"""


def crowd(folder: Folder, each: int) -> tuple[int, list[str]]:
    """The number of changes, and those that are wrong or missing."""

    def work(actor: str) -> dict[str, tuple[str, str]]:
        rng, expected = random.Random(actor), {}
        for number in range(each):
            name = f"{actor}-{number}"
            _, by_shell, line = rng.choice(SHAPES).format(name).rpartition("sh: ")
            argv = ["sh", "-c", line] if by_shell else line.split()
            run_detached(argv, folder.root, ACTORS[actor])
            expected[name] = (actor, line)
        return expected

    with ThreadPoolExecutor(len(ACTORS)) as pool:
        expected = {name: by for part in pool.map(work, ACTORS) for name, by in part.items()}
    folder.sync()
    wrong, seen = [], set()
    with folder.store() as store:
        changes = [change for change in store.journal.changes(1) if change.path]
        for change in changes:
            name, run = change.path.decode().removesuffix(".new"), store.journal.run(change.run)
            seen.add(name)
            if (run.actor, run.command) != expected[name]:
                wrong.append(f"{name}: {run}")
    return len(changes), wrong + [f"{name}: missing" for name in expected.keys() - seen]


def mount_with(scratch: Path, name: str, patch: str) -> Folder:
    """The background processes start from an interpreter of their own, which applies the patch."""
    venv.create(scratch / name)
    packages = next((scratch / name).glob("lib/*/site-packages"))
    (packages / "trial_patch.py").write_text(patch)
    (packages / "trial.pth").write_text("\n".join([os.getcwd(), *sys.path, "import trial_patch"]))
    folder = Folder(scratch / f"work-{name}")
    command = [scratch / name / "bin/python", "-m", "ckptfs", "mount", folder.root]
    run_detached(command, scratch)
    return folder


def server_seconds(folder: Folder) -> float:
    tasks = Path(f"/proc/{folder.status()['pids']['server']}/task")
    return sum(int(path.read_text().split()[0]) for path in tasks.glob("*/schedstat")) / 1e9


def timed(folder: Folder, script: str) -> tuple[float, float]:
    """Seconds on the clock, and of the server's processor time."""
    folder.sync()
    used, start = server_seconds(folder), time.perf_counter()
    subprocess.run(["sh", "-ec", script], cwd=folder.root, env=clean_environment(), check=True)
    return time.perf_counter() - start, server_seconds(folder) - used


def cost(scratch: Path, name: str, rounds: int) -> None:
    rng = random.Random(4)
    with tarfile.open(scratch / "files.tar", "w") as archive:
        for number in range(3000):
            (scratch / "file").write_bytes(rng.randbytes(rng.randrange(8000)))
            archive.add(scratch / "file", f"d{number // 30}/f{number}")
    folders = [mount_with(scratch, "with", ""), mount_with(scratch, "without", PATCHED_OUT)]
    scripts = {
        "untar": f"mkdir u{{0}}; tar xf {scratch}/files.tar -C u{{0}}",
        "spawn": "mkdir p{0}; for n in $(seq 500); do touch p{0}/$n; done",
    }
    pairs = []
    for number in range(rounds):
        order = 1 if number % 2 else -1
        pairs.append([timed(f, scripts[name].format(number)) for f in folders[::order]][::order])
        for folder in folders:
            folder.sync()
    for index, clock in enumerate(("wall clock", "server CPU")):
        base = statistics.median(without[index] for _, without in pairs)
        added = [with_it[index] - without[index] for with_it, without in pairs]
        scale, unit = (100 / base, "%") if name == "untar" else (1000 / 500, "ms each")
        low, middle, high = (value * scale for value in statistics.quantiles(added))
        print(f"{name}, {clock}: {middle:+.2f} {unit} (quartiles {low:+.2f}, {high:+.2f};", end="")
        print(f" {base:.2f} s without)")
    for folder, is_attributed in zip(folders, (True, False), strict=True):
        with folder.store() as store:
            assert any(run.command for run in store.journal.runs(1)) == is_attributed


def busy_log(folder: Folder, minutes: float) -> None:
    rng = random.Random(4)
    folder.sh("mkdir src; for n in $(seq 20); do echo 'def main(): pass' >src/m$n.py; done")
    count, start = round(100 * minutes), time.monotonic()
    for number, moment in enumerate(sorted(rng.uniform(0, 60 * minutes) for _ in range(count))):
        time.sleep(max(0, start + moment - time.monotonic()))
        path = f"src/m{rng.randint(1, 24)}.py"
        actor = "user" if number % 50 > 44 else "claude"
        folder.sh(f"echo 'def f{number}(): pass' >>{path}", actor)
    time.sleep(6)
    print(folder.ckptfs("log").stdout)
    print(f"{count} changes gave {len(folder.json('log')) - 1} checkpoints")


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=("crowd", "untar", "spawn", "log"))
    parser.add_argument("--rounds", type=int, default=15, help="for untar and spawn")
    parser.add_argument("--minutes", type=float, default=5, help="for log")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        os.environ.update(HOME=f"{scratch}/home", CKPTFS_HOME=f"{scratch}/home/ckptfs")
        try:
            if args.part in ("untar", "spawn"):
                cost(scratch, args.part, args.rounds)
            elif args.part == "log":
                busy_log(Folder(scratch / "work").mount(), args.minutes)
            else:
                changes, wrong = crowd(Folder(scratch / "work").mount(), 250)
                print(*wrong, f"2000 commands, {changes} changes, {len(wrong)} wrong", sep="\n")
                return bool(wrong)
        finally:
            unmount_all_below(scratch)
    return 0


if __name__ == "__main__":
    sys.exit(main())
