"""What a diff shows, in one form, and the files that a preview therefore promises."""

import re
from typing import NamedTuple

from tests.support import snapshot


class Lines(NamedTuple):
    """The removed lines by their old numbers, and the added ones by their new numbers."""

    removed: dict[int, str]
    added: dict[int, str]

    def applied_to(self, old):
        """Returns the new lines, or None if the removed ones are not as they are shown."""
        if any(old[number - 1 : number] != [text] for number, text in self.removed.items()):
            return None
        new = [text for number, text in enumerate(old, 1) if number not in self.removed]
        for number, text in sorted(self.added.items()):
            new.insert(number - 1, text)
        return new


NO_LINES = Lines({}, {})


def lines_of_hunks(patch):
    found, old, new = Lines({}, {}), None, None
    for line in patch.split("\n"):
        if start := re.match(r"@@ -(\d+)\S* \+(\d+)", line):
            old, new = map(int, start.groups())
        elif old is not None and line[:1] in (" ", "-", "+"):
            if line[0] == "-":
                found.removed[old] = line[1:]
            if line[0] == "+":
                found.added[new] = line[1:]
            old, new = old + (line[0] != "+"), new + (line[0] != "-")
    return found


def files_of_patch(patch):
    """Gives each file's lines by (old path, path), with None for a side that does not exist."""
    found = {}
    for part in re.split(r"(?m)^diff --git ", patch)[1:]:
        old, new = re.match(r"a/(.*) b/(.*)", part).groups()
        is_added, is_deleted = (f"\n{word} file mode" in part for word in ("new", "deleted"))
        found[None if is_added else old, None if is_deleted else new] = lines_of_hunks(part)
    return found


def ends_of(file):
    """Gives the key of `files_of_patch` for a listed file."""
    old = None if file["change"] == "added" else file["old_path"] or file["path"]
    return old, None if file["change"] == "deleted" else file["path"]


def is_in_git(path):
    return ".git" in path.split("/")


def text_files(root):
    """Gives the lines of each regular file outside `.git`, and None for a binary file."""
    return {
        path: None if b"\0" in data else data.decode().splitlines()
        for path, (_, data) in snapshot(root).items()
        if isinstance(data, bytes) and not is_in_git(path)
    }


def promised(before, files):
    """Gives the files after a preview's changes, which are as `files_of_patch` has them."""
    after = {path: lines for path, lines in before.items() if all(path != old for old, _ in files)}
    for (old, new), lines in files.items():
        start = before.get(old, ["<no such file>"]) if old else []
        end = None if start is None else lines.applied_to(start)
        if new:
            after[new] = end
        elif end:
            after[old] = ["<the diff of a deleted file leaves lines>", *end]
    return after
