"""Answering a hook's question of what there is to tell, so that each thing is told once.

This runs in the recorder, beside its main thread and with its own view of the store, since a hook
has no time to import it. What has been told is remembered only while the recorder lives; a new
one starts from the beginning of the turn.
"""

import os
import shlex
import threading
import time
from collections import defaultdict
from typing import Any, Literal

import msgspec
from msgspec import Struct

from ckptfs import config
from ckptfs.attribution.command_lines import host_kind
from ckptfs.edits.losses import Kind, Loss, Losses, Owner, joined
from ckptfs.edits.summary import Part
from ckptfs.history.command_log import CommandLog
from ckptfs.model import FIRST_COPY, Change, ChangeKind, PathClass, Run
from ckptfs.store import assignments, guards
from ckptfs.store.store import Store
from ckptfs.store.subjects import subject_of
from ckptfs.telling import notices
from ckptfs.telling.command_words import CommandWords

_WITHOUT_A_TURN_NS = 600 * 10**9
"""An agent that tells of no prompts first hears of what it did in this much time."""
_MOST_LOOKED_INTO = 500


class Question(Struct, kw_only=True):
    kind: Literal["tool done", "turn", "prompt"]
    root: str
    actor: str
    session: str
    thread: str
    task: str
    command: str
    """This is the shell command of the tool that has run."""
    arguments: str
    """These are the arguments of any other tool."""
    program: list[str]
    """This is how the agent runs ckptfs on this workspace."""
    deadline: float
    """The hook stops waiting just after this monotonic time."""


class _Listener:
    """One agent or subagent, or the person behind an agent."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.told_until: dict[str, int] = {}
        self.unheard: list[str] = []


class Teller:
    def __init__(self, writer: Store) -> None:
        self._directory, self._plain_root = writer.directory, writer.plain_root
        self._listeners: dict[tuple[str, str, str, bool], _Listener] = defaultdict(_Listener)
        self._told: dict[int, int] = {}
        """For each command that had news, the change up to which some worker was told of it."""

    def __call__(self, asked: dict[str, Any]) -> str:
        """An answer that comes too late for its hook is kept for the listener's next one."""
        question = msgspec.convert(asked, Question)
        is_person = question.kind == "turn"
        if not (is_person or config.WatchedConfig(self._directory).current.tell_agents):
            return ""
        listener = self._listeners[question.actor, question.thread, question.task, is_person]
        with listener.lock, Store(self._directory) as store, store.snapshot():
            store.plain_root = self._plain_root
            news = _News(store, question, listener.told_until.get(question.kind))
            # A fault must not come back at every later hook, so this is noted first.
            listener.told_until[question.kind] = news.head
            if is_person:
                text = news.for_the_person()
            elif question.kind == "prompt":
                text = news.for_the_loser()
            else:
                text = news.for_the_doer(self._told)
            listener.unheard += filter(None, [text])
            if time.monotonic() > question.deadline:
                return ""
            heard, listener.unheard = listener.unheard, []
            return "\n".join(heard)


class _News:
    """What has happened since a listener last asked."""

    def __init__(self, store: Store, question: Question, after: int | None) -> None:
        self._store, self._question = store, question
        self._log = CommandLog(store, question.root)
        self._destruction = self._log.destruction
        self.head = store.journal.head.change
        actor, thread = question.actor, question.thread
        worker = assignments.latest(store.db, actor, thread, question.task)
        worker = worker or assignments.latest(store.db, actor, thread)
        self._me = Owner(actor, worker.session if worker else question.session)
        if after is None:
            turn = self._log.turns.get(worker.turn) if worker else None
            recently = store.journal.last_change_at(time.time_ns() - _WITHOUT_A_TURN_NS)
            after = turn.after if turn else self.head if question.kind == "prompt" else recently
        self._after = max(after, FIRST_COPY, store.journal.thinned_until())
        rows = store.journal.changes(self._after)
        active = {row.run for row in rows if not self._is_more_of_the_same(row)}
        self._runs = [run for run in store.journal.runs(self._after) if run.id in active]

    def _is_more_of_the_same(self, row: Change) -> bool:
        """A server that keeps writing its log or database must not be judged anew at every hook."""
        if row.kind is not ChangeKind.MODIFIED or row.path_class is not PathClass.QUIET:
            return False
        writer = self._store.journal.writer_of(row.node, self._after)
        return writer is not None and writer.id == row.run

    def _is_mine(self, run: Run) -> bool:
        return Owner(run.actor, run.session) == self._me

    def _part(self, run: Run) -> Part:
        return Part(run.id, *self._store.journal.ends_of_run(run.id, FIRST_COPY))

    def _ids(self, losses: Losses) -> list[str]:
        return list(map(self._log.ids.of_command, sorted({loss.run for loss in losses.listed})))

    def for_the_person(self) -> str:
        parts = map(self._part, filter(self._is_mine, self._runs))
        losses = self._destruction.lasting(parts, self.head, lambda it: it.change > self._after)
        return notices.to_the_person(losses, self._ids(losses))

    def for_the_loser(self) -> str:
        others = [run for run in self._runs if not self._is_mine(run)]
        losses = self._destruction.lasting(
            map(self._part, others),
            self.head,
            lambda loss: loss.change > self._after and self._me in loss.owners,
        )
        doers = {run.id: (run.actor, self._log.ids.of_command(run.id)) for run in others}
        return notices.to_the_loser(losses, doers)

    def for_the_doer(self, told: dict[int, int]) -> str:
        starts = {
            run: max(self._after, told.get(run.id, 0))
            for run in self._runs
            if self._is_mine(run) and self._is_workers(run)
        }
        losses = joined([self._unannounced(run, start) for run, start in starts.items()])
        by_id = {run.id: start for run, start in starts.items()}
        refused = [
            (run, attempt)
            for change, run, attempt in guards.attempts_since(self._store, self._after)
            if change > by_id.get(run, self.head)
        ]
        for run in {loss.run for loss in losses.listed} | {run for run, _ in refused}:
            told[run] = self.head
        attempts = [attempt for _, attempt in refused]
        return notices.to_the_doer(
            losses, self._ids(losses), attempts, shlex.join(self._question.program)
        )

    def _is_workers(self, run: Run) -> bool:
        """Some subagents can be told from their agent only by the command that they ran."""
        question = self._question
        is_this_call = bool(question.command) and subject_of(run.command) == subject_of(
            question.command
        )
        return is_this_call or assignments.task_of_run(self._store.db, run.id) == question.task

    def _unannounced(self, run: Run, after: int) -> Losses:
        """An agent's own program writes only what a tool was given, which spells all of it out."""
        if host_kind(run.command) in ("agent", "editor"):
            return Losses()
        part, question = self._part(run), self._question
        losses = self._destruction.of(part)
        every = self._destruction.unabridged(part) if losses.unlisted else losses.listed
        if not every:
            return Losses()
        words = CommandWords(f"{question.command}\n{run.command}", question.root)
        has_tracked = any(not loss.is_ignored for loss in every)
        hidden, covered = [], []
        for loss in every:
            is_given = os.fsdecode(os.path.basename(loss.path)) in question.arguments
            if loss.change <= after or is_given or words.names(loss):
                continue
            if loss.kind is Kind.DISCARDED or not words.covers(loss):
                hidden.append(loss)
            elif has_tracked:
                covered.append(loss)
        described = (self._destruction.described(part, it) for it in covered[:_MOST_LOOKED_INTO])
        hidden += filter(self._is_surprise, described)
        left = [loss for loss in hidden if not self._destruction.is_back(loss, self.head)]
        return self._destruction.abridged(part, left)

    def _is_surprise(self, loss: Loss) -> bool:
        """Whoever removes a folder of tracked files may not know of work in it that git lacks."""
        is_in_no_commit = loss.is_ignored or bool(loss.lines or loss.deed)
        return is_in_no_commit and loss.owners != [self._me]
