"""File operations on the bare directory, on bindfs with its caches on, and on ckptfs."""

import contextlib
import os
import statistics
import sys
import time

from scripts.benchmarks.peers.timing import (
    copy_tree,
    edit,
    medians,
    report,
    seconds,
    shell,
    sources,
    wait_until_idle,
)

BINDFS = "bindfs --no-allow-other -o kernel_cache,{}".format(
    ",".join(f"{kind}_timeout=86400" for kind in ("attr", "entry", "negative"))
)
NEW_VENV = f"rm -rf .venv; uv venv -q --python {sys.executable}"
UNSYNCED = "rm -rf before they reach the disk"
"""Freeing a file's blocks can take longer than all else, and these have none yet."""
EDITOR = """
import os
for n in range(200):
    with open("edited.tmp", "w") as file:
        file.write(f"{n}\\n" * 2000); file.flush(); os.fsync(file.fileno())
    os.rename("edited.tmp", "edited")
"""


def _uv_install(scratch):
    return f"uv pip install -q --cache-dir {scratch}/uv django pandas scipy"


def _workloads(scratch):
    """Name: what to run untimed first, and what to time."""
    untar = f"tar xf {scratch}/archive.tar -C unpacked"
    removal = f"rm -rf unpacked; mkdir unpacked; {untar}", "rm -rf unpacked"
    install = f"{_uv_install(scratch)} --offline"
    return {
        "warm git status": ("git status -s", "git status -s"),
        "warm rg": (":", "rg -c ckptfs_absent . || :"),
        "warm find": (":", "find . -name absent"),
        "checkout of 500 files": ("git checkout -q main", "git checkout -q other"),
        "editor save (200 times)": (":", f"{sys.executable} -S {scratch}/editor.py"),
        "untar of 3,000 files": ("rm -rf unpacked; mkdir unpacked", untar),
        "rm -rf of 3,000 files": removal,
        UNSYNCED: removal,
        "uv pip install": (NEW_VENV, install),
        "rm -rf of uv's .venv": (f"{NEW_VENV}; {install}", "rm -rf .venv"),
        "256 MB write": ("rm -f big", "dd if=/dev/zero of=big bs=1M count=256 status=none"),
    }


def _make_repository(tree, root):
    copy_tree(tree, root)
    shell("git init -qb main; git config gc.auto 0; git add -A; git commit -qm a", root)
    shell("git checkout -qb other", root)
    edit(root, sources(tree, 500))
    shell("git commit -qam b; git checkout -q main; git gc -q", root)


@contextlib.contextmanager
def _places(source, folder, scratch, beside):
    places = {"native": scratch / "native", "bindfs": scratch / "bindfs", "ckptfs": folder.root}
    if beside:
        places["beside"] = scratch / "beside"
    for place in places.values():
        shell(f"mkdir -p {place}; cp -a '{source}/.' {place}", scratch)
    shell(f"{BINDFS} bindfs bindfs", scratch)
    try:
        yield places
    finally:
        shell("fusermount3 -uz bindfs; rm -rf native bindfs", scratch)


def _compare(title, prepare, command, places, folder, rounds):
    def contender(place):
        def settle():
            shell(prepare, place)
            folder.sync()
            if title != UNSYNCED:
                os.sync()
            wait_until_idle()

        return settle, lambda: shell(command, place)

    os.sync()
    times = medians(rounds, {name: contender(place) for name, place in places.items()})
    _report(title, times)


def _report(title, times):
    ratios = {f"{name}/native": times[name] / times["native"] for name in times if name != "native"}
    for peer in ("bindfs", "beside"):
        if peer in times:
            ratios[f"ckptfs/{peer}"] = times["ckptfs"] / times[peer]
    report(title, times, **ratios)


def run(tree, folder, scratch, options):
    _make_repository(tree, scratch / "origin")
    (scratch / "list").write_text("\n".join(sources(tree, 3000)))
    shell(f"tar cf {scratch}/archive.tar -T {scratch}/list", tree)
    (scratch / "editor.py").write_text(EDITOR)
    if any("uv" in title and options.match in title for title in _workloads(scratch)):
        # Filling uv's cache needs the caller's proxy and certificates.
        shell(f"{NEW_VENV}; {_uv_install(scratch)} --python .venv", scratch, **os.environ)
    with _places(scratch / "origin", folder, scratch, options.beside) as places:
        for name, directory, _, _ in options.project:
            for place in places.values():
                shell(f"cp -a '{directory}' 'project {name}'", place)
                shell(f"echo '/project {name}' >>.git/info/exclude", place)
        time.sleep(1.1)  # git distrusts files as new as its index.
        for place in places.values():
            shell("git status -s", place)
        if options.match in "first git status after mount":
            _first_status(places["native"], folder)
        folder.mount()
        if options.beside:
            shell(f"'{options.beside}' mount beside", scratch)
        workloads = _workloads(scratch)
        for name, _, prepare, command in options.project:
            workloads[name] = (f"cd 'project {name}'; {prepare}", f"cd 'project {name}'; {command}")
        for title, (prepare, command) in workloads.items():
            if options.match in title:
                _compare(title, prepare, command, places, folder, options.rounds)


def _first_status(native, folder):
    first = []
    for _ in range(3):
        folder.mount()
        time.sleep(5)
        first.append(seconds(lambda: shell("git status -s", folder.root)))
        folder.unmount()
    warm = [seconds(lambda: shell("git status -s", native)) for _ in range(5)]
    times = {"native": statistics.median(warm), "ckptfs": statistics.median(first)}
    _report("first git status after mount", times)
