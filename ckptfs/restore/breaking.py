"""Warning, in a preview, of the work that a plan would leave broken."""

import os
from collections.abc import Mapping

from ckptfs.analysis.analyser import analyser_for
from ckptfs.analysis.store_source import StoreSource
from ckptfs.edits.files import FileChange
from ckptfs.errors import CkptfsError
from ckptfs.history.open_workspace import OpenWorkspace
from ckptfs.model import Entry
from ckptfs.restore.plan import Plan
from ckptfs.restore.preview import changes_of
from ckptfs.semantic.explain.breakage import breakage
from ckptfs.semantic.explain.edits import Edit, Side, pair_renames
from ckptfs.semantic.explain.explainer import MAX_FILES
from ckptfs.semantic.languages import language_of
from ckptfs.store.contents import Contents
from ckptfs.store.tree import Tree
from ckptfs.wording import and_more

_MOST_NAMED = 5
_UNCHECKED = "Whether this would break other code was not checked"


class _Planned:
    """The files as a plan would leave them."""

    is_large = False

    def __init__(self, now: StoreSource, changes: list[FileChange], contents: Contents) -> None:
        self._now, self._contents = now, contents
        self.state = f"planned from {now.state}"
        entries: dict[bytes, Entry | None] = {c.old_path: None for c in changes if c.old_path}
        entries |= {change.path: None for change in changes if change.new is None}
        entries |= {change.path: change.new for change in changes if change.new}
        self.changed = {os.fsdecode(p): now.content_of(p, entry) for p, entry in entries.items()}
        self._entries = {entry.content: entry for entry in entries.values() if entry}

    def files(self) -> Mapping[str, bytes]:
        every = {**self._now.files(), **self.changed}
        return {path: content for path, content in every.items() if content}

    def changes_since(self, state: str) -> Mapping[str, bytes | None] | None:
        earlier = self._now.changes_since(state)
        return None if earlier is None else {**earlier, **self.changed}

    def read(self, content: bytes, limit: int) -> bytes | None:
        if entry := self._entries.get(content):
            return self._contents.read(entry) if entry.size <= limit else None
        return self._now.read(content, limit)


def warn_of_breakage(workspace: OpenWorkspace, plan: Plan, now: Tree) -> None:
    changes = changes_of(plan, now)
    if not any(language_of(os.fsdecode(c.old_path or c.path)) for c in changes if c.old):
        return
    if len(changes) > MAX_FILES:
        plan.warnings.append(f"{_UNCHECKED}: it changes more than {MAX_FILES:,} files.")
        return
    analyser = analyser_for(workspace, (change.path for change in changes))
    analysis, before = analyser.analysis, analyser.source(now.point)
    after = _Planned(before, changes, plan.contents)
    edits = []
    for path, content in after.changed.items():
        name = os.fsencode(path)
        if (old := before.content_of(name, now.get(name))) != content:
            parse = analysis.structure
            edits.append(Edit(Side(before, path, old, parse), Side(after, path, content, parse)))
    try:
        if not analysis.is_ready_for(before):
            plan.warnings.append(f"{_UNCHECKED}: `ckptfs deps .` first has to index the code.")
            return
        found = breakage(analysis, before, after, pair_renames(edits))
    except CkptfsError as error:
        plan.warnings.append(f"{_UNCHECKED}. {error.cause}")
        return
    for text in found[:_MOST_NAMED]:
        plan.warnings.append(f"This would break other code: {text.replace(' was ', ' is ', 1)}.")
    if len(found) > _MOST_NAMED:
        plan.warnings[-1] += f" ({and_more(len(found) - _MOST_NAMED)})"
