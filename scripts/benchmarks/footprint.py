"""Memory, processor time and disk."""

import itertools
import subprocess
import time

from scripts.benchmarks.checkpoints import ShadowGit
from scripts.benchmarks.timing import copy_tree, edit, report, shell, sources
from tests.support import wait_for
from tests.trials.usage import megabytes_of_memory, processes_of, processor_seconds


def _processor_percent(folder, duration, each_step=int):
    before, started = processor_seconds(folder), time.monotonic()
    while time.monotonic() < started + duration:
        each_step()
        time.sleep(0.6)
    return 100 * (processor_seconds(folder) - before) / (time.monotonic() - started)


def run(tree, folder, scratch, options):
    copy_tree(tree, folder.root)
    folder.mount()
    shell("find . -ls", folder.root)
    time.sleep(8)
    wait_for(lambda: len(processes_of(folder)) == 3, timeout=3600)
    report("idle, after a full walk", {}, PSS_in_MB=megabytes_of_memory(folder))
    report("idle", {}, CPU_percent=_processor_percent(folder, 15))
    paths = itertools.cycle(sources(tree, 1000))
    busy = _processor_percent(folder, 45, lambda: edit(folder.root, [next(paths)]))
    report("100 changes a minute", {}, CPU_percent=busy)


def _megabytes(path):
    sizes = subprocess.run(["du", "-sk", path], capture_output=True, check=True).stdout
    return int(sizes.split()[0]) * 1024 / 1e6


def run_store_size(tree, folder, scratch, options):
    git = ShadowGit(scratch / "git")
    for root in (git.root, folder.root):
        copy_tree(tree, root)
    git.start()
    folder.mount()
    for path in sources(tree, 1000):
        for root in (git.root, folder.root):
            edit(root, [path])
        git.run(
            f"git update-index --add '{path}';"
            "git update-ref HEAD $(git commit-tree -p HEAD -m x $(git write-tree))"
        )
        folder.save()
    folder.unmount()
    sizes = {"store": _megabytes(folder.place.store), "shadow_git": _megabytes(git.directory)}
    git.run("git gc -q")
    report("MB after 1,000 edits", {}, **sizes, after_git_gc=_megabytes(git.directory))
