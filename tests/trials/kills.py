"""Kills at random moments, under writers, saves, restores and gc, against an independent record.

Usage: python -m tests.trials.kills --kills 200
"""

import argparse
import collections
import contextlib
import json
import os
import random
import subprocess
import sys
import threading
import time

from ckptfs import Workspace
from ckptfs.errors import CkptfsError
from ckptfs.store.content import hash_of
from tests.support import BIN, clean_environment, snapshot, wait_for
from tests.trials import scratch_workspace

# Prints each version once the calls that made it have returned, and "failed" for one that did not.
WRITER = """
import json, os, random, select, sys, time
name = sys.argv[1]; rng = random.Random(name); files = {}; count = 0
os.mkdir(name); os.chdir(name)
while not select.select([0], [], [], 0.004)[0]:
    count += 1
    path, text = f"f{rng.randrange(8)}", f"{name} {count}\\n"
    repeat = rng.choices([1, 2000, 400_000], [80, 19, 0.3])[0]
    kind = rng.choice(["overwrite", "overwrite", "replace", "remove"])
    try:
        if path in files and open(path).read() != files[path]:
            print(json.dumps(["wrong", path]), flush=True)
        files.pop(path, None)
        if kind == "remove":
            if os.path.exists(path): os.unlink(path)
            continue
        with open("tmp" if kind == "replace" else path, "wb", buffering=0) as file:
            data = (text * repeat).encode()
            while data: data = data[file.write(data):]
        if kind == "replace": os.rename("tmp", path)
    except OSError as error:
        print(json.dumps(["failed", str(error)]), flush=True)
    else:
        files[path] = text * repeat
        print(json.dumps(["version", text, repeat]), flush=True)
print(json.dumps(["end", all(open(p).read() == t for p, t in files.items())]), flush=True)
"""
TARGETS = ("server", "recorder", "both", "client")


def _keep_saving(folder, saves, stop):
    while not stop.wait(0.1):
        text = f"before save {time.time_ns()}"
        with contextlib.suppress(CkptfsError, OSError):
            (folder.root / "marker").write_text(text)
            saves[folder.save()] = text


def _keep_collecting(folder, stop):
    while not stop.wait(2):
        with contextlib.suppress(CkptfsError, OSError), Workspace(folder.root) as workspace:
            workspace.gc()


def _kill_a_restore(folder, rng, states):
    plan = os.path.join(folder.place.store, "plan")
    now = snapshot(folder.root / "restored")
    target = next(name for name, state in states.items() if state != now)
    command = [f"{BIN}/ckptfs", "restore", target, "restored"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=folder.root, env=clean_environment(), **quiet) as client:
        while client.poll() is None and not os.path.exists(plan):
            time.sleep(0.001)
        time.sleep(rng.random() * 0.1)
        client.kill()
    interrupted = os.path.exists(plan)
    folder.ckptfs("status", check=False)
    assert snapshot(folder.root / "restored") in states.values(), "a restore was left half done"
    return interrupted


def _kill_and_time(folder, roles):
    dead = folder.kill(*roles)
    started = time.monotonic()
    wait_for(lambda: not any(os.path.exists(f"/proc/{pid}") for pid in dead))
    os.statvfs(folder.root)
    return time.monotonic() - started


def run(folder, scratch, kills, seed):
    rng = random.Random(seed)
    folder.mount()
    states = {}
    for name in ("one", "two"):
        folder.sh(f"mkdir -p restored; for i in $(seq 60); do echo {name} $i >restored/$i; done")
        folder.save(name)
        states[name] = snapshot(folder.root / "restored")
    records = [scratch / f"record{n}" for n in range(3)]
    writers = []
    for record in records:
        with record.open("w") as output:
            command = [sys.executable, "-c", WRITER, record.name]
            options = {"cwd": folder.root, "env": clean_environment(), "stdout": output}
            writers.append(subprocess.Popen(command, stdin=subprocess.PIPE, **options))
    saves, stop = {}, threading.Event()
    threads = [
        threading.Thread(target=_keep_saving, args=(folder, saves, stop)),
        threading.Thread(target=_keep_collecting, args=(folder, stop)),
    ]
    counts, slowest = collections.Counter(), 0.0
    try:
        for thread in threads:
            thread.start()
        wait_for(lambda: all(record.stat().st_size for record in records))
        for turn in range(kills):
            time.sleep(0.2 + rng.random())
            target = TARGETS[turn] if turn < len(TARGETS) else rng.choice(TARGETS)
            counts[target] += 1
            if target == "client":
                counts["restores interrupted"] += _kill_a_restore(folder, rng, states)
            else:
                roles = ("server", "recorder") if target == "both" else (target,)
                slowest = max(slowest, _kill_and_time(folder, roles))
    finally:
        stop.set()
        for writer in writers:
            writer.communicate()
        for thread in threads:
            thread.join()
    lines = [json.loads(line) for record in records for line in record.read_text().splitlines()]
    counts.update(line[0] for line in lines)
    _check(folder, lines, saves)
    assert counts["failed"] <= counts["server"] + counts["both"], "more failed than were in flight"
    return dict(counts) | {"saves": len(saves), "slowest replacement (s)": round(slowest, 2)}


def _check(folder, lines, saves):
    assert [line for line in lines if line[0] in ("wrong", "end")] == [["end", True]] * 3
    folder.sync()
    with folder.store() as store:
        kept = {row[0] for row in store.db.execute("SELECT content FROM states")}
        lost = [
            line
            for line in lines
            if line[0] == "version" and hash_of([(line[1] * line[2]).encode()]) not in kept
        ]
        assert not lost and not store.gaps(), f"lost {lost}, gaps {store.gaps()}"
    for number, text in saves.items():
        assert (folder.checkpoint(number) / "marker").read_text() == text
    assert snapshot(folder.checkpoint(folder.save())) == snapshot(folder.root)
    folder.ckptfs("verify")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with scratch_workspace() as (folder, scratch):
        try:
            print(run(folder, scratch, arguments.kills, arguments.seed))
        finally:
            print(
                *(line for line in folder.log_text().splitlines() if "status -9" not in line),
                sep="\n",
            )
