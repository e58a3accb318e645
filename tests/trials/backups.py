"""Backups of a real mount under faults, against an independent record of what the files were.

Usage: python -m tests.trials.backups [SCENE ...] [--rounds 20] [--seed 0] [--restic FOLDER]

After each fault the newest backup is recovered under another home. It must be whole, hold files
that really stood together, and be at least as new as `status` says. The `full` scene needs root.
"""

import argparse
import contextlib
import os
import random
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections import Counter
from datetime import datetime
from pathlib import Path

from ckptfs.protocol import process
from ckptfs.store import backup_state
from tests.backup.servers import free_port, rest_server
from tests.support import (
    BIN,
    Folder,
    clean_environment,
    run_detached,
    snapshot,
    unmount_all_below,
    wait_for,
)


class Trial:
    def __init__(self, top, args):
        self.top, self.rounds, self.rng = top, args.rounds, random.Random(args.seed)
        os.environ |= {"HOME": f"{top}/home", "CKPTFS_HOME": f"{top}/home/ckptfs"}
        path = os.pathsep.join(filter(None, (args.restic, clean_environment()["PATH"])))
        self.env = {"RESTIC_PASSWORD": "trial", "PATH": path}
        self.folder = Folder(top / "home/work")
        self.address = str(top / "repository")
        self.states = [(0.0, {})]
        """Each state that the numbered files have had, with the time by which it was reached."""

    def start(self):
        self.folder.mount()
        self.edit()
        self.folder.ckptfs("backup", self.address, env=self.env)
        self.store = self.folder.place.store

    def edit(self, size=None):
        name = f"f{self.rng.randrange(8)}"
        data = self.rng.randbytes(size or self.rng.choice([100, 100, 50_000, 2_000_000]))
        (self.folder.root / "next").write_bytes(data)
        os.rename(self.folder.root / "next", self.folder.root / name)
        self.states.append((time.time(), self.states[-1][1] | {name: hash(data)}))

    def status(self):
        return self.folder.json("status", check=False)["backup"]

    def back_up(self):
        return self.folder.ckptfs("backup", check=False)

    def hurry(self):
        """Skip the pauses between backups, which the `timing` scene measures."""
        state = backup_state.read(self.store)
        state.next_urgent = state.next_usual = 0
        backup_state.write(self.store, state)
        self.folder.sh("mkdir junk; echo x >junk/x; sleep 0.4; rm -rf junk")

    @contextlib.contextmanager
    def recovered(self, address=None):
        with tempfile.TemporaryDirectory(dir=self.top) as home:
            env = self.env | {"HOME": home, "CKPTFS_HOME": f"{home}/ckptfs"}
            back = Folder(Path(home, "back"))
            yield back, back.json("recover", address or self.address, ".", env=env), env

    def check(self, address=None):
        status = self.status()
        with self.recovered(address) as (back, found, _):
            assert found["ok"] and not found["warnings"], found
            files = {path.name: hash(path.read_bytes()) for path in back.root.glob("f?")}
        index = [state for _, state in self.states].index(files)
        if index + 1 < len(self.states):
            lacking_since = self.states[index + 1][0]
            assert status["waiting_since"], status
            assert lacking_since > datetime.fromisoformat(status["last_good"]).timestamp(), status
        return status

    def check_failure_is_told(self, label, address=None):
        self.edit(3_000_000)
        started = time.monotonic()
        assert self.back_up().returncode == 1
        seconds = time.monotonic() - started
        (warning,) = self.check(address)["warnings"]
        print(f"  {label}: failed after {seconds:.0f} s. {warning}")

    def check_it_resumes(self):
        self.hurry()
        wait_for(lambda: not self.status()["waiting_since"], 120)
        assert self.check()["warnings"] == []


def descendants(pid):
    found = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in map(int, listing.read_text().split()):
                found += [child, *descendants(child)]
    return found


def child_with(parent, word):
    with contextlib.suppress(OSError):
        for pid in descendants(parent):
            if word in Path(f"/proc/{pid}/cmdline").read_bytes():
                return pid
    return None


def kills(trial):
    trial.start()
    outcomes = Counter()
    for _ in range(trial.rounds):
        trial.edit()
        recorder = process.read_pids(trial.store)["recorder"]
        before = backup_state.read(trial.store).snapshot
        trial.hurry()
        victims = {"recorder": recorder}
        victims["backup"] = wait_for(lambda pid=recorder: child_with(pid, b"backup.process"), 90)
        chosen = trial.rng.choice(["restic", "backup", "recorder", "restic recorder"]).split()
        trial.edit()
        if "restic" in chosen:
            worker = victims["backup"]
            victims["restic"] = wait_for(
                lambda pid=worker: child_with(pid, b"restic") or not os.path.exists(f"/proc/{pid}")
            )
        time.sleep(trial.rng.uniform(0, 1.2))
        for pid in (victims[name] for name in chosen if victims[name] is not True):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        wait_for(lambda: not trial.status()["running"], 90)
        trial.folder.sync()
        is_finished = backup_state.read(trial.store).snapshot != before
        status = trial.check()
        assert is_finished or status["waiting_since"], status
        outcomes[" and ".join(chosen), "finished" if is_finished else "cut short"] += 1
    trial.check_it_resumes()
    state = backup_state.read(trial.store)
    state.next_upkeep = 0
    backup_state.write(trial.store, state)
    assert trial.folder.json("backup")["warnings"] == []  # It has to clear the stale locks.
    trial.check()
    print(
        *(f"  {who}: {what} {count}" for (who, what), count in sorted(outcomes.items())), sep="\n"
    )


def upkeep(trial):
    """gc and purge move every chunk about while backups are made."""
    trial.folder.configure(keep_versions="0s")
    trial.start()
    done, counts = threading.Event(), Counter()

    def churn():
        while not done.is_set():
            trial.folder.sh("head -c 3000000 /dev/urandom >secret; ckptfs save; rm secret")
            words = ("gc",) if counts.total() % 2 else ("purge", "secret")
            trial.folder.ckptfs(*words, check=False)
            counts[words[0]] += 1

    thread = threading.Thread(target=churn)
    thread.start()
    try:
        for _ in range(trial.rounds):
            trial.edit()
            assert (made := trial.back_up()).returncode == 0, made.stderr
            # A purge replaces backups, so a copy is read while nothing writes to the repository.
            with open(backup_state.path(trial.store, "lock")) as lock:
                subprocess.run(["flock", "0"], stdin=lock, check=True)
                copy = shutil.copytree(trial.address, trial.top / "copy")
            trial.check(copy)
            shutil.rmtree(copy)
    finally:
        done.set()
        thread.join()
    print(f"  {trial.rounds} backups recovered beside {dict(counts)}")


@contextlib.contextmanager
def small_disk(folder):
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=96m", "tmpfs", folder], check=True)
    try:
        yield folder / "filler"
    finally:
        unmount_all_below(folder.parent)
        subprocess.run(["umount", "--lazy", folder], check=True)


def full(trial):
    with small_disk(trial.top / "usb") as far, small_disk(trial.top / "home/ckptfs") as near:
        trial.address = str(trial.top / "usb/repository")
        trial.folder.configure(min_free_space="1m")
        trial.start()
        for label, filler, left in (
            ("the repository's disk has 1 MB", far, 10**6),
            ("the repository's disk is full", far, 0),
            ("the store's disk has 14 MB", near, 14 * 10**6),
        ):
            filler.write_bytes(bytes(shutil.disk_usage(filler.parent).free - left))
            trial.check_failure_is_told(label)
            filler.unlink()
            trial.check_it_resumes()


def servers(trial):
    port, folder = free_port(), trial.top / "served"
    trial.address = f"rest:http://127.0.0.1:{port}/"
    with rest_server(folder, port):
        trial.start()
    trial.check_failure_is_told("the server is down", folder)
    with rest_server(folder, port) as server:
        trial.check_it_resumes()
        server.send_signal(signal.SIGSTOP)
        trial.edit()
        trial.hurry()
        wait_for(lambda: trial.status()["running"], 60)
        started = time.monotonic()
        trial.folder.save()
        print(f"  the server hangs: a save took {time.monotonic() - started:.2f} s meanwhile")
        (warning,) = wait_for(lambda: time.sleep(2) or trial.status()["warnings"], 120)
        print(f"  after {time.monotonic() - started:.0f} s: {warning}")
        trial.check(folder)
        server.send_signal(signal.SIGCONT)
        trial.check_it_resumes()


def timing(trial):
    """One minute of edits for each two rounds, and then as long of destructive commands."""
    trial.start()
    recorder = process.read_pids(trial.store)["recorder"]

    def children_cpu():
        fields = Path(f"/proc/{recorder}/stat").read_text().rpartition(") ")[2].split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    for label, command in (("edits", ":"), ("rm -rf", "mkdir j; echo x >j/x; rm -rf j")):
        started, cpu, longest, made = time.time(), children_cpu(), 0, set()
        while time.time() < started + 30 * trial.rounds:
            trial.edit(100)
            trial.folder.sh(command)
            time.sleep(2)
            state = backup_state.read(trial.store)
            made.add(state.snapshot)
            oldest = next((at for at, _ in trial.states if at > state.made), time.time())
            longest = max(longest, time.time() - oldest)
        share = (children_cpu() - cpu) / (time.time() - started)
        print(
            f"  {label}: {len(made) - 1} backups, a change waited at most {longest:.0f} s, and all"
            f" of the recorder's children took {share:.1%} of a core"
        )
        assert longest < 90


def home(trial):
    """An agent's `rm -rf ~` takes the files, and the store a moment before or after."""
    trial.start()
    trial.edit()
    trial.back_up()
    files = snapshot(trial.folder.root)
    trial.hurry()
    time.sleep(trial.rng.uniform(0, 3))
    trial.folder.sh("rm -rf ~/work/*; sleep 2; rm -rf ~", actor="claude", check=False)
    run_detached([f"{BIN}/ckptfs", "unmount", "--force", trial.folder.root], "/", check=False)
    with trial.recovered() as (back, found, env):
        for warning in found["warnings"]:
            print(f"  {warning}")
            if "`ckptfs restore" in warning:
                back.sh(warning.split("`")[-2], env=env)
        assert {k: v for k, v in snapshot(back.root).items() if "junk" not in k} == files


SCENES = {scene.__name__: scene for scene in (kills, upkeep, full, servers, timing, home)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="*", metavar="SCENE", help=", ".join(SCENES))
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--restic", metavar="FOLDER", help="where another restic is installed")
    args = parser.parse_args()
    for name in args.scenes or SCENES:
        print(name, flush=True)
        with tempfile.TemporaryDirectory(prefix="ckptfs-trial-") as top:
            try:
                SCENES[name](Trial(Path(top), args))
            finally:
                unmount_all_below(top)
    print("Every check passed.")


if __name__ == "__main__":
    main()
