import pytest

from ckptfs import Workspace
from ckptfs.errors import NotFound


@pytest.fixture
def workspace(mounted):
    with Workspace(mounted.root) as opened:
        yield opened


def story(workspace, path, **options):
    """Oldest first: what happened, to which path, and what its REF reads."""
    return [
        (v.change, v.path, v.size and workspace.read(v.path, v.ref).decode().strip())
        for v in reversed(workspace.history(path, **options))
    ]


def run_each(folder, *commands):
    for command in commands:
        folder.sh(command)


def test_a_file_is_followed_through_a_rename_and_back(mounted, workspace):
    run_each(mounted, "echo 1 >a", "mv a b", "sed -i s/1/2/ b", "mv b a")
    expected = [
        ("added", "a", "1"),
        ("renamed", "b", "1"),
        ("modified", "b", "2"),
        ("renamed", "a", "2"),
    ]
    assert story(workspace, "a") == story(workspace, "b") == expected
    assert "b → a" in mounted.ckptfs("history", "a").stdout


def test_a_rename_onto_a_used_name_keeps_both_files_pasts(mounted, workspace):
    run_each(mounted, "echo old >a", "echo 1 >b")
    then = mounted.save()
    run_each(mounted, "echo 2 >b", "mv b a")
    assert story(workspace, "a") == [
        ("added", "a", "old"),
        ("added", "b", "1"),
        ("modified", "b", "2"),
        ("renamed", "a", "2"),
    ]
    assert story(workspace, "a", at=then) == [("added", "a", "old")]


def test_a_former_path_leads_to_the_new_name_unless_it_is_used_again(mounted, workspace):
    mounted.sh("mkdir d; echo 1 >d/a")
    then = mounted.save()
    run_each(mounted, "mv d e", "echo 2 >e/a")
    moved = [("added", "d/a", "1"), ("renamed", "e/a", "1"), ("modified", "e/a", "2")]
    assert story(workspace, "d/a") == moved
    mounted.sh("mkdir d; echo other >d/a")
    assert story(workspace, "d/a") == [*moved[:2], ("added", "d/a", "other")]
    assert story(workspace, "d/a", at=then) == moved
    with pytest.raises(NotFound, match="yet"):
        workspace.history("d/a", at=1)


def test_a_checkout_or_a_save_is_one_edit(mounted, workspace):
    mounted.repo()
    run_each(
        mounted,
        "mv a a~; echo v2 >a; rm a~",
        "git stash",
        "git stash pop",
        "echo v3 >a.tmp; mv a.tmp a",
        "git checkout a",
        "rm a",
        "git checkout a",
    )
    edits = [("modified", "a", text) for text in ("v2", "v1", "v2", "v3", "v1")]
    added = ("added", "a", "v1")
    assert story(workspace, "a") == [added, *edits, ("deleted", "a", None), added]


def test_a_checkout_across_a_rename_is_a_rename(mounted, workspace):
    mounted.repo()
    run_each(mounted, "git checkout -b x; git mv a b; git commit -m b", "git checkout main")
    expected = [("added", "a", "v1"), ("renamed", "b", "v1"), ("renamed", "a", "v1")]
    assert story(workspace, "a") == story(workspace, "b") == expected
    assert [(line.path, line.gone) for line in workspace.search("v1")] == [("a", False)]


def test_deleted_files_are_found_by_name_or_glob(mounted, workspace):
    tag, page, other = "src/json/tag.py", "src/[id].tsx", "lib/src/retag.py"
    mounted.sh(f"mkdir -p src/json lib/src; echo 1 | tee {tag} '{page}' {other}")
    mounted.sh(f"rm -r src/json '{page}' {other}")
    for typed, expected in {
        "tag.py": {tag},
        "Tag.PY": {tag},
        "*.py": {tag, other},
        "json": {tag},
        "json/t*": {tag},
        "[id].tsx": {page},
        "src": {tag, page},
        "./tag.py": set(),
        "ag.py": set(),
    }.items():
        assert {v.path for v in workspace.history(typed, deleted=True)} == expected, typed
    below = mounted.json("history", "--deleted", "*.py", cwd=mounted.root / "lib")
    assert [version["path"] for version in below] == [other]
