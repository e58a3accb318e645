"""Answering `context` from a store, and remembering the answers until the store changes."""

import os
from itertools import islice

from ckptfs.analysis import process
from ckptfs.analysis.analyser import Analyser
from ckptfs.analysis.store_source import StoreSource
from ckptfs.errors import BadInput
from ckptfs.model import LOCAL, Trigger, is_under
from ckptfs.semantic.context.history import History
from ckptfs.semantic.context.results import Context, Episode
from ckptfs.semantic.context.search import search
from ckptfs.store.store import Store
from ckptfs.store.times import format_moment
from ckptfs.store.turns import Turns

MAX_QUERY = 100_000
_CHECKPOINTS = 500
_CHANGES_EACH = 200
_ANSWERS = 64
_FILES_WORTH_WAITING_FOR = 2000
_WORDS_ALONE = (
    "Ranked by words alone, without symbols or imports: the index is still being built in the"
    " background."
)


def _is_slow_to_index(source: StoreSource) -> bool:
    return source.is_large or len(source.files()) > _FILES_WORTH_WAITING_FOR


class ContextSession:
    def __init__(self) -> None:
        self._revision: tuple[Store, int, bytes] | None = None
        self._history = History([])
        self._answers: dict[tuple[str, int, int], Context] = {}
        self._paths: dict[tuple[int, int, int], list[str]] = {}

    @staticmethod
    def check(query: str, budget: int, limit: int) -> None:
        if not query.strip():
            raise BadInput("The question is empty.", 'Try `ckptfs context "how login works"`.')
        if len(query) > MAX_QUERY:
            raise BadInput(f"The question is longer than {MAX_QUERY:,} characters.", "Shorten it.")
        if budget < 1 or limit < 1:
            raise BadInput("The budget and the number of files must be at least 1.")

    def answer(
        self, store: Store, analyser: Analyser, query: str, budget: int, limit: int
    ) -> Context:
        analysis, top = analyser.analysis, analyser.top
        if (revision := (store, store.revision(), top)) != self._revision:
            self._answers.clear()
            with store.snapshot():
                self._history = History(self._episodes(store, top))
            self._revision = revision
        key = query, budget, limit
        if key not in self._answers:
            if len(self._answers) >= _ANSWERS:
                del self._answers[next(iter(self._answers))]
            with store.snapshot():
                source = analyser.source()
                alone = not analysis.want_text_index() and _is_slow_to_index(source)
                found = search(analysis, source, *key, self._history, words_alone=alone)
            if alone:
                process.start(store.directory, top)
                found.notes.append(_WORDS_ALONE)
                return found
            self._answers[key] = found
        return self._answers[key]

    def _episodes(self, store: Store, top: bytes) -> list[Episode]:
        """The changes since the latest checkpoint, then each recent checkpoint's, newest first."""
        known, self._paths = self._paths, {}
        epoch = store.epoch

        def paths(start: int, end: int) -> list[str]:
            key = epoch, start, end
            if key not in known:
                known[key] = list(
                    map(os.fsdecode, store.journal.changed_files(start, end, _CHANGES_EACH))
                )
            every = self._paths.setdefault(key, known[key])
            return [path for path in every if is_under(os.fsencode(path), top)]

        episodes = []
        spans = list(islice(store.checkpoints.spans(LOCAL), _CHECKPOINTS))
        turns = Turns(store)
        for checkpoint, start in reversed(spans):
            ref, time = str(checkpoint.id), format_moment(checkpoint.time_ns)
            changed = paths(start, checkpoint.change)
            asked = turns.behind(start, checkpoint.change) if changed else []
            prompt, message = asked[-1].prompt if asked else "", checkpoint.summary
            if checkpoint.trigger == Trigger.TURN:
                prompt, message = checkpoint.summary, ""
            elif checkpoint.trigger == Trigger.PROMPT:
                prompt = message = ""  # Its own changes were made before the prompt was given.
            message = checkpoint.message or checkpoint.name or message
            if changed or checkpoint.message:
                episodes.append(Episode(ref, time, checkpoint.actors, changed, message, prompt))
            folder = os.fsencode(checkpoint.details.get("folder", ""))
            if checkpoint.trigger == Trigger.PROMPT and is_under(folder, top):
                episodes.append(Episode(ref, time, [], [], prompt=checkpoint.summary))
        head, saved = store.journal.head.change, spans[0][0].change if spans else 0
        if (unsaved := paths(saved, head)) and (last := store.journal.change(head)):
            actors = dict.fromkeys(run.actor for run in store.journal.runs(saved, head))
            episodes.append(Episode(f"v{head}", format_moment(last.time_ns), list(actors), unsaved))
        return episodes[::-1]
