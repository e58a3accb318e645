"""What the programs of `tools.sh`, ruff and git would do to one file, worked out in memory."""

import re
from itertools import count
from typing import NamedTuple

from ckptfs import lines

_REST = r" ?=[^)]*\)\n"
_PARTS = re.compile(r"""(\w+) ?= ?(\w+)\(\s*([^,]*),\s*["']([^"']*)["'](,?)\s*\)\n""")
_ARGUMENTS = r"\(\s*([^,]*),\s*([^,)\n]*),?\s*\)"
_RUFF_WIDTH = 40
_numbers = count()


def statements(names):
    def one(name):
        if re.search(r"[147][a-c]$|[258][b-d]$|[cg]$", name):
            return f'{name} = wide({name}.first, "{name} has a longer text")\n'
        return f'{name} = call({name}.x, "{name} ok")\n'

    return "".join(map(one, names))


def replace(text, old, new):
    return re.sub(old.replace(",", _REST) + _REST, statements(new), text, count=1)


def insert(text, above, new):
    return re.sub(above + _REST, lambda found: found[0] + statements(new), text, count=1)


def _as_ruff_would(found):
    name, function, first, words, comma = found.groups()
    joined = f'{name} = {function}({first}, "{words}")'
    if comma:
        return f'{name} = {function}(\n    {first},\n    "{words}",\n)\n'
    if len(joined) > _RUFF_WIDTH:
        return f'{name} = {function}(\n    {first}, "{words}"\n)\n'
    return f"{joined}\n"


STYLES = {
    "tight": lambda text: text.replace(" = ", "=").replace(", ", ","),
    "spaced": lambda text: re.sub(r",([^ \n])", r", \1", re.sub(" ?= ?", " = ", text)),
    "single-quotes": lambda text: text.replace('"', "'"),
    "double-quotes": lambda text: text.replace("'", '"'),
    "wrapped": lambda text: re.sub(f"wide{_ARGUMENTS}", r"wide(\n    \1,\n    \2,\n)", text),
    "unwrapped": lambda text: re.sub(_ARGUMENTS, r"(\1, \2)", text),
    "ruff": lambda text: _PARTS.sub(_as_ruff_would, text),
}


def merge(base, ours, theirs):
    """As in git, edits that touch each other conflict. Returns the text, and whether any did."""
    old, groups = lines.split(base.encode()), []
    sides = (lines.edits(base.encode(), text.encode()) for text in (ours, theirs))
    for edit, side in sorted((edit, side) for side, own in enumerate(sides) for edit in own):
        if not groups or edit.start > max(each.end for each, _ in groups[-1]):
            groups.append([])
        groups[-1].append((edit, side))
    merged, conflicts = [], False
    for group in groups:
        start, end = group[0][0].start, max(edit.end for edit, _ in group)
        edits = ([edit for edit, own in group if own == side] for side in (0, 1))
        first, *others = (lines.applied(old, start, end, own) for own in edits if own)
        if others and others[0] != first:
            first, conflicts = lines.marked(first, others[0], b"theirs", old), True
        merged.append(lines.Edit(start, end, first))
    return b"".join(lines.applied(old, 0, len(old), merged)).decode(), conflicts


class Commit(NamedTuple):
    number: int
    text: str
    parent: "Commit | None"
    history: frozenset
    """The numbers of this commit and all before it."""
    is_merge: bool


class Repository:
    """Each command returns the versions that git would write, in order."""

    def __init__(self, text, upstream):
        self._commits = {}
        first = self._commit(text)
        others = {"upstream": self._commit(upstream, first), "moved": self._commit(text, first)}
        self.branches = {"main": first, **others}
        self.branch = self._previous = "main"
        self.stashes = []

    @property
    def head(self):
        return self.branches[self.branch]

    def _commit(self, text, *parents):
        number = next(_numbers)
        history = frozenset([number]).union(*(parent.history for parent in parents))
        made = Commit(number, text, next(iter(parents), None), history, len(parents) > 1)
        self._commits[number] = made
        return made

    def run(self, words, text):
        match words:
            case ["add", *_]:
                return []
            case ["commit", *_]:
                self.branches[self.branch] = self._commit(text, self.head)
                return []
            case ["stash", "pop", *_]:
                return self._pop(text)
            case ["stash", *_] if text != self.head.text:
                self.stashes.append((self.head.text, text))
            case ["switch", option, name]:
                if option == "-qc":
                    self.branches[name] = self.head
                self.branch, self._previous = self._previous if name == "-" else name, self.branch
                return [] if option == "-qc" else [self.head.text]
            case ["merge" | "rebase" as verb, *_, name]:
                return self._join(self.branches[name], rebases=verb == "rebase")
        return [self.head.text]

    def _pop(self, text):
        if not self.stashes or text != self.head.text:
            return []
        base, stashed = self.stashes[-1]
        merged, conflicts = merge(base, text, stashed)
        if conflicts:
            return [merged, text]
        self.stashes.pop()
        return [merged]

    def _join(self, other, *, rebases):
        """A conflict is aborted, as the scenes do."""
        head = self.head
        if other.number in head.history:
            return []
        if rebases or head.number in other.history:
            tip, written = other, [other.text]
            picks = (self._commits[number] for number in sorted(head.history - other.history))
            steps = [(each.parent.text, each.text, ()) for each in picks if not each.is_merge]
        else:
            tip, written = head, []
            steps = [(self._commits[max(head.history & other.history)].text, other.text, (other,))]
        for base, theirs, parents in steps:
            merged, conflicts = merge(base, tip.text, theirs)
            written.append(merged)
            if conflicts:
                return [*written, head.text]
            tip = self._commit(merged, tip, *parents)
        self.branches[self.branch] = tip
        return written
