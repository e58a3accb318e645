"""`sessions`."""

from ckptfs.history import sessions
from ckptfs.history.sessions import SessionEntry
from ckptfs.workspace.base import Base


class SessionsMixin(Base):
    def sessions(self, *, by: str | None = None, limit: int | None = None) -> list[SessionEntry]:
        """List the sessions, most recently active first, but not those that only touched `.git`."""
        return sessions.list_sessions(self._open, by=by, limit=limit)

    def start_session(
        self, session: str | None = None, *, actor: str | None = None
    ) -> SessionEntry:
        """Start a session, which takes the actor's changes that name no other session.

        The actor is by default the caller's own, and the id a new one.
        """
        return sessions.start_session(self._open, session, actor=actor)

    def end_session(self, session: str | None = None) -> SessionEntry:
        """End a session: by default the one that the environment names, or else the newest."""
        return sessions.end_session(self._open, session)

    def actors(self) -> list[str]:
        """List every actor that has a change on record."""
        return sorted(self._open.store.journal.actors())

    def is_callers(self, command: str) -> bool:
        """Say whether the command with this id was run in this process's own session."""
        return sessions.is_callers(self._open, command)

    def caller(self) -> str:
        """Return the actor to whom this process's changes are put down."""
        return sessions.identify_caller(self._open).actor
