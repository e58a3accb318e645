"""Listing, starting and ending sessions."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice

from msgspec import Struct

from ckptfs.attribution import command_lines, identity
from ckptfs.attribution.identity import MAX_NAME_LENGTH, Agents, Identity, clean_name, identify
from ckptfs.daemon import writer
from ckptfs.errors import BadInput, CkptfsError, NotFound
from ckptfs.history.open_workspace import OpenWorkspace
from ckptfs.model import OUTSIDE, USER, PathClass, Run
from ckptfs.recorder.triggers import is_temporary
from ckptfs.store import assignments, sessions
from ckptfs.store.row_ids import RowIds
from ckptfs.store.sessions import Session
from ckptfs.store.times import format_moment


class SessionEntry(Struct):
    id: str
    actor: str
    started: str
    last_active: str
    ended: str | None
    """None while it is open."""
    command: str
    """What `ckptfs run` ran, if that is how it began."""
    files: list[str]
    ignored_files: int
    """How many git-ignored files it changed besides."""


def list_sessions(
    workspace: OpenWorkspace, *, by: str | None, limit: int | None
) -> list[SessionEntry]:
    if workspace.place.mounted:
        writer.sync(workspace.place)
    with workspace.store.snapshot():
        entries = (
            entry
            for session in sessions.newest_first(workspace.store)
            if by is None or by.casefold() == session.actor.casefold()
            for entry in [_session_entry(workspace, session)]
            if session.explicit or entry.files or entry.ignored_files
        )
        return list(islice(entries, limit))


def start_session(
    workspace: OpenWorkspace, session: str | None, *, actor: str | None
) -> SessionEntry:
    name = identify_caller(workspace).actor if actor is None else _checked("An actor's name", actor)
    number = "" if session is None else _checked("A session's id", session)
    _divide_runs(workspace)
    return _session_entry(workspace, writer.perform(workspace.place, sessions.start, name, number))


def end_session(workspace: OpenWorkspace, session: str | None) -> SessionEntry:
    _divide_runs(workspace)
    number = (
        _own_session(workspace) if session is None else sessions.find(workspace.store, session).id
    )
    return _session_entry(workspace, writer.perform(workspace.place, sessions.end, number))


@contextmanager
def session_for(
    workspace: OpenWorkspace, argv: Sequence[str], actor: str | None
) -> Iterator[dict[str, str]]:
    """A session for one command; yields what to add to that command's environment."""
    added = {}
    if actor is not None:
        added[identity.ACTOR_VARIABLE] = actor = _checked("An actor's name", actor)
    elif not os.environ.get(identity.ACTOR_VARIABLE):
        config = workspace.config
        actor = identity.Agents(config.agent_programs, config.agent_markers).of_command(argv)
    words = [os.fsencode(word).decode(errors="replace") for word in argv]
    session = writer.perform(
        workspace.place,
        sessions.start,
        actor or identify_caller(workspace).actor,
        command=command_lines.describe_arguments(words),
        adopts=False,
    )
    try:
        yield added | {identity.SESSION_VARIABLE: session.id}
    finally:
        # The command's own exit code matters more, and it may have unmounted the workspace.
        with suppress(CkptfsError):
            writer.perform(workspace.place, sessions.end, session.id)


def _divide_runs(workspace: OpenWorkspace) -> None:
    """So that a script's changes before and after this moment can be in different sessions."""
    with writer.command(workspace.place, "ckptfs sessions"):
        pass


def identify_caller(workspace: OpenWorkspace) -> Identity:
    config = workspace.config
    return identify(os.getpid(), known=Agents(config.agent_programs, config.agent_markers))


def is_callers(workspace: OpenWorkspace, command: str) -> bool:
    """Whether a command was run in the caller's own conversation, as far as that can be told."""
    store, me = workspace.store, identify_caller(workspace)
    with store.snapshot():
        runs = RowIds(store).find(command).runs
        run = store.journal.run(runs[0]) if runs else None
        if run is None or run.actor in (USER, OUTSIDE) or me.actor not in (USER, run.actor):
            return False
        # An agent's server outlives the session that its environment names, so hooks come first.
        now = Run(time.time_ns(), me.actor, "", me.session, me.process)
        worker = assignments.starter(store.db, now, set())
        if worker and (thread := assignments.thread_of_run(store.db, run.id)):
            return thread == worker.thread
        session = sessions.get(store, run.session)
    if me.process and session and session.process:
        return me.process == session.process
    return me.session in ("", run.session)


def _own_session(workspace: OpenWorkspace) -> str:
    caller = identify_caller(workspace)
    started = [s for s in sessions.newest_first(workspace.store) if s.explicit and not s.ended_ns]
    if named := [s for s in started if s.id == os.environ.get("CKPTFS_SESSION")]:
        return named[0].id
    own = [s for s in started if s.adopts and s.actor == caller.actor]
    if candidates := own or [s for s in started if s.adopts and not s.process]:
        return max(candidates, key=lambda session: session.started_ns).id
    raise NotFound(
        "No session that `ckptfs sessions start` began is open.",
        "To end another, give its id; `ckptfs sessions` lists them.",
    )


def _session_entry(workspace: OpenWorkspace, session: Session) -> SessionEntry:
    ended_ns = session.ended_ns
    paused = (time.time_ns() - session.last_ns) / 1e9 > workspace.config.session_pause
    if paused and not session.explicit:
        ended_ns = ended_ns or session.last_ns
    normal = sessions.paths(workspace.store, session.id, PathClass.NORMAL)
    return SessionEntry(
        id=session.id,
        actor=session.actor,
        started=format_moment(session.started_ns),
        last_active=format_moment(session.last_ns),
        ended=format_moment(ended_ns) if ended_ns else None,
        command=session.command,
        files=[os.fsdecode(path) for path in normal if not is_temporary(path)],
        ignored_files=len(sessions.paths(workspace.store, session.id, PathClass.QUIET)),
    )


def _checked(what: str, text: str) -> str:
    if not text.strip() or clean_name(text) != text.strip():
        raise BadInput(
            f"{what} cannot be {text[: MAX_NAME_LENGTH + 1]!r}.",
            f"Give 1 to {MAX_NAME_LENGTH} printable characters.",
        )
    return text.strip()
