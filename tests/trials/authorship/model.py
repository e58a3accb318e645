"""Who wrote each statement, and what is still to review, by the manual's rules alone.

The model does not predict git. It is told which edits a command made, and reads the files
afterwards: whatever else came or went was moved. Where the rules allow two answers, it says MAY.
"""

import copy
from collections import defaultdict
from dataclasses import dataclass, field
from enum import Enum

from tests.trials.authorship.files import Tangled, is_copy

PERSON = "user"
AGENTS = ("claude", "codex")
UNKNOWN = "unknown"


class Listed(Enum):
    MUST = "must"
    MAY = "may"
    NOT = "not"

    def in_doubt(self):
        return Listed.MAY if self is Listed.MUST else self


@dataclass
class Edit:
    """Statements that somebody wrote and removed at one place in a file."""

    actor: str
    prompt: str | None
    file: str
    written: list
    removed: list
    in_fork: bool = False


@dataclass
class Removal:
    """One time that an edit removed a statement."""

    edit: Edit
    listed: Listed
    successors: set
    """What was written in its place, and later in the place of that."""
    beside: set
    order: list
    """The file as it was just before."""
    undisturbed: bool = True
    """No move of text has changed the file since."""
    overtaken: bool = False
    """Later work has changed the same place, so the removal may count as replaced."""

    def __deepcopy__(self, memo):
        copied = copy.copy(self)
        copied.successors, copied.beside = set(self.successors), set(self.beside)
        return copied


@dataclass
class Line:
    author: str
    prompt: str | None
    file: str
    """The file's first name, which stands for it under every later one."""
    listed: Listed = Listed.NOT
    """Whether review lists it as added, while it is present."""
    on_every_branch: bool = False
    in_fork: bool = False
    reformatted_by_agent: bool = False
    put_back: bool = False
    """An agent has brought it back after the person took it out."""
    displaced: bool = False
    """It left as an agent put another back, so review may list the two together."""
    taken_out_by_person: bool = False
    forgotten: bool = False
    """Retention may have dropped the record of who wrote it."""
    removals: list = field(default_factory=list)


@dataclass
class Command:
    actor: str
    prompt: str | None
    edits: list
    came: set
    went: set
    files: set
    """The files whose bytes or names it changed."""
    places: set
    """The statements that its edits wrote, removed or stood next to."""
    renames: dict
    only_edits: bool
    moves: bool
    forgotten: bool = False


class Model:
    def __init__(self, files):
        self.now = files
        self.lines = {
            key: Line(UNKNOWN, None, path, on_every_branch=True) for key, path in files.path.items()
        }
        # These are the changes on the branch `upstream`, which `make_project` has made.
        self.lines["o00g"].on_every_branch = False
        for key, file in (("g00a", "a.py"), ("g01a", "b.py"), ("g01b", "b.py")):
            self.lines[key] = Line(UNKNOWN, None, file)
        self.commands = []
        self.names = defaultdict(set, {path: {path} for path in files.order})
        self.agents = defaultdict(set)
        """The agents whose work review could list in each file."""
        self.renamed_by_agent = set()
        self.formatted = set()
        self.originals = {}
        """For each copy, the file that it was made from, and that file's name then."""
        self.in_transit = set()
        """Files halfway through a round trip by `cp`, `mv` or `patch`, which looks like an edit."""

    def file_at(self, path):
        return self.lines[self.now.order[path][0]].file

    def paths(self, files=None):
        """Returns the name of each file that is there."""
        found = {}
        for path, keys in (files or self.now).order.items():
            if not all(key in self.lines for key in keys):
                raise Tangled(f"{path} has statements of another file")
            file, *others = {self.lines[key].file for key in keys}
            if others or file in found:
                raise Tangled(f"{path} shares statements with another file")
            found[file] = path
        return found

    def observe(self, actor, prompt, after, edits=(), *, moves=False, formats=False):
        """Takes in one command. `moves` says that it may have moved text as git does."""
        before = self.now
        edits = [edit for edit in edits if after.keys.issuperset(edit.written)]
        for edit in edits:
            self._write(edit)
        old, new = self.paths(before), self.paths(after)
        self._refuse_doubtful_copies(old, new)
        changed = {
            file
            for file in old.keys() | new.keys()
            if old.get(file) != new.get(file) or before.texts[old[file]] != after.texts[new[file]]
        }
        renames = {old[f]: new[f] for f in old.keys() & new.keys() if old[f] != new[f]}
        came, went = after.keys - before.keys, before.keys - after.keys
        for file, path in new.items():
            self.names[file].add(path)
        if moves:
            self._move(actor, changed, came, went)
        elif actor in AGENTS:
            self.renamed_by_agent |= {file for file, path in old.items() if path in renames}
            for file in changed:
                self.agents[file].add(actor)
        if formats:
            self._format(actor, changed, after)
        places = set()
        for edit in edits:
            places |= self._edit(edit, after)
        for key in came:
            for removal in self.lines[key].removals:
                removal.undisturbed = False
        in_place = all(file in old and old[file] == new.get(file) for file in changed)
        only_edits = bool(edits) and in_place and not (moves or formats)
        self.now = after
        command = Command(
            actor, prompt, edits, came, went, changed, places, renames, only_edits, moves
        )
        self.commands.append(command)
        return command

    def _refuse_doubtful_copies(self, old, new):
        """Once its original has left its name, a copy could as well be that file, renamed."""
        for name in filter(is_copy, old.keys() | new.keys()):
            file, path = self.originals[name]
            if not old.get(file) == new.get(file) == path:
                raise Tangled(f"{name} could be taken for {path}")

    def _write(self, edit):
        by_agent = edit.actor in AGENTS
        if by_agent:
            self.agents[edit.file].add(edit.actor)
        for key in edit.written:
            if key in self.lines:
                self.lines[key].put_back = True
            else:
                self.lines[key] = Line(edit.actor, edit.prompt, edit.file, in_fork=edit.in_fork)
            self.lines[key].listed = Listed.MUST if by_agent else Listed.NOT

    def _move(self, actor, changed, came, went):
        for line in self.lines.values():
            if line.file in changed:
                for removal in line.removals:
                    removal.undisturbed = False
                if line.put_back:
                    line.listed = line.listed.in_doubt()
        for line in (self.lines[key] for key in came):
            # An agent's checkout lists nothing, but its putting back of the person's removal does.
            if actor in AGENTS and line.taken_out_by_person:
                self.agents[line.file].add(actor)
                if line.listed is Listed.NOT:
                    line.listed, line.put_back = Listed.MAY, True
                for key in went:
                    self.lines[key].displaced |= self.lines[key].file == line.file

    def _format(self, actor, changed, after):
        self.formatted |= changed
        if actor in AGENTS:
            for key in self.now.keys & after.keys:
                if self.now.spelling[key] != after.spelling[key]:
                    self.lines[key].reformatted_by_agent = True

    def _edit(self, edit, after):
        """Records an edit's removals, and its effect on earlier ones. Returns its place."""
        written, removed = set(edit.written), set(edit.removed)
        beside = (after.beside(written) | self.now.beside(removed)) - written - removed
        place = written | removed | beside
        unreviewed = self._unreviewed_around(removed)
        for _, removal in self.removals_in(edit.file):
            around = removal.successors | removal.beside
            is_bare = not removal.successors & self.now.keys
            if edit.actor == PERSON and (
                unreviewed & around
                or removed & removal.successors
                or (is_bare and place & removal.beside)
            ):
                self.overtake(removal)
            if removed & removal.successors:
                removal.successors |= written
            if removed & around or (is_bare and place & removal.beside):
                removal.beside |= place
        for key in removed:
            line = self.lines[key]
            if edit.actor == PERSON:
                listed = Listed.NOT
                line.listed, line.taken_out_by_person = line.listed.in_doubt(), True
            else:
                listed = Listed.MUST if line.listed is Listed.NOT else Listed.MAY
            order = self.now.order[self.now.path[key]]
            line.removals.append(Removal(edit, listed, set(written), set(beside), order))
        if edit.actor == PERSON and edit.file not in self.paths(after):
            for _, removal in self.removals_in(edit.file):
                self.overtake(removal)
        return place

    def _unreviewed_around(self, keys):
        """Returns the whole stretches of unreviewed statements that these are part of."""
        found = set()
        while more := {k for k in keys if self.lines[k].listed is not Listed.NOT} - found:
            found |= more
            keys = self.now.beside(found)
        return found

    @staticmethod
    def overtake(removal):
        removal.overtaken, removal.listed = True, removal.listed.in_doubt()

    def removals_in(self, file):
        for key, line in self.lines.items():
            if line.file == file:
                yield from ((key, removal) for removal in line.removals)

    def standing_removal(self, key):
        """Returns the removal that is surely why a statement is absent, if there is one.

        It could also be absent because git has gone to a state that never had it.
        """
        line = self.lines[key]
        if key in self.now.keys or not line.removals or line.file in self.in_transit:
            return None
        last = line.removals[-1]
        if last.overtaken:
            return None
        if last.undisturbed:
            return last
        if len(line.removals) > 1:
            return None
        if self.now.keys.intersection(last.edit.written):
            return last
        took_the_file = len(last.edit.removed) == len(last.order)
        is_there = line.file in self.paths()
        return last if line.on_every_branch and is_there != took_the_file else None

    def removal_listed(self, key):
        """Says whether review lists an absent statement as removed."""
        line = self.lines[key]
        if line.listed is Listed.MUST and not line.put_back:
            return Listed.NOT
        standing = self.standing_removal(key)
        if standing and standing.listed is Listed.MUST:
            return Listed.MUST
        if not line.displaced and all(removal.listed is Listed.NOT for removal in line.removals):
            return Listed.NOT
        return Listed.MAY

    def accept(self, added, removed):
        """The person has kept or committed these additions and removals."""
        for key in added:
            self.lines[key].listed = Listed.NOT
        for key in removed:
            standing = self.standing_removal(key)
            for removal in self.lines[key].removals:
                removal.listed = Listed.NOT if removal is standing else removal.listed.in_doubt()
        for file in {self.lines[key].file for key in added | removed}:
            self.doubt_what_was_replaced(file)
            for _, removal in self.removals_in(file):
                if (added | removed) & (removal.successors | removal.beside):
                    removal.listed = removal.listed.in_doubt()

    def doubt_what_was_replaced(self, file):
        """An unreviewed statement that an agent replaced may be settled with its successor."""
        for key, removal in self.removals_in(file):
            line = self.lines[key]
            if key not in self.now.keys and line.listed is not Listed.NOT:
                line.listed = Listed.MAY
                self.overtake(removal)

    def commit(self, parent, tree):
        """The person has committed `tree`. What an agent committed before stays to review."""
        added, removed = tree.keys - parent.keys, parent.keys - tree.keys
        touched = {self.lines[key].file for key in added | removed}
        # A file that an agent added is one hunk, of which the person has now committed a part.
        touched -= {line.file for line in self.lines.values() if line.on_every_branch}
        for key in tree.keys & parent.keys:
            line = self.lines[key]
            is_same = (tree.path[key], tree.spelling[key]) == (
                parent.path[key],
                parent.spelling[key],
            )
            if line.put_back or line.file in touched or not is_same:
                line.listed = line.listed.in_doubt()
                for _, removal in self.removals_in(line.file):
                    if key in removal.successors | removal.beside:
                        removal.listed = removal.listed.in_doubt()
        for key, line in self.lines.items():
            if key in tree.keys or key in parent.keys:
                continue
            for removal in line.removals:
                if removal.edit.written and added.issuperset(removal.edit.written):
                    removed.add(key)
                elif not line.on_every_branch:
                    removal.listed = removal.listed.in_doubt()
        self.accept(added, removed)

    def forget(self):
        """Retention has run, and may have dropped who did all that has happened so far."""
        for record in (*self.lines.values(), *self.commands):
            record.forgotten = True

    def remember(self):
        """Returns what `come_back` needs at the end of a round trip."""
        return self.now, {key: _copied(line) for key, line in self.lines.items()}

    def come_back(self, remembered):
        """If the files are as they were, so is what there is to review."""
        files, lines = remembered
        self.in_transit = set()
        if files.texts == self.now.texts:
            self.lines |= lines


def _copied(line):
    copied = copy.copy(line)
    copied.removals = copy.deepcopy(line.removals)
    return copied
