"""What is news to one listener. After many changes this runs as a process of its own."""

import json
import os
import shlex
import sys
import time
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ckptfs.attribution.command_lines import host_kind
from ckptfs.edits.losses import Kind, Loss, Losses, Owner, joined
from ckptfs.edits.summary import Part
from ckptfs.history.command_log import CommandLog
from ckptfs.model import FIRST_COPY, Change, ChangeKind, PathClass, Run
from ckptfs.store import assignments, guards
from ckptfs.store.store import Store
from ckptfs.store.subjects import subject_of
from ckptfs.store.turns import Turns
from ckptfs.telling import notices
from ckptfs.telling.command_words import CommandWords

_WITHOUT_A_TURN_NS = 600 * 10**9
"""An agent that tells of no prompts first hears of what it did in this much time."""
_MOST_LOOKED_INTO = 500


class Question(Struct, kw_only=True):
    kind: Literal["tool done", "turn", "prompt"]
    root: str
    folder: str
    """This is the full path of the folder that the agent stands in."""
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


class Told(Struct):
    """How far a listener has been told."""

    until: int
    runs: dict[int, int]
    """For each command that had news, this has the change up to which some worker was told."""


def answer(store: Store, question: Question, told: Told) -> tuple[str, Told]:
    """Return the notice, with how far it goes and the commands that it tells of."""
    news, runs = _News(store, question, told.until), dict(told.runs)
    if question.kind == "turn":
        text = news.for_the_person()
    elif question.kind == "prompt":
        text = news.for_the_loser()
    else:
        text = news.for_the_doer(runs)
    return text, Told(news.head, dict(runs.items() - told.runs.items()))


def start_of(store: Store, question: Question) -> int:
    """The change after which a listener's first question is answered."""
    worker = _worker(store, question)
    if turn := worker and Turns(store).get(worker.turn):
        return turn.after
    if question.kind == "prompt":
        return store.journal.head.change
    return store.journal.last_change_at(time.time_ns() - _WITHOUT_A_TURN_NS)


def _worker(store: Store, question: Question) -> assignments.Assignment | None:
    asker = store.db, question.actor, question.thread
    return assignments.latest(*asker, question.task) or assignments.latest(*asker)


class _News:
    """What has happened since a listener last asked."""

    def __init__(self, store: Store, question: Question, after: int) -> None:
        self._store, self._question = store, question
        self._log = CommandLog(store, question.root)
        self._destruction = self._log.destruction
        self.head = store.journal.head.change
        worker = _worker(store, question)
        self._me = Owner(question.actor, worker.session if worker else question.session)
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

    def _as_seen(self, path: bytes) -> bytes:
        """Name a file as the listener can type it: from its folder, or else by its full path."""
        full = os.path.join(os.fsencode(self._question.root), path)
        return full.removeprefix(os.fsencode(self._question.folder) + b"/")

    def _placed(self, losses: Losses) -> Losses:
        listed = [replace(loss, path=self._as_seen(loss.path)) for loss in losses.listed]
        return Losses(listed, losses.unlisted)

    def _ids(self, losses: Losses) -> list[str]:
        return list(map(self._log.ids.of_command, sorted({loss.run for loss in losses.listed})))

    def for_the_person(self) -> str:
        parts = map(self._part, filter(self._is_mine, self._runs))
        losses = self._destruction.lasting(parts, self.head, lambda it: it.change > self._after)
        return notices.to_the_person(self._placed(losses), self._ids(losses))

    def for_the_loser(self) -> str:
        others = [run for run in self._runs if not self._is_mine(run)]
        losses = self._destruction.lasting(
            map(self._part, others),
            self.head,
            lambda loss: loss.change > self._after and self._me in loss.owners,
        )
        doers = {run.id: (run.actor, self._log.ids.of_command(run.id)) for run in others}
        return notices.to_the_loser(self._placed(losses), doers)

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
        attempts = [each._replace(path=self._as_seen(each.path)) for _, each in refused]
        program = shlex.join(self._question.program)
        return notices.to_the_doer(self._placed(losses), self._ids(losses), attempts, program)

    def _is_workers(self, run: Run) -> bool:
        """Some subagents can be told from their agent only by the command that they ran."""
        command, task = self._question.command, self._question.task
        is_this_call = bool(command) and subject_of(run.command) == subject_of(command)
        return is_this_call or assignments.task_of_run(self._store.db, run.id) == task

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


if __name__ == "__main__":
    with Store(sys.argv[1]) as opened, opened.snapshot():
        given = msgspec.convert(json.load(sys.stdin), tuple[Question, Told], str_keys=True)
        json.dump(msgspec.to_builtins(answer(opened, *given)), sys.stdout)
