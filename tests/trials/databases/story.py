"""One seed's story. After each way back, the database must be sound and in a known state."""

import collections
import random
import signal
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from ckptfs import Workspace
from ckptfs.errors import CkptfsError
from ckptfs.restore.applying import recover
from tests.trials.databases.postgres import Postgres
from tests.trials.databases.sqlite import Sqlite

ENGINES = {
    "delete": partial(Sqlite, journal_mode="delete"),
    "wal": partial(Sqlite, journal_mode="wal"),
    "postgres": Postgres,
}
KILLED_PLAN = """
import ast, os, sys
from ckptfs import Workspace
verb, options, share = sys.argv[2], ast.literal_eval(sys.argv[3]), float(sys.argv[4])
def progress(counts):
    if "done" in counts and counts["done"] > share * counts["total"]:
        os.kill(os.getpid(), 9)
getattr(Workspace(sys.argv[1]), verb)(**options, progress=progress)
"""


class Story:
    def __init__(self, folder, engine, seed):
        self._folder, self._engine = folder, engine
        self._rng = random.Random(f"{engine} {seed}")
        self._actors, self._marks = [], []
        self._is_checked = False
        self.told, self.counts = [], collections.Counter()

    def play(self, steps):
        folder, rng = self._folder, self._rng
        with tempfile.TemporaryDirectory(prefix="ckptfs-db-") as scratch:
            self._db = db = ENGINES[self._engine](folder, Path(scratch), rng)
            if rng.random() < 0.5:
                self.told.append("git ignores it")
                (folder.root / ".gitignore").write_text(f"{db.name}*\n")
            self._marks.append(folder.mount().save())
            try:
                with Workspace(folder.root) as self._workspace:
                    self._write()
                    actions = [self._write, self._save, self._go_back, self._be_killed]
                    for action in rng.choices(actions, [6, 2, 5, 4], k=steps):
                        action()
            finally:
                db.stop()
            if not self._is_checked:
                self._check()

    def _write(self):
        self._is_checked = False
        self._actors.append(actor := f"writer{len(self._actors)}")
        self.told.append(f"{actor}: {self._db.write(actor)}")
        self.counts["writers"] += 1

    def _stop(self):
        if self._db.is_running:
            self.told.append(self._db.stop())

    def _save(self):
        self._marks.append(self._folder.save())
        self.told.append(f"checkpoint {self._marks[-1]}")

    def _choose(self):
        rng, name = self._rng, self._db.name
        if rng.random() < 0.6:
            self._stop()
        actor = rng.choice([*self._actors[-3:], self._actors[-1]])
        mark, change = rng.choice(self._marks), f"v{rng.randint(1, self._folder.sync())}"
        if rng.random() < 0.15 and (files := self._workspace.review(paths=[name])):
            return "review_undo", {"ids": [hunk.id for hunk in rng.choice(files).hunks]}
        return rng.choice(
            [
                ("undo", {}),
                ("undo", {"by": actor}),
                ("undo", {"by": actor, "skip_conflicts": True}),
                ("undo", {"by": actor, "skip_conflicts": True, "force": True}),
                ("undo", {"by": actor, "paths": [self._db.some_file()]}),
                ("undo", {"since": mark, "skip_conflicts": True}),
                ("undo", {"ref": change, "skip_conflicts": True}),
                ("restore", {"ref": mark}),
                ("restore", {"ref": mark, "all": True}),
                ("restore", {"ref": mark, "paths": [name]}),
                ("restore", {"ref": mark, "paths": [self._db.some_file()]}),
                ("restore", {"ref": change, "paths": [name]}),
            ]
        )

    def _go_back(self):
        verb, options = self._choose()
        self.told.append(f"{verb} {options}")
        files = None if self._db.is_running else self._db.files()
        try:
            outcome = getattr(self._workspace, verb)(**options)
        except CkptfsError as error:
            self.told.append(f"  refused: {error.cause}")
            changes = []
        else:
            self.told.append(f"  {len(outcome.changes)} changes, {outcome.left_alone}")
            changes = outcome.changes
        self.counts["went back" if changes else "changed nothing"] += 1
        if changes or files is None:
            self._check()
        else:
            assert self._db.files() == files, "it reports no change, and yet made one"

    def _be_killed(self):
        verb, options = self._choose()
        if verb == "review_undo":  # It reports no progress at which to kill it.
            verb, options = "undo", {}
        share = self._rng.random()
        command = [sys.executable, "-c", KILLED_PLAN, self._folder.root, verb, repr(options)]
        done = subprocess.run([*command, str(share)], capture_output=True, text=True, timeout=300)
        self.told.append(f"{verb} {options}, to be killed at {share:.0%}: {done.returncode}")
        if done.returncode != -signal.SIGKILL:
            assert not done.returncode or "ckptfs.errors." in done.stderr, done.stderr
            self.counts["changed nothing"] += 1
            return
        self.counts["killed half way"] += 1
        if self._rng.random() < 0.6:
            self._write()
        self.told += recover(self._folder.place)
        self._check()

    def _check(self):
        assert self._db.state() in self._db.states(), "it is in a state that it never had"
        self._is_checked = True
