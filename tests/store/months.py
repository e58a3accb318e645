"""Months of work on a real folder in seconds: the real recorder, unmounted, on a fast clock."""

import contextlib
import os
import time
from pathlib import Path

from ckptfs import Workspace
from ckptfs.daemon import offline, writer
from ckptfs.model import Origin, Run
from ckptfs.store import sessions
from ckptfs.store.store import Store

SECOND = 10**9


def skip_waiting(monkeypatch):
    """Nothing is mounted and no power is cut, so thousands of commands need not check or sync."""
    open_store = Store.__init__

    def open_without_sync(store, *arguments, **options):
        open_store(store, *arguments, **options)
        store.db.execute("PRAGMA synchronous = OFF")

    monkeypatch.setattr(Store, "__init__", open_without_sync)
    monkeypatch.setattr(offline, "clear_dead_mount", lambda place: None)
    for name in ("fsync", "fdatasync"):
        monkeypatch.setattr(os, name, lambda descriptor: None)


class Project:
    def __init__(self, folder, monkeypatch, files, **settings):
        self.root = folder.root
        self.skipped_ns = 0
        skip_waiting(monkeypatch)
        real = time.time_ns
        # The clock starts just after an hour, so that a few commands share one hourly checkpoint.
        start_ns = 3601 * SECOND - real() % (3600 * SECOND)
        monkeypatch.setattr(time, "time_ns", lambda: real() + start_ns + self.skipped_ns)
        self.place = folder.configure(**{"min_free_space": 0} | settings).place
        Path(self.place.store, "mount.lock").touch()  # Without it, each command searches /proc.
        self.put(files)
        writer.save(self.place)
        self.workspace = Workspace(self.root)

    def wait(self, duration_ns):
        self.skipped_ns += duration_ns

    def put(self, files):
        """None deletes a file."""
        for name, data in files.items():
            path = self.root / name
            if data is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)

    def command(self, *versions, actor="user", session="", started_ns=0):
        """One command, which writes these sets of files one after the other."""
        run = Run(
            time.time_ns(),
            actor,
            f"edit {' '.join(versions[0])}"[:80],
            session,
            "",
            Origin(started_ns),
        )
        for files in versions:
            self.put(files)
            change = offline.sync(self.place, run)
        return change

    def hook(self, trigger, prompt, session):
        with Store(self.place.store, write=True) as store, store.transaction():
            sessions.start(store, "claude", session)
        details = {"actor": "claude"}
        return writer.save(
            self.place, trigger=trigger, summary=prompt, session=session, details=details
        )

    def turn(self, prompt, *commands, session="one"):
        number = self.hook("prompt", prompt, session)
        for files in commands:
            self.command(files, actor="claude", session=session)
        self.hook("turn", prompt, session)
        return number

    def save(self, trigger="idle"):
        return writer.save(self.place, trigger=trigger)

    def turns(self):
        return {row.id: row.prompt for row in self.workspace.turns()}

    def kept(self, path):
        """The bytes of each version that can still be read, oldest first."""
        found = self.workspace.history(path)[::-1]
        readable = [v for v in found if v.change != "deleted" and not v.not_kept]
        return [self.workspace.read(path, version.ref) for version in readable]

    def read(self, name):
        with contextlib.suppress(FileNotFoundError):
            return (self.root / name).read_bytes()

    def stored_bytes(self):
        """What the packs and the database take on disk, less one copy of the present files."""
        packs = os.scandir(f"{self.place.store}/packs")
        held = sum(map(os.path.getsize, [f"{self.place.store}/history.db", *packs]))
        return held - sum(path.stat().st_size for path in self.root.rglob("*") if path.is_file())
