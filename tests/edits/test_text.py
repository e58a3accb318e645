"""The line-by-line account, on texts in memory."""

import ast
import random
from itertools import count

import pytest

from ckptfs import lines
from ckptfs.edits import storing
from ckptfs.edits.line import Author, Means, Writer
from ckptfs.edits.tracked_file import TrackedFile
from ckptfs.model import Entry, Run
from ckptfs.store.contents import Contents
from ckptfs.store.reviews import Credit
from tests.store.history import FILE


class Story:
    """One file. Every actor but `user` is tracked."""

    def __init__(self, text, path=b"f.py", **options):
        self.file, self.change = TrackedFile(path, Contents(), **options), 0
        self.write(text)

    def write(self, text, actor="user", means=Means.HAND, turn=None):
        self.change += 1
        run, data = Run(self.change, actor), text.encode()
        is_tracked = actor != "user" and means is Means.HAND
        credit = (Credit(self.change, run, turn or self.change),) if is_tracked else ()
        entry = Entry(1, FILE, len(data), 0, self.file.contents.add(data))
        self.file.take(entry, Writer(Author(self.change, b"", run), means, credit, actor))
        return self

    def without(self, chosen=None):
        chosen = self.file.hunks() if chosen is None else chosen
        return self.file.text.without(chosen).decode()

    def authors(self):
        return "".join(line.author.run.actor[0] for line in self.file.text.lines)

    def reload(self):
        self.file = storing.copied(self.file)


def repetitive(rng):
    some = ["a\n", "b\n", "c\n", "\n", "}\n", "a\r\n", "  a\n", "f(a)\n", "f(\n", ")\n", "a,\n"]
    return "".join(rng.choices(some, k=rng.randrange(9))) + rng.choice(["", "", "a"])


@pytest.mark.parametrize("first", [0, 500])
def test_among_repeated_lines_undoing_every_hunk_in_any_order_gives_the_original(first):
    for seed in range(first, first + 500):
        rng = random.Random(seed)
        story = Story(original := repetitive(rng), b"f.txt")
        for _ in range(rng.randint(1, 4)):
            story.write(repetitive(rng), rng.choice(["claude", "codex"]))
            if rng.random() < 0.3:
                story.reload()
            assert story.without() == original, seed
        for _ in range(20):
            if found := story.file.hunks():
                story.write(story.without([rng.choice(found)]), means=Means.UNDO)
        assert (story.without([]), story.file.hunks()) == (original, []), seed


@pytest.mark.parametrize("finds_clashes", [False, True])
def test_among_repeated_lines_an_agents_edit_never_changes_what_undo_gives(finds_clashes):
    for seed in range(300):
        rng = random.Random(seed)
        story = Story(repetitive(rng), b"f.txt", finds_clashes=finds_clashes)
        versions = [story.without()]
        for _ in range(8):
            versions.append(rng.choice([repetitive(rng), rng.choice(versions)]))
            if rng.random() < 0.5:
                story.write(versions[-1], means=rng.choice([Means.HAND, Means.UNDO]))
            else:
                before = story.without()
                assert story.write(versions[-1], "claude").without() == before, seed
            text = story.file.text
            assert [line for line in text.weave if line.is_present] == text.lines, seed
            assert "".join(line.text.decode() for line in text.lines) == versions[-1], seed


@pytest.mark.parametrize("first", [0, 200])
def test_undoing_everything_leaves_the_persons_lines_through_stashes(first):
    for seed in range(first, first + 200):
        rng, numbers = random.Random(seed), count()
        text = [f"user {next(numbers)}\n" for _ in range(8)]
        story, wanted, committed = Story("".join(text)), set(text), "".join(text)
        for _ in range(10):
            actor = rng.choice(["user", "claude", "codex", "stash"])
            if actor == "stash":
                story.write(committed, means=Means.GIT).write("".join(text), means=Means.GIT)
                story.reload()
                continue
            start = rng.randint(0, len(text))
            end = start + rng.randrange(3)
            new = [f"{actor} {next(numbers)}\n" for _ in range(rng.randrange(3))]
            if actor == "user":
                if not wanted.issuperset(text[start:end]):
                    continue
                wanted = (wanted - set(text[start:end])) | set(new)
            text[start:end] = new
            story.write("".join(text), actor)
            assert story.authors() == "".join(line[0] for line in text), seed
            assert sorted(story.without().splitlines(True)) == sorted(wanted), seed


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("f.py", "return  True", "return True"),
        ("f.py", "x = f('a',b)", 'x = f(\n    "a",\n    b,\n)'),
        ("f.py", "x = a + b", "x = (\n    a\n    + b\n)"),
        ("f.py", "if (a and b):\n  c", "if a and b:\n    c"),
        ("f.py", "x = a + \\\n  b", "x = (\n    a +\n    b\n)"),
        ("f.py", "s = 'it\\'s' + f'{a+b}'", 's = "it\'s" + f"{a + b}"'),
        ("f.py", "from a import b, c", "from a import (\n    b,\n    c,\n)"),
        ("f.js", "f(x => {return {'a':1}})", "f((x) => {\n  return { a: 1 };\n});"),
        ("f.js", "x = a && b || c % d + e", "x = (a && b) || (c % d) + e;"),
        ("f.yml", "a:\n- b", "a:\n  - b"),
    ],
)
def test_formatting_keeps_the_author_and_the_hunk(path, old, new):
    story = Story("top\nend\n", path.encode()).write(f"top\n{old}\nend\n", "claude")
    story.write(f"top\n{new}\nend\n")
    assert story.authors() == "u" + "c" * len(new.splitlines()) + "u"
    assert story.without() == "top\nend\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("x = a + b", "x = a - b"),
        ("x = a + b * c", "x = (a + b) * c"),
        ("x = a or b and c", "x = (a or b) and c"),
        ("x = f(a), b", "x = f(a, b)"),
        ("x = 'a b'", "x = 'ab'"),
        ("x = 'a'", "x = a"),
        ("x = name", "x = Name"),
        ("x = f", "x = f()"),
        ("x()", "    x()"),
    ],
)
def test_a_change_of_meaning_is_an_edit(old, new):
    story = Story(f"if a:\n    b\n{old}\n").write(f"if a:\n    b\n{new}\n", "claude")
    assert story.authors() == "uuc"
    assert [hunk.is_layout for hunk in story.file.hunks()] == [False]


def test_a_line_joined_from_two_authors_gives_the_persons_part_back():
    story = Story("f(\n    a,\n)\n").write("f(\n    a,\n    b,\n)\n", "claude").write("f(a, b)\n")
    assert (story.authors(), "".join(story.without().split())) == ("c", "f(a,)")


def test_an_edit_inside_an_agents_rewrapping_leaves_the_statement_whole():
    story = Story("f(a, b, c)\n").write("f(\n    a,\n    b,\n    c,\n)\n", "claude")
    assert ([hunk.is_layout for hunk in story.file.hunks()], story.authors()) == ([True], "uuuuu")
    story.write(edited := "f(\n    a,\n    mine,\n    c,\n)\n")
    assert story.without() == edited


@pytest.mark.parametrize(
    ("first", "edited"),
    [
        ("if a:\n  if b:\n    x()\n  y()\n", "if a:\n  if b:\n    z()\n  y()\n"),
        ("def f():\n  x()\n  y()\n", "def f():\n  y()\n"),
        ("def f():\n  y()\n  for a in b:\n    x()\nf()\n", "def f():\n  y()\nf()\n"),
    ],
)
def test_an_undone_line_follows_a_change_of_indentation(first, edited):
    story = Story(first).write(edited, "claude").write(edited.replace("  ", "    "))
    story.reload()
    assert ast.dump(ast.parse(story.without())) == ast.dump(ast.parse(first))


def test_a_reformatting_that_is_made_again_is_still_one():
    story = Story("a\nv=1\nb\n").write("a\nv = 1\nb\n", "claude")
    story.write("a\nv=1\nb\n", means=Means.UNDO).write("a\nv = 1\nb\n", "claude")
    assert [hunk.is_layout for hunk in story.file.hunks()] == [True]


def test_a_common_line_that_the_person_types_elsewhere_is_theirs():
    story = Story("a()\nb()\n").write("a()\nif x {\nreturn None\n}\nb()\n", "claude")
    story.write("a()\nb()\n").write("a()\nb()\nc()\n")
    story.write(typed := "a()\nb()\nc()\nif y {\nreturn None\n}\n")
    assert (story.authors(), story.without()) == ("uuuuuu", typed)


def test_utf16_is_text():
    data = "\ufeffé\r\nb\r\n".encode("utf-16-be")
    assert lines.as_text(data) == "é\r\nb\r\n".encode()
    assert lines.encoded_like(data, lines.as_text(data)) == data
    assert lines.as_text(b"\xff\xfe\0\xd8\0\0\1") is None
