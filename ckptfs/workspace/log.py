"""`log`, and what a view that stays open needs beside it."""

from collections.abc import Sequence
from typing import Unpack

from ckptfs.analysis import on_demand
from ckptfs.history import log, timeline
from ckptfs.history.results import LogEntry
from ckptfs.history.rows import Row, TurnRow
from ckptfs.history.selection import Selection, Whose, as_paths
from ckptfs.history.timeline import Timeline
from ckptfs.model import LOCAL
from ckptfs.workspace.checkout import CheckoutMixin


class LogMixin(CheckoutMixin):
    def log(
        self,
        path: str | Sequence[str] | None = None,
        *,
        ref: str | int | None = None,
        since: str | None = None,
        until: str | None = None,
        tag: str | None = None,
        grep: str | None = None,
        line: str | None = None,
        limit: int | None = None,
        before: int | None = None,
        symbols: int = 100,
        **whose: Unpack[Whose],
    ) -> list[LogEntry]:
        """List checkpoints, newest first. For the next page, give the last id as `before`.

        `since` and `until` take a time or a REF. `line` names an imported line of history.
        The first `symbols` entries name the symbols that changed, and the rest only files.
        """
        return log.log(
            self._open,
            Selection(ref, paths=as_paths(path or ()), **whose),
            since=since,
            until=until,
            tag=tag,
            grep=grep,
            line=line,
            limit=limit,
            before=before,
            symbols=symbols,
            summary=on_demand.symbol_summaries(self._open),
        )

    def timeline(
        self,
        paths: Sequence[str] = (),
        *,
        ref: str | int | None = None,
        since: str | None = None,
        until: str | None = None,
        grep: str | None = None,
        limit: int = 50,
        before: str | None = None,
        symbols: bool = False,
        destructive: bool = False,
        wait: bool = True,
        **whose: Unpack[Whose],
    ) -> Timeline:
        """Return a page of the log for people, newest first: a row for each turn, command or save.

        Filters choose rows, and never trim one. For the next page, give `next` as `before`.
        A view that only watches passes `wait=False`, since waiting ends the open versions.
        """
        return timeline.timeline(
            self._open,
            Selection(ref, paths=as_paths(paths), **whose),
            since=since,
            until=until,
            grep=grep,
            limit=limit,
            before=before,
            wait=wait,
            symbols=on_demand.symbol_summaries(self._open) if symbols else None,
            destructive=destructive,
        )

    def turns(
        self,
        paths: Sequence[str] = (),
        *,
        ref: str | int | None = None,
        since: str | None = None,
        until: str | None = None,
        grep: str | None = None,
        limit: int | None = None,
        **whose: Unpack[Whose],
    ) -> list[TurnRow]:
        """List only the rows of turns, with the newest prompt first."""
        asked = Selection(ref, paths=as_paths(paths), **whose)
        return timeline.turns(self._open, asked, since=since, until=until, grep=grep, limit=limit)

    def last_step(self, paths: Sequence[str] = (), *, wait: bool = True) -> Row | None:
        """Return the row that `undo` with no selection would reverse, if there is one."""
        return timeline.last_step(self._open, as_paths(paths), wait)

    def last_undo(self) -> Row | None:
        """Return the row that `redo` would take back, if there is one."""
        return timeline.last_undo(self._open)

    @property
    def stale(self) -> str | None:
        """Why the last answer that waited for the recorder may lack the newest changes, if so.

        That call also issued a `StaleWarning`.
        """
        return self._open.stale

    def revision(self) -> int:
        """Return a number that differs between two calls if the history changed in between."""
        return self._open.store.revision()

    def imported_lines(self) -> list[str]:
        """List the names that `log` takes as `line`."""
        return [line.name for line in self._open.store.lines() if line.id != LOCAL]
