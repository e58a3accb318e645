import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ckptfs import lines


def merge(*texts):
    text, conflicts, *_ = lines.merge(*(t.replace(" ", "\n").encode() for t in texts), b"then")
    return text.decode().replace("\n", " "), conflicts


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "expected"),
    [
        ("a b c ", "A b c ", "a B c ", "A B c "),
        ("a b c ", "a b c d ", "a b ", "a b d "),
        ("a b c ", "a x b c ", "a B c ", "a x B c "),
        ("a b c ", "a B c ", "a B C ", "a B C "),
        ("a b c ", "a c ", "a c ", "a c "),
        ("a b", "A b", "a B", "A B"),
        ("a ", "a", "a b ", "a b"),
        ("a b", "a b c ", "A b", "A b c "),
        ("a b ", "a x b ", "A B ", "A x B "),
    ],
)
def test_edits_to_separate_lines_both_stand(base, ours, theirs, expected):
    assert merge(base, ours, theirs) == (expected, 0)
    assert merge(base, theirs, ours) == (expected, 0)


@pytest.mark.parametrize(
    ("base", "ours", "theirs"),
    [
        ("a b c ", "a B c ", "a X c "),
        ("a b c ", "a B c ", "a c "),
        ("a b ", "a x b ", "a y b "),
        ("a b c d ", "a b x c d ", "a d "),
    ],
)
def test_edits_to_the_same_place_conflict(base, ours, theirs):
    assert merge(base, ours, theirs)[1] == merge(base, theirs, ours)[1] == 1


def test_markers_keep_the_files_line_ends_and_can_be_located():
    ours = b"new\r\na\r\nB\r\n"
    merged = lines.merge(b"a\r\nb\r\n", ours, b"a\r\nX\r\n", b"then").text
    assert merged == b"new\r\na\r\n<<<<<<< now\r\nB\r\n=======\r\nX\r\n>>>>>>> then\r\n"
    assert lines.conflict_lines(ours, merged) == [3]


texts = st.lists(st.sampled_from([b"a\n", b"b\n", b"\n", b"\xff\r\n", b"c"])).map(b"".join)


@settings(derandomize=True, deadline=None, database=None)
@given(texts, texts)
def test_one_sided_and_identical_edits_merge_to_themselves(base, edited):
    for ours, theirs in ((edited, base), (base, edited), (edited, edited)):
        assert lines.merge(base, ours, theirs, b"then")[:2] == (edited, 0)


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "merged"),
    [
        (b"a\r\nB\nc\r\n", b"a\r\nB\r\nc\r\n", b"a\r\nb\r\nc\r\n", b"a\r\nb\r\nc\r\n"),
        (b"a\nB\nc\n", b"a\r\nB\r\nc\r\nd\r\n", b"a\nb\nc\n", b"a\r\nb\r\nc\r\nd\r\n"),
        (b"a\nb\nc\n", b"a\nmine\nc\n", b"a\r\nb\r\nc\r\n", b"a\r\nmine\r\nc\r\n"),
        (b"a\r\nB\r\n", b"a\nB\n", b"a\r\n", b"a\n"),
        (b"a\nb\n", b"a\r\nmine\r\n", b"a\ntheirs\n", None),
    ],
)
def test_a_change_of_line_endings_merges_with_one_of_words(base, ours, theirs, merged):
    result = lines.merge(base, ours, theirs, b"theirs")
    assert (None if result.conflicts else result.text) == merged
