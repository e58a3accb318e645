"""A SQLite database, and writers that end in every way."""

import contextlib
import hashlib
import shutil
import sqlite3
import subprocess
import sys

from tests.support import clean_environment, snapshot

EVERYTHING = "select * from t order by id"
# Each state is announced just before its commit, so the record cannot lack one that was reached.
WRITER = f"""
import hashlib, os, random, sqlite3, sys, time
record, ending, rng = open(sys.argv[1], "a", buffering=1), sys.argv[2], random.Random(sys.argv[3])
db = sqlite3.connect("dev.db", isolation_level=None, timeout=60)
db.executescript(f"pragma cache_size=2; pragma wal_autocheckpoint={{rng.choice([8, 1000])}}")
def change():
    db.execute("begin immediate")
    db.execute("delete from t where id % 5 = ?", [rng.randrange(5)])
    rows = [[rng.randbytes(100).hex()] for _ in range(rng.choice([3, 150]))]
    db.executemany("insert into t(x) values (?)", rows)
def commit():
    rows = db.execute("{EVERYTHING}").fetchall()
    print(hashlib.md5(repr(rows).encode()).hexdigest(), file=record)
    db.execute("commit")
for _ in range(rng.randint(1, 3)):
    change(); commit()
if ending == "is killed in a transaction": change()
if ending.startswith("is killed"): os.kill(os.getpid(), 9)
if ending == "closes": sys.exit(db.close())
print("ready", flush=True)
while True:
    time.sleep(0.1)
    if ending == "goes on writing": change(); commit()
"""
ENDINGS = [
    "closes",
    "closes",
    "is killed after a commit",
    "is killed in a transaction",
    "stays connected",
    "goes on writing",
]


class Sqlite:
    name = "dev.db"

    def __init__(self, folder, scratch, rng, journal_mode):
        self._root, self._scratch, self._rng = folder.root, scratch, rng
        self._record = scratch / "states"
        self._running = []
        with contextlib.closing(sqlite3.connect(self._root / self.name)) as db:
            db.executescript(
                f"pragma journal_mode={journal_mode};"
                "create table t(id integer primary key, x); create index i on t(x)"
            )
        self._record.write_text(self.state() + "\n")

    @property
    def is_running(self):
        return bool(self._running)

    def write(self, actor):
        ending = self._rng.choice(ENDINGS)
        writer = subprocess.Popen(
            [sys.executable, "-ISc", WRITER, self._record, ending, str(self._rng.random())],
            cwd=self._root,
            env=clean_environment(CKPTFS_ACTOR=actor),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        if writer.stdout.readline():
            self._running.append(writer)
            return ending
        said = writer.communicate()[1].decode()
        assert not said or "unable to open database file" in said, said
        return "cannot open it" if said else ending

    def stop(self):
        while self._running:
            writer = self._running.pop()
            writer.kill()
            said = writer.communicate()[1].decode()
            assert not said, said
        return "the writers are killed"

    def some_file(self):
        return self.name + self._rng.choice(["", "", "-wal", "-journal"])

    def files(self):
        return snapshot(self._root)

    def states(self):
        return self._record.read_text().split()

    def state(self):
        """A copy is opened where possible, so that looking repairs nothing."""
        place = self._root
        if not self.is_running:
            place = self._scratch / "copy"
            shutil.rmtree(place, ignore_errors=True)
            shutil.copytree(self._root, place, symlinks=True)
        try:
            with contextlib.closing(sqlite3.connect(place / self.name, timeout=60)) as db:
                assert db.execute("pragma integrity_check").fetchall() == [("ok",)]
                return hashlib.md5(repr(db.execute(EVERYTHING).fetchall()).encode()).hexdigest()
        except sqlite3.Error as error:
            raise AssertionError(error) from error
