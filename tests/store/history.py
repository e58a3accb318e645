"""Writes a history the way the recorder does, beside a plain record of every tree."""

import random
import stat
import time
from pathlib import Path

from ckptfs.model import (
    LOCAL,
    Change,
    ChangeKind,
    Checkpoint,
    Entry,
    PathClass,
    Point,
    Run,
    join,
)
from ckptfs.store.store import Store
from ckptfs.store.verify import Check

SECOND = 10**9
HOUR = 3600 * SECOND
DAY = 24 * HOUR
FILE = stat.S_IFREG | 0o644
FOLDER = stat.S_IFDIR | 0o755


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def contents(store, change=None):
    """Each path's bytes at a change; None for folders, and the reason for what is not kept."""
    tree = store.tree(None if change is None else Point(LOCAL, change))
    return {
        path: store.content.read(entry.content) if entry.content else entry.not_kept or None
        for path, entry in tree.walk()
    }


def run_steps(store, steps, between=lambda: None):
    """As the store's writer runs a long operation: a commit after each step."""
    try:
        while True:
            with store.transaction():
                try:
                    next(steps)
                except StopIteration as stop:
                    return stop.value
            between()
    finally:
        steps.close()


def assert_sound(store):
    report = Check(store, None).report
    assert report.ok, report


class History:
    def __init__(self, store, age=HOUR, files=None):
        self.store = store
        self.now = time.time_ns() - age
        self.root = store.tree().root
        self.head = 0
        self.entries = {}
        self.data = {}
        self.trees = {0: {}}
        self.bytes_at = {0: {}}
        self.command("", "outside")
        for path, data in (files or {}).items():
            self._place(path, self._new_entry(FILE, data), 1)
        self._record(ChangeKind.FIRST_COPY, self.root, b"")
        self.save(trigger="first copy")

    def command(self, command, actor="user"):
        self.now += 1
        self.run = Run(self.now, actor, command)
        self.store.begin()

    def wait(self, duration):
        self.now += duration

    def save(self, name=None, trigger="manual", **fields):
        self.store.begin()
        checkpoint = self.store.checkpoints.add(
            Checkpoint(change=self.head, time_ns=self.now, trigger=trigger, name=name, **fields)
        )
        self.store.commit()
        return checkpoint

    def write(self, path, data, path_class=PathClass.NORMAL):
        self.store.begin()
        if old := self.entries.get(path):
            entry = self._entry(old.node, old.mode, data)
            self.store.journal.set_state(entry, self.head + 1)
            for other in [p for p, e in self.entries.items() if e.node == old.node]:
                self.entries[other] = entry
        else:
            entry = self._new_entry(FILE, data)
            self._place(path, entry, self.head + 1)
        kind = ChangeKind.MODIFIED if old else ChangeKind.ADDED
        return self._record(kind, entry.node, path, None, path_class)

    def mkdir(self, path):
        self.store.begin()
        self._place(path, self._new_entry(FOLDER, None), self.head + 1)
        return self._record(ChangeKind.ADDED, self.entries[path].node, path)

    def link(self, source, path):
        self.store.begin()
        self.entries[path] = self.entries[source]
        self.store.journal.link(*self._name(path), self.entries[path].node, self.head + 1)
        return self._record(ChangeKind.ADDED, self.entries[path].node, path)

    def remove(self, path):
        self.store.begin()
        return self._record(ChangeKind.DELETED, self._unlink(path), path)

    def rename(self, source, path):
        self.store.begin()
        kind = ChangeKind.MODIFIED if path in self.entries else ChangeKind.RENAMED
        if path in self.entries:
            self._unlink(path)
        node = self.entries[source].node
        self.store.journal.unlink(*self._name(source), self.head + 1)
        self.store.journal.link(*self._name(path), node, self.head + 1)
        for old in [p for p in self.entries if (p + b"/").startswith(source + b"/")]:
            self.entries[path + old[len(source) :]] = self.entries.pop(old)
        return self._record(kind, node, path, source)

    def replace(self, path, data, temporary=b"tmp"):
        self.write(temporary, data)
        return self.rename(temporary, path)

    def random_change(self, rng, size=40):
        files = [path for path, entry in self.entries.items() if not entry.is_dir]
        folders = [b"", *(path for path, entry in self.entries.items() if entry.is_dir)]
        target = join(rng.choice(folders), rng.choice([b"a", b"b", b"c", b"\xff"]))
        source = rng.choice(list(self.entries) or [b""])
        is_free = target not in self.entries
        action = rng.choice(["write"] * 3 + ["mkdir", "link", "remove", "rename", "rename"])
        if action == "write" and (is_free or target in files):
            self.write(target, rng.randbytes(rng.randrange(size)))
        elif action == "mkdir" and is_free and target.count(b"/") < 2:
            self.mkdir(target)
        elif action == "link" and is_free and source in files:
            self.link(source, target)
        elif action == "remove" and source:
            for path in sorted(self.entries, reverse=True):
                if (path + b"/").startswith(source + b"/"):
                    self.remove(path)
        elif action == "rename" and source and not (target + b"/").startswith(source + b"/"):
            is_other_file = target in files and self.entries[target] != self.entries[source]
            if is_free or (source in files and is_other_file):
                self.rename(source, target)

    def _name(self, path):
        parent, _, name = path.rpartition(b"/")
        return self.entries[parent].node if parent else self.root, name

    def _entry(self, node, mode, data):
        content = None if data is None else self.store.content.put(data)
        self.data[content] = data
        return Entry(node, mode, len(data or b""), self.now, content)

    def _new_entry(self, mode, data):
        return self._entry(self.store.journal.next_node(), mode, data)

    def _place(self, path, entry, change):
        self.store.journal.add_node(entry, change)
        self.store.journal.link(*self._name(path), entry.node, change)
        self.entries[path] = entry

    def _unlink(self, path):
        self.store.journal.unlink(*self._name(path), self.head + 1)
        node = self.entries.pop(path).node
        if all(entry.node != node for entry in self.entries.values()):
            self.store.journal.retire(node, self.head + 1)
        return node

    def _record(self, kind, node, path, old_path=None, path_class=PathClass.NORMAL):
        self.head += 1
        self.now += 1000
        self.store.journal.add_run(self.run)
        self.store.journal.add_change(
            Change(self.head, self.now, self.run.id, kind, node, path, old_path, path_class, False)
        )
        self.trees[self.head] = dict(self.entries)
        self.bytes_at[self.head] = {p: self.data[e.content] for p, e in self.entries.items()}
        return self.head


def holds_anywhere(directory, text):
    """Whether a store has these bytes: in any of its files, or in any chunk once decoded."""
    if any(path.is_file() and text in path.read_bytes() for path in Path(directory).rglob("*")):
        return True
    with Store(directory) as store:
        hashes = store.db.execute("SELECT hash FROM chunks").fetchall()
        return any(text in store.packs.get(digest) for (digest,) in hashes)
