"""Taking a Keep back: the file is led again from just before it, with only the other Keeps."""

from collections.abc import Iterable

from msgspec.structs import replace

from ckptfs.daemon import writer
from ckptfs.edits import storing
from ckptfs.edits.tracked_file import TrackedFile
from ckptfs.edits.unreviewed import Unreviewed
from ckptfs.errors import Refused
from ckptfs.history.open_workspace import OpenWorkspace
from ckptfs.history.resolving import catch_up
from ckptfs.restore.outcome import Outcome
from ckptfs.restore.review import hunks
from ckptfs.restore.review.commands import as_ids, scope_of
from ckptfs.restore.review.hunks import Item
from ckptfs.store import keeps
from ckptfs.store.keeps import Keep
from ckptfs.store.reviews import StoredFile
from ckptfs.wording import name_some

LATEST = "latest"


def unkeep(workspace: OpenWorkspace, given: str | Iterable[str]) -> Outcome:
    ids, store = as_ids(given), workspace.store
    while True:
        catch_up(workspace)
        with store.snapshot():
            asked = set(ids)
            if LATEST in asked and (latest := keeps.latest_hunks(store)):
                asked = asked - {LATEST} | set(latest)
            unreviewed = Unreviewed(store, workspace.root)
            found, rewritten = _reopen(unreviewed, asked)
            progress = unreviewed.to_store()
        if writer.perform(workspace.place, keeps.write, *progress, rewritten):
            return Outcome(applied=True, scope=scope_of(found))


def _reopen(unreviewed: Unreviewed, asked: set[str]) -> tuple[list[list[Item]], list[Keep]]:
    """Put the hunks back among the marks. Return them by file, and the Keeps as they now are."""
    by_file = keeps.since_first_of(unreviewed.store, asked)
    known = {hunk for some in by_file.values() for keep in some for hunk in keep.hunks}
    if unknown := asked - known:
        what = "Keep" if unknown == {LATEST} else f"Keep of {name_some(sorted(unknown))}"
        raise Refused(
            f"No {what} is on record. Nothing was changed.",
            f"A file's last {keeps.MOST_PER_FILE} Keeps can be taken back for"
            f" {keeps.DAYS_KEPT} days.",
        )
    starts: dict[int, dict[bytes, StoredFile]] = {}
    for path, (first, *_) in by_file.items():
        starts.setdefault(first.change, {})[path] = first.before
    unreviewed.open_files()
    found, rewritten = [], list[Keep]()
    for change, rows in starts.items():
        again = Unreviewed(unreviewed.store, unreviewed.root, earlier=(change, rows))
        for path in rows:
            rewritten += [_repeat(again, keep, asked) for keep in by_file[path]]
            own = asked & {hunk for keep in by_file[path] for hunk in keep.hunks}
            listed = {item.id for item in hunks.items_of(unreviewed.now(path))}
            _number_like(unreviewed.now(path), again.now(path))
            items = hunks.items_of(again.now(path))
            if not own | listed <= {item.id for item in items}:
                raise Refused(
                    f"What was kept in {name_some([path])} has been changed or committed since."
                    " Nothing was changed.",
                    "`ckptfs log` shows the agent's work, and `ckptfs undo` takes it out.",
                )
            unreviewed.files[path] = again.now(path)
            unreviewed.changed(unreviewed.files[path])
            found.append([item for item in items if item.id in own])
    return found, rewritten


def _repeat(again: Unreviewed, keep: Keep, asked: set[str]) -> Keep:
    """Make a Keep once more, without the hunks that are asked back."""
    file, staying = again.file(keep.path, keep.change), set(keep.hunks) - asked
    _number_like(storing.loaded(keep.path, keep.before, file.contents), file)
    before = storing.stored(file, is_open=True)
    if items := [item for item in hunks.items_of(file) if item.id in staying]:
        hunks.keep(items)
    return replace(keep, hunks=[item.id for item in items], before=before)


def _number_like(known: TrackedFile, file: TrackedFile) -> None:
    """Give the hunks that both have the same ids. Each stored row numbers settled lines anew."""
    numbers = {(hunk.start, *hunk.old_text, *hunk.new_text): hunk.number for hunk in known.hunks()}
    for hunk in file.hunks():
        first = (hunk.new or hunk.originals[0][0])[0]
        first.number = numbers.get((hunk.start, *hunk.old_text, *hunk.new_text), first.number)
