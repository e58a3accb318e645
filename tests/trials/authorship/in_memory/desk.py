"""Stands in for a day's desk and its workspace, and gives each version straight to `edits/`."""

from types import SimpleNamespace
from typing import NamedTuple

from ckptfs.edits import storing
from ckptfs.edits.committed import keep_committed
from ckptfs.edits.line import Author, Means, Writer
from ckptfs.edits.lineage import Passage
from ckptfs.edits.reversing import Reversal
from ckptfs.edits.text import NOBODY
from ckptfs.edits.tracked_file import TrackedFile
from ckptfs.git.objects import CommittedFile
from ckptfs.model import Entry, Run
from ckptfs.restore.review import hunks
from ckptfs.store.contents import Contents
from ckptfs.store.reviews import Credit
from tests.store.history import FILE
from tests.trials.authorship.files import Files
from tests.trials.authorship.in_memory import programs
from tests.trials.authorship.model import AGENTS, PERSON, UNKNOWN

PATH = "a.py"
_NAME = PATH.encode()


class Version(NamedTuple):
    entry: Entry | None
    means: Means
    run: Run
    turn: int | None


class _Reversal(Reversal):
    def __init__(self, versions, contents):
        self._versions, self._contents = versions, contents

    def state(self, change, path):
        return self._versions[change].entry

    def _writer(self, passage):
        change = passage.edit.change
        credit = (Credit(change, Run(0, ""), None),) if passage.is_reversed else ()
        author = Author(change, _NAME) if credit else NOBODY
        return Writer(author, self._versions[change].means, credit)

    def _just_before(self, first):
        return [version.entry for version in self._versions[: first.since]][-20:]


class Desk:
    def __init__(self):
        self.workspace, self.script = self, []
        self._contents, self._versions = Contents(), []
        self._blamed, self._reviewed = (TrackedFile(_NAME, self._contents) for _ in range(2))
        self._prompts, self._turns = [None], {}
        self._run, self._text, self._aside = Run(0, UNKNOWN), None, None
        text = programs.statements(f"o00{letter}" for letter in "abcdefghijkl")
        upstream = programs.insert(
            programs.replace(text, "o00g", ["g00a"]), "o00b", ["g01a", "g01b"]
        )
        self._git = programs.Repository(text, upstream)
        self._write(text, Means.RESTORE)

    def _write(self, text, means=Means.HAND):
        if text == self._text:
            return
        self._text, run, change = text, self._run, len(self._versions)
        entry = text and Entry(1, FILE, len(text), 0, self._contents.add(text.encode()))
        turn = self._turns.get(run.actor)
        self._versions.append(Version(entry, means, run, turn))
        writer = Writer(Author(change, _NAME, None if means else run), means)
        self._blamed.take(entry, writer)
        if run.actor in AGENTS:
            credit = () if means else (Credit(change, run, turn),)
            writer = writer._replace(credit=credit, turn=f"{run.actor} {turn}")
        self._reviewed.take(entry, writer)

    def note(self, line):
        self.script.append(line)

    def texts(self):
        return {PATH: self._text} if self._text else {}

    def files(self):
        return Files(self.texts())

    def committed(self, revision):
        return Files({PATH: (self._git.head if revision == "HEAD" else self._git.head.parent).text})

    def git(self, verb, *_):
        if verb == "stash":
            return "stash\n" * len(self._git.stashes)
        if verb == "branch":
            marks = {self._git.branch: "*"}
            return "".join(f"{marks.get(name, ' ')}{name}\n" for name in sorted(self._git.branches))
        return "" if self._text in (None, self._git.head.text) else PATH

    def prompt(self, agent, text):
        self._turns[agent] = len(self._prompts)
        self._prompts.append(text)
        return self._turns[agent]

    def stop(self, agent, _):
        self.note(f"stop {agent}")
        del self._turns[agent]

    def close(self):
        pass

    def remount(self):
        self._reviewed = storing.loaded(_NAME, storing.stored(self._reviewed), self._contents)

    def run(self, actor, command, **_):
        self.note(f"as {actor} {command}")
        self._run = Run(self._run.id + 1, actor)
        for part in command.split("; "):
            self._run_one(part.split(" || ")[0].split(), self._text)

    def _run_one(self, words, text):
        match words:
            case ["replace" | "insert" as tool, _, _, place, *new]:
                self._write(getattr(programs, tool)(text, place, new))
            case ["statements", *new, _]:
                self._write(text + programs.statements(new))
            case ["reformat", style, *_] | ["ruff" as style, *_]:
                self._write(programs.STYLES[style](text))
            case ["cp", "a.py", _] | ["git", "diff", *_]:
                self._aside = text
            case ["mv", "a.py", _]:
                self._aside = text
                self._write(None)
            case ["cp" | "mv" | "patch", *_] | ["git", "apply", *_]:
                self._write(self._git.head.text if "-R" in words else self._aside)
            case ["git", *arguments]:
                before = self._git.head.text
                for version in self._git.run(arguments, text):
                    self._write(version, Means.GIT)
                if arguments[0] == "commit" and self._run.actor == PERSON and before != text:
                    sides = (CommittedFile(FILE, side.encode()) for side in (before, text))
                    keep_committed(self._reviewed, *sides)
            case _:
                assert words[0] == "ckptfs", words

    def blame(self, _):
        def blamed(line):
            version = self._versions[line.author.change]
            actor, turn = (version.run.actor, version.turn) if line.author.run else (UNKNOWN, None)
            return SimpleNamespace(
                text=line.text.decode(), actor=actor, prompt=self._prompts[turn or 0]
            )

        return list(map(blamed, self._blamed.text.lines))

    def review(self, turn=None):
        listed = [
            SimpleNamespace(id=item.id, actor=by[-1].run.actor, patch=item.shown()[2])
            for item in hunks.items_of(self._reviewed)
            if (by := [credit for credit in item.by if turn in (None, credit.turn)])
        ]
        change = hunks.kind_of(self._reviewed)
        return (
            [SimpleNamespace(path=PATH, change=change, old_path=None, hunks=listed)]
            if listed
            else []
        )

    def _items(self, ids):
        return [item for item in hunks.items_of(self._reviewed) if item.id in ids]

    def review_keep(self, ids):
        hunks.keep(self._items(ids))
        self.remount()

    def review_undo(self, ids):
        return self._apply(hunks.undone(hunks.with_other_ends(self._items(ids)))[1])

    def undo(self, run=None, turn=None, by=None):
        def is_selected(version):
            if turn or by:
                return version.turn == turn if turn else version.run.actor == by
            return version.run == (run or self._run)

        passages = [
            Passage(SimpleNamespace(change=n, path=_NAME), is_selected(each), n - 1, _NAME, _NAME)
            for n, each in enumerate(self._versions[1:], 1)
        ]
        current = self._versions[-1].entry
        if not any(passage.is_reversed for passage in passages):
            return self._apply(current)
        merged = _Reversal(self._versions, self._contents).outcome(passages, current)
        if merged.conflict:
            conflict = SimpleNamespace(path=PATH, reason=merged.conflict)
            return SimpleNamespace(applied=False, conflicts=[conflict])
        return self._apply(merged.entry)

    def _apply(self, entry):
        self._run, before = Run(self._run.id + 1, PERSON), self._text
        self._write(entry and self._contents.read(entry).decode(), Means.UNDO)
        after = self._run if self._text != before else None
        return SimpleNamespace(applied=True, conflicts=[], left_alone=[], after=after)
