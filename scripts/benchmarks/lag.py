"""How long a save takes while three programs write 2 MB files without a pause.

Each writer is a command of its own, and every version has new random bytes. `rewrite` truncates one
file, `replace` renames a new file over it, and `add` makes ever more files. With `names` they
only make, change, rename and delete empty files and folders. Between saves, another command writes
a small file and lists the folder, to show whether a bystander is delayed.

With --bursts it times an untar and one large file instead, taking turns with --beside.
"""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from scripts.benchmarks.guards import make_archive
from scripts.benchmarks.mounts import BIN, clean_environment, scratch_folder

WRITER = """
import itertools, os, sys
kind, name = sys.argv[1:]
while kind == "names":
    os.mkdir(name)
    os.chmod(name, 0o700)
    os.rmdir(name)
    os.mknod(name)
    os.rename(name, name + ".new")
    os.unlink(name + ".new")
    os.write(1, b".")
for number in itertools.count():
    path = {"rewrite": name, "replace": name + ".new", "add": f"{name}.{number}"}[kind]
    with open(path, "wb") as file:
        file.write(os.urandom(2_000_000))
    if kind == "replace":
        os.rename(path, name)
    os.write(1, b".")
"""
BURSTS = {
    "untar of 3,000 files": "mkdir $1; tar xf ../files.tar -C $1",
    "one file of 256 MB": "head -c 256M /dev/zero >$1.large",
}


def options(root: Path) -> dict:
    return {"cwd": root, "env": clean_environment(), "start_new_session": True}


def timed(root: Path, *command: str) -> float:
    start = time.monotonic()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **options(root))
    return time.monotonic() - start


@contextlib.contextmanager
def mounted(root: Path, program: str):
    root.mkdir()
    timed(root.parent, program, "mount", str(root))
    try:
        timed(root, program, "save")
        yield
    finally:
        timed(root.parent, program, "unmount", str(root))


@contextlib.contextmanager
def running(root: Path, commands: list[list[str]], output):
    with contextlib.ExitStack() as stack:
        for command in commands:
            child = stack.enter_context(subprocess.Popen(command, stdout=output, **options(root)))
            stack.callback(child.kill)
        yield


def flood(root: Path, program: str, args: argparse.Namespace) -> None:
    commands = [[sys.executable, "-c", WRITER, args.kind, name] for name in "abc"]
    commands += [["sh", "-c", "while :; do :; done"]] * args.busy
    tally, saves, bystander = root.with_suffix(".tally"), [], []
    with mounted(root, program), tally.open("ab") as output:
        idle = timed(root, program, "save")
        with running(root, commands, output):
            start = time.monotonic()
            elapsed = 0.0
            while elapsed < args.seconds:
                time.sleep(1)
                elapsed = time.monotonic() - start
                bystander.append(timed(root, "sh", "-c", "echo $$ >note; ls; cat note"))
                saves.append(timed(root, program, "save"))
            rate = tally.stat().st_size / (time.monotonic() - start)
    print(f"{program}, load average {os.getloadavg()[0]:.1f}")
    print("  saves, in seconds:", *(f"{seconds:.2f}" for seconds in saves))
    print(f"  last / first: {saves[-1] / saves[0]:.2f}; with no writers {idle:.2f} s")
    print(f"  median {statistics.median(saves):.2f} s, slowest {max(saves):.2f} s")
    print(f"  bystander: median {statistics.median(bystander):.3f} s, most {max(bystander):.3f} s")
    done = f"{6 * rate:.0f} changes/s" if args.kind == "names" else f"{2 * rate:.0f} MB/s"
    print(f"  the writers: {done}", flush=True)


def bursts(programs: dict[Path, str], scratch: Path, rounds: int) -> None:
    make_archive(scratch / "files.tar")
    with contextlib.ExitStack() as stack:
        for root, program in programs.items():
            stack.enter_context(mounted(root, program))
        for name, script in BURSTS.items():
            times = {root: [] for root in programs}
            for number in range(rounds):
                for root in sorted(programs, reverse=number % 2 == 1):
                    times[root].append(timed(root, "sh", "-ec", script, "sh", f"u{number}"))
                    timed(root, programs[root], "save")
            for root, program in programs.items():
                print(f"{name}, {program}: {statistics.median(times[root]):.2f} s", flush=True)


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--kind", choices=("rewrite", "replace", "add", "names"), default="rewrite")
    parser.add_argument("--seconds", type=float, default=60, help="when the last save begins")
    parser.add_argument("--busy", type=int, default=os.cpu_count(), help="how many busy loops")
    parser.add_argument("--beside", type=os.path.abspath, help="another version's `ckptfs`")
    parser.add_argument("--bursts", type=int, metavar="ROUNDS")
    args = parser.parse_args()
    with scratch_folder() as scratch:
        programs = {scratch / "this": f"{BIN}/ckptfs"}
        if args.beside:
            programs[scratch / "other"] = args.beside
        if args.bursts:
            bursts(programs, scratch, args.bursts)
        else:
            for root, program in programs.items():
                flood(root, program, args)
