"""Sessions: stretches of one actor's work. Every run belongs to one."""

import os
import time
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from ckptfs.errors import BadInput, NotFound
from ckptfs.model import LOCAL, USER, Change, PathClass, Run
from ckptfs.store import assignments
from ckptfs.store.store import Store

_COLUMNS = "id, actor, started_ns, last_ns, ended_ns, explicit, details"
_ENDED_SINCE = "WHERE actor = ?1 AND started_ns <= ?2 AND ended_ns > ?2"
_HINT = "`ckptfs sessions` lists them."


class Session(msgspec.Struct):
    id: str
    actor: str
    started_ns: int
    last_ns: int
    ended_ns: int | None = None
    explicit: bool = False
    """Started by a command or named by an agent, and so not ended by a pause."""
    command: str = ""
    process: str = ""
    """The agent process whose changes belong here even if they name no session."""
    adopts: bool = False
    """Whether the actor's changes that name no session and no other agent process belong here."""


def _select(store: Store, where: str, *arguments: object) -> Iterator[Session]:
    rows = store.db.execute(f"SELECT {_COLUMNS} FROM sessions {where}", arguments).fetchall()
    for *row, explicit, details in rows:
        session = Session(*row, **msgspec.json.decode(details))
        session.explicit = bool(explicit)
        yield session


def _put(store: Store, session: Session) -> Session:
    details = {"command": session.command, "process": session.process, "adopts": session.adopts}
    store.db.execute(
        f"INSERT OR REPLACE INTO sessions ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)",
        (*msgspec.structs.astuple(session)[:6], msgspec.json.encode(details).decode()),
    )
    return session


def new_id() -> str:
    return os.urandom(4).hex()


def get(store: Store, session: str) -> Session | None:
    return next(_select(store, "WHERE id = ?", session), None)


def newest_first(store: Store, actor: str | None = None) -> list[Session]:
    where = "" if actor is None else "WHERE actor = ?"
    order = "ORDER BY last_ns DESC, started_ns DESC"
    return list(_select(store, f"{where} {order}", *([] if actor is None else [actor])))


def find(store: Store, text: str) -> Session:
    """By id, by the start of one, or `latest`."""
    text = text.strip().encode(errors="replace").decode()
    if session := get(store, text):
        return session
    if text.lower() == "latest":
        found = list(_select(store, "ORDER BY last_ns DESC LIMIT 1"))
    else:
        found = list(_select(store, "WHERE instr(lower(id), lower(?)) = 1 LIMIT 6", text))
    if not (found and text):
        raise NotFound(f"There is no session {text!r}.", _HINT)
    if len(found) > 1:
        some = ", ".join(session.id for session in found)
        raise BadInput(f"{text!r} starts several sessions' ids: {some}.", "Give more of the id.")
    return found[0]


def latest_of(store: Store, actor: str) -> Session:
    """The session of the actor's newest change, by preference to a normal file."""
    actor = actor.encode(errors="replace").decode()
    query = (
        "SELECT session FROM runs r WHERE actor = ? AND session IN (SELECT id FROM sessions)"
        " AND EXISTS (SELECT 1 FROM changes INDEXED BY changes_by_run"
        " WHERE run = r.id AND line = ? AND path_class = ?) ORDER BY id DESC LIMIT 1"
    )
    for path_class in (PathClass.NORMAL, PathClass.QUIET, PathClass.REPOSITORY):
        if row := store.db.execute(query, (actor, LOCAL, path_class.value)).fetchone():
            return find(store, row[0])
    known = [name for (name,) in store.db.execute("SELECT DISTINCT actor FROM runs ORDER BY 1")]
    raise NotFound(
        f"No change by {actor!r} is on record.",
        f"The actors here are: {', '.join(known)}." if known else _HINT,
    )


def runs(store: Store, session: str, actor: str | None = None) -> list[Run]:
    rows = store.db.execute(
        "SELECT id, actor, command, session FROM runs"
        " WHERE session = ? AND actor = coalesce(?, actor) ORDER BY id",
        (session, actor),
    )
    return [Run(*row) for row in rows]


def changes(store: Store, session: str, actor: str | None = None) -> list[Change]:
    """Oldest first."""
    made = (store.journal.changes_of_run(run.id) for run in runs(store, session, actor))
    return sorted(change for of_run in made for change in of_run)


def paths(store: Store, session: str, path_class: PathClass) -> list[bytes]:
    """The files that a session changed, under each name that they had, and renamed folders."""
    rows = store.db.execute(
        "SELECT DISTINCT path, old_path FROM runs r CROSS JOIN changes c INDEXED BY changes_by_run"
        " ON c.run = r.id WHERE session = ? AND line = ? AND path_class = ?"
        " AND kind != 'touched' AND (NOT is_dir OR kind = 'renamed')",
        (session, LOCAL, path_class.value),
    )
    return sorted({path for row in rows for path in row if path})


def start(
    store: Store,
    actor: str,
    session: str = "",
    process: str = "",
    command: str = "",
    adopts: bool = True,
    time_ns: int = 0,
) -> Session:
    """Open a session, or open it again. From now on it is the one of that agent process."""
    now = time_ns or time.time_ns()
    found = get(store, session) or Session(session or new_id(), actor, now, now, adopts=adopts)
    found.explicit, found.last_ns, found.ended_ns = True, now, None
    found.command = command or found.command
    # One made by `ckptfs run` takes only what runs inside it.
    found.adopts = found.adopts or (adopts and not found.command)
    return _bind(store, found, process)


def end(store: Store, session: str, time_ns: int = 0) -> Session:
    found = find(store, session)
    found.ended_ns = found.ended_ns or time_ns or time.time_ns()
    for worker in assignments.current(store.db):
        if worker.session == found.id:
            assignments.finish(store.db, worker, found.ended_ns)
    return _put(store, found)


def _bind(store: Store, session: Session, process: str) -> Session:
    if process and process != session.process:
        # One process can hold several threads, so a session that is at work goes on.
        staying = {session.id, *(worker.session for worker in assignments.current(store.db))}
        for other in _open(store, session.actor):
            if other.process == process and other.id not in staying:
                other.ended_ns = session.last_ns  # The agent has moved on, as after /clear.
                _put(store, other)
        session.process = process
    return _put(store, session)


def _open(store: Store, actor: str) -> list[Session]:
    where = "WHERE actor = ? AND ended_ns IS NULL ORDER BY last_ns DESC LIMIT 50"
    return list(_select(store, where, actor))


def admit(store: Store, run: Run, time_ns: int, pause_ns: int, first_path: bytes) -> Run:
    """Settle a new run's actor, session and turn, and return it as it is stored."""
    if run.actor == USER and " " in run.process:
        run = _as_editors(store, run, time_ns, pause_ns)
    session = place(store, run.actor, run.session, run.process, time_ns, pause_ns)
    worker = assignments.assign(store.db, replace(run, session=session.id), first_path)
    return Run(run.id, run.actor, run.command, worker.session if worker else session.id)


def _as_editors(store: Store, run: Run, time_ns: int, pause_ns: int) -> Run:
    """An editor writes for its own agent during a turn, and for the person at other times.

    A turn from before the editor started, or long silent, lost its stop to a crash.
    """
    agent, started_ns = run.process.split()
    for worker in assignments.current(store.db, run.id):
        if worker.actor == agent and worker.since_ns >= int(started_ns):
            session = get(store, worker.session)
            if time_ns - max(worker.since_ns, session.last_ns if session else 0) <= pause_ns:
                return Run(run.id, agent, run.command, worker.session)
    return Run(run.id, USER, run.command, run.session)


def place(
    store: Store, actor: str, named: str, process: str, time_ns: int, pause_ns: int
) -> Session:
    """The session of a new run, from what its environment names and its agent's process."""
    session = get(store, named) if named else None
    if session and session.ended_ns is None:
        return _bind(store, session, process) if process and not session.process else session
    # A change is recorded when its version ends, which can be after its session did.
    for since_ended in _select(store, _ENDED_SINCE, actor, time_ns):
        if process and since_ended.process == process and named in ("", since_ended.id):
            return since_ended
    candidates = _open(store, actor)
    own = next((s for s in candidates if process and s.process == process), None)
    if session:
        # A child that outlives a conversation, such as an MCP server, still names the old one.
        return own or session
    if named and own and not own.explicit:
        return _rename(store, own, named)
    if named:
        return _bind(store, Session(named, actor, time_ns, time_ns, explicit=True), process)
    if own and own.explicit:
        return own
    ours = [s for s in candidates if not (process and s.process) or s is own]
    if adopting := [s for s in ours if s.adopts]:
        return max(adopting, key=lambda session: session.started_ns)
    for session in ours:
        if not session.explicit:
            if time_ns - session.last_ns <= pause_ns and not _interrupted(store, session):
                return session
            session.ended_ns = session.last_ns
            _put(store, session)
    return _put(store, Session(new_id(), actor, time_ns, time_ns, process=process))


def _interrupted(store: Store, session: Session) -> bool:
    """Whether a whole explicit session of the actor has come and gone since its last change."""
    query = "SELECT 1 FROM sessions WHERE actor = ?1 AND last_ns > ?2 AND started_ns > ?2"
    query += " AND explicit AND ended_ns IS NOT NULL"
    return bool(store.db.execute(query, (session.actor, session.last_ns)).fetchone())


def _rename(store: Store, session: Session, name: str) -> Session:
    """An agent's own edits came first, and only now does a child of it tell the session's id."""
    store.db.execute("DELETE FROM sessions WHERE id = ?", (session.id,))
    for table in ("runs", "checkpoints"):
        store.db.execute(f"UPDATE {table} SET session = ? WHERE session = ?", (name, session.id))
    session.id, session.explicit = name, True
    return _put(store, session)


def touch(store: Store, session: str, time_ns: int) -> None:
    query = "UPDATE sessions SET last_ns = max(last_ns, ?) WHERE id = ?"
    store.db.execute(query, (time_ns, session))
