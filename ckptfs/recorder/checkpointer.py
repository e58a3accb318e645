"""Feeds the recorder's changes to the rules, and writes checkpoints and sessions."""

import re
from collections import Counter, deque
from functools import lru_cache

from ckptfs.config import MIB, Config
from ckptfs.errors import CkptfsError
from ckptfs.model import (
    FIRST_COPY,
    Change,
    ChangeKind,
    Checkpoint,
    Entry,
    NotKept,
    PathClass,
    Point,
    Run,
    Trigger,
)
from ckptfs.recorder import triggers
from ckptfs.recorder.triggers import MINUTE, SECOND, Cut, PathChange, Pending, Span
from ckptfs.store import sessions
from ckptfs.store.store import Store

# A git directory can have any name, and its logs, refs, worktrees and submodules have HEADs too.
_OWN_HEAD = re.compile(
    rb"(?:.*/)?\.git/HEAD|(?!(?:.*/)?(?:logs|refs|worktrees|modules)/)(?:.*/)?HEAD", re.DOTALL
)
_MAX_EVENTS = 10_000
"""At most this many deletions are held, and as many other changes. No rule needs more."""
_MAX_RUNS = 10_000
_MAX_MID_WRITE_RANGES = 500
_MAX_TEXT_BYTES = 2 * MIB
_MAX_REPLAYED = 2_000


class Checkpointer:
    """Used inside the recorder's transaction. Its only clock is the times that it is given."""

    def __init__(self, store: Store, config: Config) -> None:
        self.config = config
        self.mid_write_ranges: list[tuple[int, int]] = []
        """Ranges of changes after which the journal is not the whole tree of any instant."""
        self._store = store
        self._events: list[PathChange] = []
        self._counts = [0, 0]
        self._spans: dict[int, Span] = {}
        self._working: set[int] = set()
        self._changed_ns = self._written_ns = self._looked_ns = 0
        self._recent: deque[int] = deque()
        self._marked: deque[int] = deque(maxlen=100)
        self._session_times: dict[str, int] = {}
        self._count_lines = lru_cache(maxsize=256)(self._lines_changed)
        self._replay()

    def _replay(self) -> None:
        journal = self._store.journal
        latest = self._store.checkpoints.latest()
        after = max(latest.change if latest else FIRST_COPY, journal.head.change - _MAX_REPLAYED)
        runs = {run.id: run for run in journal.runs(after)}
        for change in list(journal.changes(after)):
            if run := runs.get(change.run):
                old = self._store.tree(Point(journal.line, change.id - 1)).get(change.path)
                new = self._store.tree(Point(journal.line, change.id)).get(change.path)
                self.observe(change, run, old, new)
        if latest and latest.trigger == Trigger.RISKY:
            self._marked.extend(list(runs)[:1])

    def admit(self, run: Run, time_ns: int, first_path: bytes = b"") -> Run:
        """The run with its session and turn settled."""
        self._touch_sessions()
        pause_ns = int(self.config.session_pause * SECOND)
        run = sessions.admit(self._store, run, time_ns, pause_ns, first_path)
        self._session_times[run.session] = time_ns
        return run

    def observe(self, change: Change, run: Run, old: Entry | None, new: Entry | None) -> None:
        number, time_ns, _, kind, _, path, old_path, path_class, _ = change
        self._session_times[run.session] = time_ns
        if span := self._spans.get(run.id):
            self._spans[run.id] = Span(run, span.first, number, span.first_ns, time_ns)
        else:
            self._spans[run.id] = Span(run, number, number, time_ns, time_ns)
        if kind not in (ChangeKind.TOUCHED, ChangeKind.FIRST_COPY):
            if old_path is not None:
                self._note(PathChange(number, time_ns, run.id, old_path, path_class, new, None))
            before = None if kind is ChangeKind.RENAMED else old
            self._note(PathChange(number, time_ns, run.id, path, path_class, before, new))
        elif new and new.is_dir and new.not_kept == NotKept.SKIPPED:
            # A virtual environment has a few files before the one that gives it away.
            inside = path + b"/"
            self._events = [e for e in self._events if not (e.path + b"/").startswith(inside)]
        if run.id in self._working:
            self._changed_ns = time_ns

    def _note(self, event: PathChange) -> None:
        path_class, is_deletion = event.path_class, event.after is None
        if path_class is PathClass.SKIPPED or triggers.is_temporary(event.path):
            return
        if path_class is PathClass.REPOSITORY and not _stands_for_repository(event):
            return
        if path_class is PathClass.NORMAL or is_deletion:
            self._working.add(event.run)
            self._changed_ns = event.time_ns
        elif event.run not in self._working:
            return  # A log or database that is written all day must not keep us from being quiet.
        # Git-ignored files cannot crowd out normal ones.
        room = _MAX_EVENTS if path_class is PathClass.QUIET else 2 * _MAX_EVENTS
        if self._counts[is_deletion] < room:
            self._counts[is_deletion] += 1
            self._events.append(event)

    def note_mid_write(self, change: int) -> None:
        """Every change counts as made in the middle of a write, until `at_rest` says otherwise."""
        ranges = self.mid_write_ranges
        joins = ranges and (ranges[-1][1] == change - 1 or len(ranges) >= _MAX_MID_WRITE_RANGES)
        ranges.append((ranges.pop()[0] if joins else change, change))

    def at_rest(self, change: int) -> None:
        """No version is open, and the newest change ends all that one operation did."""
        ranges = self.mid_write_ranges
        if ranges and ranges[-1][1] == change:
            first, _ = ranges.pop()
            if first < change:
                ranges.append((first, change - 1))

    def _whole_by(self, change: int) -> int:
        """The newest change, up to this one, after which the journal is one real instant."""
        return next(
            (first - 1 for first, last in self.mid_write_ranges if first <= change <= last), change
        )

    def set_clock(self, now_ns: int) -> None:
        """Whatever seems to lie in the future happened before the clock was put back."""
        if max(self._changed_ns, self._written_ns, self._looked_ns) > now_ns:
            self._changed_ns = self._written_ns = self._looked_ns = now_ns
            self._events = [e._replace(time_ns=min(e.time_ns, now_ns)) for e in self._events]
            self._recent.clear()

    def activity(self, time_ns: int) -> None:
        """Something was written whose version has not ended yet."""
        self._written_ns = time_ns

    def _quiet_since(self) -> int:
        # A write names no path, and may be to a log that never rests, so its say is limited.
        patience = int(self.config.idle_time * SECOND)
        return max(self._changed_ns, min(self._written_ns, self._changed_ns + patience))

    def due_ns(self) -> int | None:
        if not self._events:
            return None
        config, since = self.config, self._quiet_since()
        first, interval = self._events[0].time_ns, max(1, int(config.interval_time * SECOND))
        moments = (
            since + int(config.quiet_time * SECOND),
            since + int(config.idle_time * SECOND),
            first + interval * max(1, (self._looked_ns - first) // interval + 1),
        )
        return min(moment for moment in moments if moment > self._looked_ns)

    def at_barrier(self, time_ns: int, saving: bool) -> list[Checkpoint]:
        """Add the checkpoints that are due. If `saving`, one at the head is about to follow."""
        self._touch_sessions()
        self.set_clock(time_ns)
        head = self._store.journal.head.change
        if not self._events and len(self._spans) > _MAX_RUNS:
            self._drop_until(head)
        due = self.due_ns()
        if not (self._events and (saving or (due is not None and due <= time_ns))):
            return []
        self._looked_ns = time_ns
        if self._store.checkpoints.latest() is None:
            return []
        pending = self._pending(time_ns)
        cuts = triggers.earlier_cuts(pending, self.config, self._whole_by)
        added = [self._add(cut) for cut in cuts]
        if saving or not self._events:
            return added
        quiet_ns = time_ns - self._quiet_since()
        pending = self._pending(time_ns)
        if trigger := triggers.head_trigger(
            pending, self.config, quiet_ns, time_ns, self._count_lines
        ):
            run = self._spans[self._events[-1].run].run
            added.append(self._add(Cut(head, time_ns, trigger, run)))
        elif quiet_ns >= self.config.idle_time * SECOND:
            self._drop_until(head)
        return added

    def checkpointed(self, checkpoint: Checkpoint) -> None:
        self.mid_write_ranges = [
            (first, last) for first, last in self.mid_write_ranges if last > checkpoint.change
        ]
        self._drop_until(checkpoint.change)

    def _pending(self, now_ns: int) -> Pending:
        while self._recent and self._recent[0] <= now_ns - MINUTE:
            self._recent.popleft()
        allowance = self.config.checkpoints_per_minute - len(self._recent)
        return Pending(self._events, list(self._spans.values()), allowance, self._marked)

    def _drop_until(self, change: int) -> None:
        self._events = [event for event in self._events if event.change > change]
        deletions = sum(event.after is None for event in self._events)
        self._counts = [len(self._events) - deletions, deletions]
        self._spans = {
            run: span._replace(first=max(span.first, change + 1))
            for run, span in self._spans.items()
            if span.last > change
        }
        self._working &= self._spans.keys()

    def _add(self, cut: Cut) -> Checkpoint:
        latest = self._store.checkpoints.latest()
        assert latest
        # The session may have been given its real id since the run was admitted.
        run = self._store.journal.run(cut.run.id) or cut.run
        holds_work = {
            self._spans[e.run].run.actor: 0 for e in self._events if e.change <= cut.change
        }
        checkpoint = Checkpoint(
            change=max(cut.change, latest.change),
            time_ns=min(max(cut.time_ns, latest.time_ns), self._looked_ns),
            trigger=cut.trigger,
            summary=cut.summary,
            session=run.session,
            actors=list(holds_work) or [run.actor],
        )
        self._store.checkpoints.add(checkpoint)
        self._recent.append(self._looked_ns)
        if cut.trigger == Trigger.RISKY:
            self._marked.append(run.id)
        self.checkpointed(checkpoint)
        return checkpoint

    def _touch_sessions(self) -> None:
        while self._session_times:
            sessions.touch(self._store, *self._session_times.popitem())

    def _lines_changed(self, before: Entry | None, after: Entry | None) -> int:
        """Lines added plus lines removed, wherever they stand. Binary and huge files have none."""
        lines: list[Counter[bytes]] = []
        for entry in (before, after):
            text = b""
            if entry and entry.is_file and entry.content:
                try:
                    text = (
                        self._store.content.read(entry.content)
                        if entry.size <= _MAX_TEXT_BYTES
                        else b"\0"
                    )
                except CkptfsError:
                    return 0  # Purged or thinned since.
            if b"\0" in text:
                return 0
            lines.append(Counter(text.splitlines()))
        lines[0].subtract(lines[1])
        return sum(map(abs, lines[0].values()))


def _stands_for_repository(event: PathChange) -> bool:
    """HEAD goes when a repository does, and at no other time."""
    return bool(_OWN_HEAD.fullmatch(event.path))
