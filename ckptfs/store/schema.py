"""Making the history's database, opening it, and giving an older one the tables that it lacks.

Only the holder of the store's lock migrates. A reader may be unable to write, or may run beside
the recorder of an older release, so it has each table that is missing in memory.
"""

import os
import re
import sqlite3
from contextlib import closing

from ckptfs.errors import CkptfsError, Damaged, Refused
from ckptfs.store import older_turns, reserve

FORMAT_VERSION = 2
DATABASE = "history.db"
COMMANDS_IN_ORDER = (
    "SELECT run, min(id) FROM changes WHERE line = 0 AND id > 1 GROUP BY 1 ORDER BY 2"
)
_NUMBER_COMMANDS = f"INSERT INTO command_numbers (run, first) {COMMANDS_IN_ORDER}"
_ADDITION = re.compile(r"^CREATE [A-Z ]+ IF NOT EXISTS (\w+)[^;]*", re.MULTILINE)
_DAMAGE_HINT = "Restore the store from a backup, or let it go with `ckptfs workspaces --forget`."


def _statements() -> str:
    with open(os.path.join(os.path.dirname(__file__), "schema.sql")) as file:
        return re.sub("--.*", "", file.read())


def create(directory: str) -> None:
    with closing(sqlite3.connect(os.path.join(directory, DATABASE))) as db:
        db.executescript(
            "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;"
            f"BEGIN; {_statements()} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
        )


def connect(directory: str, write: bool) -> sqlite3.Connection:
    """With `write`, the caller holds the store's lock."""
    path = os.path.join(directory, DATABASE)
    if not os.path.exists(path):
        raise Damaged(f"The history database {path} is missing.", _DAMAGE_HINT)
    try:
        db = _open(path)
        version = db.execute("PRAGMA user_version").fetchone()[0]
        present = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
    except sqlite3.DatabaseError as error:
        raise Damaged(f"Cannot open the history in {directory}: {error}.", _DAMAGE_HINT) from error
    if version > FORMAT_VERSION:
        db.close()
        raise Refused(
            f"The store {directory} has format {version}; this ckptfs reads up to"
            f" {FORMAT_VERSION}.",
            "Upgrade ckptfs.",
        )
    missing = {
        each[1]: each[0] for each in _ADDITION.finditer(_statements()) if each[1] not in present
    }
    if write:
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA journal_size_limit = 4194304")
        if missing or version < FORMAT_VERSION:
            _migrate(db, directory, missing)
        return db
    if missing:
        db.close()
        db = _open_with_stand_ins(path, missing)
    db.execute("PRAGMA query_only = ON")
    return db


def _open(path: str, cached_statements: int = 128) -> sqlite3.Connection:
    return sqlite3.connect(
        path,
        isolation_level=None,
        check_same_thread=False,
        timeout=10,
        cached_statements=cached_statements,
    )


def _migrate(db: sqlite3.Connection, directory: str, missing: dict[str, str]) -> None:
    """The migration is one transaction, so a failure leaves the store as it was."""
    reserve.spend_if_needed(directory)
    try:
        db.executescript(f"BEGIN IMMEDIATE; {';'.join(missing.values())}")
        if "command_numbers" in missing:
            db.execute(_NUMBER_COMMANDS)
        _fill(db, missing)
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        db.execute("COMMIT")
    except sqlite3.DatabaseError as error:
        db.close()
        raise CkptfsError(
            f"Cannot bring the store {directory} up to date for this ckptfs: {error}.",
            "The store is unchanged. Make sure that its disk has room, and try again.",
        ) from error


def _fill(db: sqlite3.Connection, missing: dict[str, str]) -> None:
    if "turns" in missing:
        older_turns.derive_all(db)


def _open_with_stand_ins(path: str, missing: dict[str, str]) -> sqlite3.Connection:
    """SQLite looks in an attached database last, so a real table counts as soon as it is made.

    No statement is cached, because it would stay bound to the stand-in.
    """
    db = _open(path, cached_statements=0)
    db.execute("ATTACH ':memory:' AS absent")
    for statement in missing.values():
        table = statement.partition(" ON ")[2].partition(" ")[0]
        if statement.startswith("CREATE TABLE") or table in missing:
            db.execute(statement.replace(" EXISTS ", " EXISTS absent.", 1))
    db.execute("BEGIN")
    # The store may have been migrated since it was looked at.
    present = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
    _fill(db, {name: missing[name] for name in missing.keys() - present})
    db.execute("COMMIT")
    return db
