"""Marks through moves, conflicts and formatters together, on texts in memory.

Each word is a statement. With `_` after it, it has no spaces, and with `/` it is wrapped.
"""

import pytest

from ckptfs.edits import storing
from ckptfs.edits.line import Means
from ckptfs.restore.review.hunks import items_of
from tests.edits.test_text import Story

FORMS = {
    "": "{0} = call({0}.first, {0}.second)\n",
    "_": "{0}=call({0}.first,{0}.second)\n",
    "/": "{0} = call(\n    {0}.first,\n    {0}.second,\n)\n",
}
MEANS = {"git": Means.GIT, "undo": Means.UNDO}


def text_of(words):
    def statement(word):
        name = word.rstrip("_/")
        return FORMS[word[len(name) :]].format(name) if name.isalpha() else f"{word * 7} side\n"

    return "".join(map(statement, words.split()))


def play(script, *, reloads):
    """Every story starts from `a b c d`. Each actor has one turn."""
    story = Story(text_of("a b c d"))
    for step in script.split(";"):
        who, words = step.strip().split(":")
        actor, _, means = who.partition(" ")
        if words.strip() == "keeps":
            story.file.keep_whole()
        else:
            story.write(text_of(words), actor, MEANS.get(means, Means.HAND), turn=1)
        if reloads:
            story.reload()
    return story


STORIES = {
    "a removal of an uncommitted line, copied aside and back": (
        "user: a u b c d; claude: a b c; user git: a b c d; user: a b c",
        "a u b c d",
    ),
    "the person's deletion, copied aside and back by an agent": (
        "user: a c d; claude git: a b c d; claude: a c d",
        "a c d",
    ),
    "an agent's patch round trip leaves nothing for git to bring back": (
        "user: a u c d; claude: a b c d; claude: a u c d; user git: a b c d",
        "a b c d",
    ),
    "an edit after a patch round trip over lines that git had taken": (
        "user git: a g c d; user git: a b c d; claude: a g c d; claude: a b c d; claude: a x c d",
        "a b c d",
    ),
    "undoing the later of two neighbouring edits": (
        "claude: a c d; codex: a x c d; user undo: a c d",
        "a b c d",
    ),
    "a removal in a file that is reformatted, reverted and patched": (
        "codex: a c d; claude: a_ c_ d_; codex: a b c d; codex: a_ c_ d_; user undo: a c d",
        "a b c d",
    ),
    "a line that is put back in the spelling that git took away": (
        "user: a_ b_ c_ d_; user git: a b c d; user git: a_ b_ c_ d_; user: a_ c_ d_;"
        " claude: a_ b c_ d_",
        "a_ c_ d_",
    ),
    "a line that is put back, and then formatted as it once was": (
        "user: a b/ c d; user: a c d; claude: a b c d; user: a b/ c d",
        "a c d",
    ),
    "a kept line in an earlier spelling": (
        "claude: a x b c d; user: a x/ b c d; user: keeps; user git: a b c d; user git: a x b c d",
        "a x b c d",
    ),
    "a removal that returns after the line's reformatting was kept": (
        "codex: a x d; user git: a b c d; claude: a b c/ d; user: keeps; user git: a x d",
        "a b c/ d",
    ),
    "a removal that returns after the line itself was kept": (
        "claude: a x b c d; codex: a b c; user git: a x b c d; user: keeps; user git: a b c",
        "a x b c d",
    ),
    "the person's edit among lines that an agent reformatted": (
        "claude: a_ b_ d_; user: u b_ d_",
        "u b c d",
    ),
    "a conflict over the whole file, aborted": (
        "claude: a x c d; claude: a_ x_ c_ d_; user git: a b c g;"
        " user git: < a b c g = a_ x_ c_ d_ >; user git: a_ x_ c_ d_",
        "a b c d",
    ),
    "a conflict that shows a replaced line after its successor": (
        "claude: a x c/ d; user git: a < x c/ = b g c > d; user git: a x c/ d",
        "a b c d",
    ),
    "two statements that a diff gives one closing bracket": (
        "user: a b/ c d; user: a c d; claude: a x/ c d; user git: a b/ c d",
        "a b/ c d",
    ),
    "a closing bracket that a diff takes from the agent's statement for the person's": (
        "claude: a b c d x/; user: a b d/ x",
        "a b d/",
    ),
    "the person's closing bracket, where an agent removed one": (
        "user: a b/ c d; claude: a c d; user: a u/ d",
        "a b/ u/ d",
    ),
}


@pytest.mark.parametrize("reloads", [False, True])
@pytest.mark.parametrize(("script", "expected"), STORIES.values(), ids=STORIES)
def test_undoing_every_hunk_leaves_exactly_the_persons_text(script, expected, reloads):
    assert play(script, reloads=reloads).without() == text_of(expected)


@pytest.mark.parametrize("reloads", [False, True])
@pytest.mark.parametrize("conflict", ["< g x = x y >", "< x g = y x >", "< g x | x = x y >"])
@pytest.mark.parametrize("side", ["x y", "g x"])
def test_a_line_on_both_sides_of_a_conflict_keeps_its_author_and_hunk(conflict, side, reloads):
    script = f"claude: a x b c d; user git: a {conflict} b c d; user git: a {side} b c d"
    story = play(script, reloads=reloads)
    assert story.file.text.lines[1 + side.split().index("x")].author.run.actor == "claude"
    assert story.without() == text_of(f"a {side.replace('x', '')} b c d")


def test_a_block_that_the_person_replaces_leaves_no_brace_to_undo():
    story = Story("a();\n", b"f.js").write("a();\nif (x) {\n  b();\n}\n", "claude")
    story.write(replaced := "a();\nwhile (y) {\n  c();\n}\n")
    assert story.without() == replaced


def test_a_round_trip_does_not_make_a_hunk_the_other_agents():
    story = play("claude: a_ x c d; codex: a b c d; codex: a_ x c d", reloads=True)
    assert [{each.run.actor for each in hunk.by} for hunk in story.file.hunks()] == [{"claude"}]


@pytest.mark.parametrize("script", ["claude: a b c_ d", "claude: a b c/ d; codex: a b d"])
def test_a_hunk_keeps_its_id_when_its_row_is_stored(script):
    file = play(script, reloads=False).file
    stored = storing.loaded(file.path, storing.stored(file), file.contents)
    assert [item.id for item in items_of(stored)] == [item.id for item in items_of(file)]


def test_a_line_that_is_rewritten_for_ever_keeps_its_original_and_a_short_weave():
    story, versions = Story("top\nfirst\nend\n"), []
    for number in range(60):
        written = "".join(f"value {number} {line}\n" for line in range(100))
        versions.append(f"top\n{written}end\n")
        story.write(versions[-1], "claude")
    assert len(story.file.text.weave) < 3000
    assert [len(hunk.by) for hunk in story.file.hunks()] == [60]
    story.reload()
    assert story.write(versions[3], means=Means.GIT).without() == "top\nfirst\nend\n"
