"""Timing and reporting."""

import os
import statistics
import subprocess
import time
from pathlib import Path

from scripts.benchmarks.mounts import clean_environment

ROWS = []


def shell(script, cwd, **env):
    environment = clean_environment() | env | {"PATH": os.environ["PATH"]}
    options = {"cwd": cwd, "env": environment, "stdout": subprocess.DEVNULL, "check": True}
    subprocess.run(["sh", "-ec", script], stdin=subprocess.DEVNULL, **options)


def copy_tree(source, target):
    """Without version control's own folders, so that every tool sees the same files."""
    Path(target).mkdir(parents=True, exist_ok=True)
    shell(f"tar c --exclude=.git --exclude=.jj . | tar x -C '{target}'", source)


def count_files(tree):
    return sum(len(names) for folder, _, names in os.walk(tree) if "/.git" not in folder)


def sources(tree, count):
    """Text files spread evenly over a tree, as relative paths."""
    suffixes = (".c", ".h", ".py", ".js", ".ts", ".go", ".rs", ".java")
    found = sorted(
        os.path.relpath(os.path.join(folder, name), tree)
        for folder, _, names in os.walk(tree)
        for name in names
        if name.endswith(suffixes) and not os.path.islink(os.path.join(folder, name))
    )
    return found[:: max(1, len(found) // count)][:count]


def edit(root, paths):
    for path in paths:
        with open(os.path.join(root, path), "a") as file:
            file.write(f"\n// {time.time_ns()}\n")


def wait_until_idle():
    """A recorder and the analysis work on after a command, and would slow the next contender."""

    def busy_ticks():
        return sum(map(int, Path("/proc/stat").read_text().split()[1:4]))

    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        before = busy_ticks()
        time.sleep(0.3)
        if busy_ticks() - before <= 3:
            return
    raise SystemExit("The machine has been busy for two minutes. Stop its other work.")


def seconds(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def medians(rounds, contenders):
    """Each contender is (prepare, action). They take turns, after one round to warm up."""
    taken = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, (prepare, action) in contenders.items():
            prepare()
            taken[name].append(seconds(action))
    return {name: statistics.median(times[1:]) for name, times in taken.items()}


def report(title, times, **ratios):
    ROWS.append({"title": title, "seconds": times, "ratios": ratios})
    cells = [f"{name} {value * 1000:.2f} ms" for name, value in times.items()]
    cells += [f"{name.replace('_', ' ')} {value:.2f}" for name, value in ratios.items()]
    print(f"  {title:34} {', '.join(cells)}", flush=True)
