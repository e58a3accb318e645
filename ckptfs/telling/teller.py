"""Answering a hook's question of what there is to tell, so that each thing is told once.

This runs in the recorder, beside its main thread and with its own view of the store, since a hook
has no time to import it. What has been told is remembered only while the recorder lives; a new
one starts from the beginning of the turn.
"""

import json
import subprocess
import threading
import time
from collections import defaultdict
from typing import Any

import msgspec

from ckptfs import config
from ckptfs.protocol import process
from ckptfs.store.store import Store
from ckptfs.telling import news
from ckptfs.telling.news import Question, Told

_MANY_CHANGES = 2000
"""More are judged by another process, so that the recorder neither slows down nor grows."""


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
        self._told_runs: dict[int, int] = {}

    def __call__(self, asked: dict[str, Any]) -> str:
        """An answer that comes too late for its hook is kept for the listener's next one."""
        question = msgspec.convert(asked, Question)
        is_person = question.kind == "turn"
        if not (is_person or config.WatchedConfig(self._directory).current.tell_agents):
            return ""
        listener = self._listeners[question.actor, question.thread, question.task, is_person]
        with listener.lock:
            listener.unheard += filter(None, [self._news(listener, question)])
            if time.monotonic() > question.deadline:
                return ""
            heard, listener.unheard = listener.unheard, []
            return "\n".join(heard)

    def _news(self, listener: _Listener, question: Question) -> str:
        with Store(self._directory) as store, store.snapshot():
            store.plain_root = self._plain_root
            head, until = store.journal.head.change, listener.told_until.get(question.kind)
            if head == until:
                return ""
            told = Told(until or news.start_of(store, question), dict(self._told_runs))
            # A fault must not come back at every later hook, so this is noted first.
            listener.told_until[question.kind] = head
            if head - told.until <= _MANY_CHANGES:
                text, told = news.answer(store, question, told)
            else:
                text, told = self._in_a_process(question, told)
        listener.told_until[question.kind] = told.until
        self._told_runs |= told.runs
        return text

    def _in_a_process(self, question: Question, told: Told) -> tuple[str, Told]:
        given = json.dumps(msgspec.to_builtins((question, told))).encode()
        command = process.python(news.__name__, self._directory)
        done = subprocess.run(command, input=given, stdout=subprocess.PIPE, cwd="/", check=True)
        return msgspec.convert(json.loads(done.stdout), tuple[str, Told], str_keys=True)
