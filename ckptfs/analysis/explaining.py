"""Finding in the store what was changed, and what was said of it."""

import os
import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache

import msgspec
from xxhash import xxh3_128_digest

from ckptfs.analysis.statements import Statements, said_of, statements
from ckptfs.analysis.store_source import StoreSource
from ckptfs.edits.files import FileChange
from ckptfs.history.compare import Comparison
from ckptfs.history.patch import has_content
from ckptfs.history.selection import Selected
from ckptfs.model import LOCAL, Checkpoint, Entry, PathClass, Point
from ckptfs.semantic.analysis import Analysis
from ckptfs.semantic.explain.edits import Edit, Side, pair_renames
from ckptfs.semantic.explain.explainer import explain
from ckptfs.semantic.explain.results import Explanation
from ckptfs.semantic.explain.summary import summarise
from ckptfs.semantic.explain.symbols import compare
from ckptfs.semantic.languages import language_of
from ckptfs.semantic.source import MemorySource
from ckptfs.store import refs
from ckptfs.store.refs import ref_of_point
from ckptfs.store.store import Store

MAX_RECENT = 16


class Explainer:
    def __init__(
        self,
        store: Store,
        analysis: Analysis,
        source: Callable[[Point], StoreSource],
        layers: Mapping[str, Sequence[str]],
        recent: dict[bytes, bytes],
    ) -> None:
        self._store = store
        self._analysis = analysis
        self._source = cache(source)
        self._layers = layers
        self._recent = recent

    def one(self, resolved: refs.Resolved) -> Explanation:
        store, checkpoint = self._store, resolved.checkpoint
        with store.snapshot():
            if checkpoint and checkpoint.line != LOCAL and (sent := self._sent(checkpoint)):
                return sent
            old, new = refs.before(store, resolved), resolved.point
            said = statements(store, old, new, own=checkpoint)
            found = self._explain(old, new, list(self.edits(old, new)), said)
            if checkpoint:
                found.end = refs.ref_of(store, checkpoint)
            if old == new and found.start != found.end:
                found.notes.append(f"Its changes are in an earlier checkpoint: {found.start}.")
            return found

    def _sent(self, checkpoint: Checkpoint) -> Explanation | None:
        """A bundle brings an explanation along when it lacks the checkpoint before."""
        content = self._store.checkpoints.attachments(checkpoint).get("explanation")
        if content is None:
            return None
        try:
            found = msgspec.msgpack.decode(self._store.content.read(content), type=Explanation)
        except (msgspec.DecodeError, UnicodeDecodeError):
            return None
        found.start, found.end = "", refs.ref_of(self._store, checkpoint)
        return found

    def between(self, old: Point, new: Point) -> Explanation:
        with self._store.snapshot():
            said = statements(self._store, old, new)
            return self._explain(old, new, list(self.edits(old, new)), said)

    def selected(self, selected: Selected, compared: Comparison) -> Explanation:
        """Only the selection's own edits, even where others worked at the same time."""
        old, new = compared.old.point, compared.new.point
        with self._store.snapshot():
            edits = [edit for change in compared.changes for edit in self._of(change, compared)]
            found = self._explain(old, new, edits, said_of(selected, old, new))
        found.session = selected.session.id if selected.session else found.session
        found.scope = "" if selected.is_by_anyone else selected.scope
        return found

    def _of(self, change: FileChange, compared: Comparison) -> Iterator[Edit]:
        """As with `edits`, a renamed file counts as deleted and added."""
        old, new = (e if e and e.is_file else None for e in (change.old, change.new))
        if change.path_class is not PathClass.NORMAL or not has_content(change):
            return
        sides = [(change.old_path, old, None), (change.path, None, new)]
        for path, was, now in sides if change.old_path else [(change.path, old, new)]:
            if path and (was and was.content) != (now and now.content):
                before = self.side(compared.old.point, path, was)
                if was and was.content and not self._store.content.has(was.content):
                    source = MemorySource({before.path: compared.contents.read(was)})
                    content = source.files()[before.path]
                    before = Side(source, before.path, content, self._analysis.structure)
                yield Edit(before, self.side(compared.new.point, path, now))

    def summary(self, old: Point, new: Point, max_files: int) -> str:
        edits = [edit for edit in self.edits(old, new) if language_of(edit.path)]
        if len(edits) > max_files:
            return ""
        # The log has its own words for a file that went or has a new name.
        edits = pair_renames(edits)
        if any(edit.change in ("added", "modified") for edit in edits):
            return summarise(compare(edits))
        return ""

    def edits(self, old: Point, new: Point) -> Iterator[Edit]:
        """The normal files that differ; a renamed one still counts as deleted and added."""
        before, after = self._source(old), self._source(new)
        for path, was, now in before.tree.differences(after.tree):
            if was and now and was.content == now.content:
                continue
            if (was and was.not_kept) or (now and now.not_kept):
                continue
            # One side's rules decide, or a newly ignored file would seem deleted.
            source, entry = (after, now) if now and now.is_file else (before, was)
            if source.content_of(path, entry):
                yield Edit(self.side(old, path, was), self.side(new, path, now))

    def side(self, point: Point, path: bytes, entry: Entry | None) -> Side:
        content = entry.content if entry and entry.is_file else None
        return Side(self._source(point), os.fsdecode(path), content, self._analysis.structure)

    def _explain(self, old: Point, new: Point, edits: list[Edit], said: Statements) -> Explanation:
        before, after = self._source(old), self._source(new)
        files = [(edit.path, edit.old.content, edit.new.content) for edit in edits]
        indexed = [self._analysis.is_ready_for(source) for source in (before, after)]
        inputs = before.state, after.state, files, said, self._layers, indexed
        key = xxh3_128_digest(ascii(inputs).encode())
        if key not in self._recent:
            explained = explain(
                self._analysis,
                before,
                after,
                messages=said.messages,
                conversation=said.conversation,
                layers=self._layers,
                edits=pair_renames(edits),
            )
            # Pickled, so that each caller gets a copy that it may change.
            self._recent[key] = pickle.dumps(explained)
            if len(self._recent) > MAX_RECENT:
                del self._recent[next(iter(self._recent))]
        found: Explanation = pickle.loads(self._recent[key])
        found.start, found.end = self._ref(old), self._ref(new)
        return found

    def _ref(self, point: Point) -> str:
        checkpoint = self._store.checkpoints.first_holding(point.change, point.line)
        if checkpoint and checkpoint.point == point:
            return refs.ref_of(self._store, checkpoint)
        return ref_of_point(self._store, point)
