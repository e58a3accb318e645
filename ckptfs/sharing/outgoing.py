"""Turning checkpoints into records, without what is private."""

import json
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, get_args

import msgspec
from msgspec.structs import replace
from xxhash import xxh3_64_hexdigest

from ckptfs.errors import Refused
from ckptfs.history.secrets import Secrets
from ckptfs.ignore.privacy import Privacy, Reason, is_index, is_rule_file
from ckptfs.model import (
    LOCAL,
    OUTSIDE,
    PROMPT_TRIGGERS,
    Checkpoint,
    Entry,
    NotKept,
    is_under,
    join,
)
from ckptfs.sharing.listing import Listing, parent_of
from ckptfs.sharing.records import (
    MAX_PATH_BYTES,
    MAX_WORD,
    Attachment,
    Author,
    Delta,
    Extra,
    Header,
    Item,
    Mark,
    contents_of,
)
from ckptfs.sharing.results import Sent
from ckptfs.sharing.texts import Texts
from ckptfs.store import conversations, refs
from ckptfs.store.store import Store
from ckptfs.store.tree import Tree
from ckptfs.store.turns import Turns

EXPLANATION = "explanation"
_MAX_EXPLANATION_BYTES = 4 * 1024**2

Explain = Callable[[Checkpoint, bool], bytes]
"""Encodes a checkpoint's explanation, which may quote prompts only if told so."""


class Scope(NamedTuple):
    """What the sender asks for."""

    includes: list[Extra]
    encrypted: bool = False
    unmasked: bool = False
    paths: Sequence[bytes] = ()

    @classmethod
    def of(cls, *, encrypted: bool, unmasked: bool, **asked: bool) -> "Scope":
        """`asked` says of each `Extra` whether it goes along."""
        asked["explanation"] = asked["explanation"] or asked["conversation"]
        return cls([extra for extra in get_args(Extra) if asked[extra]], encrypted, unmasked)

    def covers(self, path: bytes) -> bool:
        return not self.paths or any(is_under(path, p) or is_under(p, path) for p in self.paths)


def header_for(store: Store, root: str, line: int, scope: Scope) -> Header:
    source = next(each for each in store.lines() if each.id == line)
    origin, _, traits = source.uuid.partition("+")
    came_along = set(filter(None, traits.split(",")))
    includes = [extra for extra in sorted(scope.includes) if line == LOCAL or extra in came_along]
    # Only a hash, so that it stays short however often it is passed on.
    apart = [*sorted(came_along - set(get_args(Extra))), *sorted(map(os.fsdecode, scope.paths))]
    apart += ["/encrypted"] * scope.encrypted + ["/unmasked"] * scope.unmasked
    variant = xxh3_64_hexdigest(os.fsencode("\0".join(apart))) if apart else ""
    name = _word(os.path.basename(root)) if line == LOCAL else source.name
    return Header(origin=origin, name=name, includes=includes, variant=variant)


def _word(text: str) -> str:
    return text[:MAX_WORD].encode(errors="replace").decode()


class Outgoing:
    """Makes one step for each checkpoint, in order, starting from what `listing` holds."""

    def __init__(
        self,
        store: Store,
        root: str,
        header: Header,
        scope: Scope,
        explain: Explain,
        listing: Listing,
    ) -> None:
        self._store = store
        self._includes = header.includes
        self._scope = scope
        self._explain = explain
        self.listing = listing
        self.texts = Texts(store, None if scope.unmasked else Secrets(store, root))
        self._today = Privacy(store, root)
        self._encrypted: set[bytes] = set()
        self._last: Checkpoint | None = None
        self._matched: set[bytes] = set()
        """Paths that are sent or not depending on git's index. It changes too often to rescan."""

    def step(self, checkpoint: Checkpoint, *, after: int) -> Delta:
        """`after` is the id of the checkpoint that the receiver gets just before, or 0."""
        with self._store.snapshot():
            items = list(self._changed_items(self._store.tree(checkpoint.point)))
            previous = self._store.checkpoints.previous(checkpoint)
            start = self._last or previous
            authors = self._credit(items, checkpoint, start.change if start else 0)
            mark = self._mark(checkpoint, authors)
            if "conversation" in self._includes:
                self._add_conversation(mark, checkpoint, after)
        if EXPLANATION in self._includes and not (previous and previous.id == after):
            self._add_explanation(mark, checkpoint, previous)
        self.texts.mask(mark)
        self._last = checkpoint
        return Delta(mark, items)

    def _add_explanation(
        self, mark: Mark, checkpoint: Checkpoint, previous: Checkpoint | None
    ) -> None:
        """The receiver lacks the tree before this one, so it cannot work this out itself."""
        if previous or EXPLANATION in self._store.checkpoints.attachments(checkpoint):
            explanation = self._explain(checkpoint, "conversation" in self._includes)
            is_fit = len(explanation) <= _MAX_EXPLANATION_BYTES
            if is_fit and not self._tells_of_withheld(explanation, checkpoint):
                mark.explanation = explanation

    def _tells_of_withheld(self, explanation: bytes, checkpoint: Checkpoint) -> bool:
        """An explanation has names and signatures from the files that it covers."""
        with self._store.snapshot():
            rules = self._today.at(self._store.tree(checkpoint.point))
            named = _paths_in(msgspec.msgpack.decode(explanation)) if explanation else ()
            paths = map(os.fsencode, set(named))
            return any(self._withholds(path, rules.reason_of(path)) for path in paths)

    def _changed_items(self, tree: Tree) -> Iterator[Item]:
        rules = self._today.at(tree)
        if self._last:
            changed = {
                path: new for path, _, new in self._store.tree(self._last.point).differences(tree)
            }
            rule_files = list(filter(is_rule_file, changed))
            if all(map(is_index, rule_files)):
                if rule_files:
                    changed |= {path: tree.get(path) for path in self._matched}
                return self._update(tree, rules, sorted(changed.items(), reverse=True), deep=False)
        self._matched.clear()
        return self._update(tree, rules, self._below(tree, b"", tree.root), deep=True)

    def _below(self, tree: Tree, path: bytes, node: int) -> list[tuple[bytes, Entry | None]]:
        found: dict[bytes, Entry | None] = dict.fromkeys(self.listing.children[path])
        found.update((join(path, name), entry) for name, entry in tree.children(node))
        return sorted(found.items(), reverse=True)

    def _update(
        self, tree: Tree, rules: Privacy, stack: list[tuple[bytes, Entry | None]], *, deep: bool
    ) -> Iterator[Item]:
        while stack:
            path, entry = stack.pop()
            if not self.listing.has_parent_for(path):
                continue
            old = self.listing.items.get(path) or Item(path)
            item = self._item(rules, path, entry) if entry else Item(path)
            if replace(item, author=old.author) != old:
                self.listing.apply(item)
                yield item
            if entry and item.is_open_directory and (deep or not old.is_open_directory):
                stack += self._below(tree, path, entry.node)

    def _item(self, rules: Privacy, path: bytes, entry: Entry) -> Item:
        if len(path) > MAX_PATH_BYTES:
            raise Refused(
                f"The path {os.fsdecode(path[:200])}… is longer than {MAX_PATH_BYTES} bytes.",
                "Put its folder in .gitignore, or choose other checkpoints.",
            )
        private = rules.reason(path, entry)
        ignored = private is Reason.IGNORED
        is_withheld = self._withholds(path, private)
        if (private and is_withheld) or rules.may_be_ignored(path, entry.is_dir):
            self._matched.add(path)
        if private is Reason.ENCRYPTED and entry.is_file and self._scope.covers(path):
            self._encrypted.add(path)
        if entry.not_kept or is_withheld:
            reason = entry.not_kept or NotKept.LEFT_OUT.value
            mode = stat.S_IFMT(entry.mode) or stat.S_IFREG
            return Item(path, mode, not_kept=reason, ignored=ignored)
        if entry.is_dir:
            return Item(path, entry.mode, mtime_ns=entry.mtime_ns, ignored=ignored)
        return Item(
            path, entry.mode, entry.size, entry.mtime_ns, entry.content, "", entry.node, ignored
        )

    def _withholds(self, path: bytes, private: Reason | None) -> bool:
        is_allowed = {
            None: True,
            Reason.REPOSITORY: "git" in self._includes,
            Reason.IGNORED: "ignored" in self._includes,
            Reason.ENCRYPTED: self._scope.encrypted,
        }
        return not (is_allowed[private] and self._scope.covers(path))

    def _credit(self, items: list[Item], checkpoint: Checkpoint, after: int) -> list[Author]:
        """Give each item the command that changed it last. Other commands are not sent."""
        journal, turns = (
            self._store.journal_of(checkpoint.line),
            Turns(self._store, checkpoint.line),
        )
        runs = {
            run.id: Author(
                _word(run.actor),
                _word(run.session),
                run.command if "commands" in self._includes else "",
                turn.id if (turn := turns.of_run(run.id)) else 0,
            )
            for run in journal.runs(after, checkpoint.change)
        }
        last_run = {}
        for change in journal.changes(after, checkpoint.change):
            last_run[change.path] = last_run[change.old_path or change.path] = change.run
        fallback = Author(_word(next(iter(checkpoint.actors), OUTSIDE)))
        authors = {fallback: 0}
        for item in items:
            path = item.path
            while path and path not in last_run:
                path = parent_of(path)
            if not item.not_kept and path:
                item.author = authors.setdefault(runs.get(last_run[path], fallback), len(authors))
        return list(authors)

    def _mark(self, checkpoint: Checkpoint, authors: list[Author]) -> Mark:
        mark = Mark(
            id=checkpoint.id,
            uuid=checkpoint.uuid,
            time_ns=checkpoint.time_ns,
            trigger=checkpoint.trigger,
            authors=authors,
            actors=list(map(_word, checkpoint.actors)),
            name=checkpoint.name,
            message=checkpoint.message,
            session=_word(checkpoint.session),
            tags=list(map(_word, checkpoint.tags)),
        )
        quotes_prompt = checkpoint.trigger in PROMPT_TRIGGERS
        if ("conversation" if quotes_prompt else "commands") in self._includes:
            mark.summary = checkpoint.summary
        return mark

    def _add_conversation(self, mark: Mark, checkpoint: Checkpoint, after: int) -> None:
        """One made within a turn has none of its own, and takes along the last one before it."""
        store = self._store
        found = conversations.up_to(store, checkpoint.line, checkpoint.id, checkpoint.session, 1)
        if not found or found[0].id <= after or (found[0].id < mark.id and not mark.session):
            return
        # Where the transcript lies on this machine is of no use elsewhere.
        mark.conversation = json.dumps(found[0].details["conversation"] | {"transcript": ""})
        mark.attachments = {
            name: Attachment(content, sum(piece.size for piece in store.content.pieces(content)))
            for name, content in store.checkpoints.attachments(found[0]).items()
            if name != EXPLANATION
        }

    def recipes_and_chunks(self, steps: list[Delta]) -> tuple[dict[bytes, bytes], dict[bytes, int]]:
        """What the steps' contents are made of: chunk names by content, and sizes by chunk."""
        recipes: dict[bytes, bytes] = {}
        chunks: dict[bytes, int] = {}
        with self._store.snapshot():
            for step in steps:
                for name, _ in contents_of(step):
                    if name not in recipes and name not in chunks:
                        pieces = self.texts.pieces(name)
                        if len(pieces) == 1:
                            chunks[name] = pieces[0].size
                        elif pieces:
                            chunks.update(pieces)
                            recipes[name] = b"".join(piece.hash for piece in pieces)
        return recipes, chunks

    def describe(self, sent: list[Checkpoint], steps: list[Delta]) -> Sent:
        items = [item for step in steps for item in step.items]
        files = {item.path for item in items if item.content is not None}
        absent = {item.path for item in items if item.not_kept}
        return Sent(
            checkpoints=[refs.ref_of(self._store, checkpoint) for checkpoint in sent],
            files=len(files),
            includes=list(self._includes),
            conversations=sum(bool(step.mark.attachments) for step in steps),
            ignored=sorted({os.fsdecode(i.path) for i in items if i.ignored and i.path in files}),
            left_out=sorted(map(os.fsdecode, absent)),
            encrypted=sorted(map(os.fsdecode, self._encrypted & (files | absent))),
            masked=self.texts.count,
        )


def _paths_in(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        yield from filter(None, map(value.get, ("path", "old_path", "defined_in")))
        value = list(value.values())
    for each in value if isinstance(value, list) else ():
        yield from _paths_in(each)
