"""Everything that one path has been."""

from ckptfs.model import LOCAL, ChangeKind, Entry, Point, Version, ancestors, join
from ckptfs.store.store import Store
from ckptfs.store.tree import NEVER


def spans(store: Store, path: bytes, line: int = LOCAL) -> list[tuple[int, int, int]]:
    """Each (born, died, node) for which `path` named that node, oldest first."""
    found = [(0, NEVER, store.tree(Point(line, 0)).root)]
    for name in path.split(b"/") if path else ():
        found = [
            (max(start, born), min(end, died), node)
            for start, end, parent in found
            for born, died, node in store.db.execute(
                "SELECT born, died, node FROM entries"
                " WHERE parent = ? AND name = ? AND born < ? AND died > ? AND born < died",
                (parent, name, end, start),
            )
        ]
    return sorted(found)


def readable_around(store: Store, line: int, change: int) -> tuple[int, int]:
    """The last readable change before this one, and the first from it on."""
    ranges = store.journal_of(line).thinned(change - 1, change)
    return ranges[0] if ranges else (change - 1, change)


def versions(store: Store, path: bytes, until: Point | None = None) -> list[Version]:
    """A path's versions as recorded, newest first. A file given a new name brings its past."""
    line, last = until or store.journal.head
    found: list[Version] = []
    while True:
        own = under_name(store, path, Point(line, last))
        if found:
            own = _since_last_departure(store, own, line)
        found += reversed(own)
        if not own or own[0].old_path is None:
            return found
        path, last = own[0].old_path, readable_around(store, line, own[0].change)[0]


def moved_away(store: Store, node: int, point: Point) -> bool:
    """Whether a node that has just lost a name lives on, and not as an editor's NAME~ backup."""
    return any(not name.endswith(b"~") for _, name in store.tree(point).names(node))


def _since_last_departure(store: Store, own: list[Version], line: int) -> list[Version]:
    """What had this name and was moved elsewhere, as with a reused `tmp`, is another file."""
    for index in reversed(range(1, len(own))):
        left, version = own[index - 1].entry, own[index]
        if left and not version.entry and moved_away(store, left.node, Point(line, version.change)):
            return own[index + 1 :]
    return own


def under_name(store: Store, path: bytes, until: Point, after: int = -1) -> list[Version]:
    """What had exactly this path since `after`, oldest first. `old_path` says where it came from.

    What happened in a thinned range is one version, at the change that ends the range.
    """
    line, last = until
    timeline: dict[int, Entry | None] = {}
    for born, died, node in spans(store, path, line):
        if died <= after:
            continue
        rows = store.db.execute(
            "SELECT born, node, mode, size, mtime_ns, content, not_kept FROM states"
            " WHERE node = ? AND born < ? AND died > ? ORDER BY born",
            (node, died, max(born, after)),
        )
        timeline.update((max(born, row[0]), Entry._make(row[1:])) for row in rows)
        timeline[died] = None
    if store.journal_of(line).thinned(0, last):
        timeline = {readable_around(store, line, at)[1]: timeline[at] for at in sorted(timeline)}
    found = []
    before = None
    for change, entry in sorted(item for item in timeline.items() if item[0] <= last):
        if change <= after:
            pass
        elif entry and not before:
            old_path = _moved_from(store, entry.node, Point(line, change))
            kind = ChangeKind.RENAMED if old_path else ChangeKind.ADDED
            found.append(Version(change, kind, path, old_path, entry))
        elif before and not entry:
            found.append(Version(change, ChangeKind.DELETED, path, None, None))
        elif before and entry and not entry.same_as(before):
            is_other = entry.node != before.node
            old_path = _moved_from(store, entry.node, Point(line, change)) if is_other else None
            found.append(Version(change, ChangeKind.MODIFIED, path, old_path, entry))
        before = entry
    return found


def _moved_from(store: Store, node: int, point: Point) -> bytes | None:
    if point.change == 0:
        return None
    now = store.tree(point).paths(node)
    earlier = store.tree(Point(point.line, readable_around(store, *point)[0])).paths(node)
    return next((path for path in earlier if path not in now), None)


def former_names(store: Store, path: bytes) -> dict[bytes, int]:
    """The earlier paths of what is now at `path`, each with the change at which it left."""
    found: dict[bytes, int] = {}
    last = store.journal.head.change
    while held := [span for span in spans(store, path) if span[0] <= last]:
        born, _, node = held[-1]
        if (old_path := _moved_from(store, node, Point(LOCAL, born))) is None:
            break
        path, last = old_path, born - 1
        found.setdefault(path, born)
    return found


def moved_to(store: Store, path: bytes, point: Point) -> bytes | None:
    """Where the change at `point` took the file that had this path."""
    earlier = store.tree(Point(point.line, readable_around(store, *point)[0]))
    if (entry := earlier.get(path)) is None:
        return None
    had = earlier.paths(entry.node)
    return next((new for new in store.tree(point).paths(entry.node) if new not in had), None)


def first_named(store: Store, node: int, before: int) -> int | None:
    """The change that made a node, if it had only one name before that other change."""
    query = "SELECT born FROM entries WHERE node = ? AND born < ? LIMIT 2"
    rows = store.db.execute(query, (node, before)).fetchall()
    return int(rows[0][0]) if len(rows) == 1 else None


def deleted(store: Store) -> list[tuple[bytes, int, Entry]]:
    """Files that are gone, newest first: the last path, the change that removed it, its entry.

    The entry is that at the first of `readable_around` the change.
    """
    now = store.tree()
    found: dict[bytes, tuple[bytes, int, Entry]] = {}
    rows = store.db.execute(
        "SELECT parent, name, born, died, node FROM entries e INDEXED BY entries_by_death"
        f" WHERE line = ? AND died < {NEVER} AND born < died AND NOT EXISTS"
        " (SELECT 1 FROM entries WHERE parent = e.parent AND name = e.name AND born > e.born)"
        " ORDER BY died DESC",
        (LOCAL,),
    )
    for parent, name, born, died, node in rows:
        last_seen, gone = readable_around(store, LOCAL, died)
        then = store.tree(Point(LOCAL, last_seen))
        directory, entry = then.directory_path(parent), then.entry(node)
        if born > last_seen or directory is None or entry is None or entry.content is None:
            continue
        path = join(directory, name)
        renamed = set(store.tree(Point(LOCAL, gone)).names(node)) - set(then.names(node))
        after = store.tree(Point(LOCAL, gone))
        # What a folder holds leaves the tree when the folder comes to be skipped.
        is_skipped = any((e := after.get(folder)) and e.not_kept for folder in ancestors(path))
        if path not in found and not (renamed or is_skipped) and now.get(path) is None:
            found[path] = (path, gone, entry)
    return list(found.values())


def named_like(store: Store, pattern: str) -> list[tuple[bytes, Point, int]]:
    """Each path whose last name has ever fitted a LIKE pattern, with when, and its node."""
    query = "SELECT line, born, died, node FROM entries WHERE CAST(name AS TEXT) LIKE ?"
    return [
        (path, Point(line, change), node)
        for line, born, died, node in store.db.execute(query, (pattern,)).fetchall()
        for change in {born, min(died - 1, store.journal_of(line).head.change)}
        for path in store.tree(Point(line, change)).paths(node)
    ]


def contents_of(store: Store, node: int, largest: int) -> list[bytes]:
    query = "SELECT DISTINCT content FROM states WHERE node = ? AND size <= ? AND content NOTNULL"
    return [content for (content,) in store.db.execute(query, (node, largest))]
