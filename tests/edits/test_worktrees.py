"""Lines keep their author, prompt and state of review on their way from a worktree."""

import pytest

from ckptfs import Workspace
from tests.support import Folder
from tests.turns import Agent, edited_lines

MAKE = (
    "git init -q --template= -b main; seq -f 'line %g' 20 >a; seq -f 'other %g' 9 >b; seq 5 >c;"
    "git add -A; git commit -qm first"
)
EDIT = "sed -i 's/line 2$/by the agent/; /line 9$/d' a"
COMMIT = "git add -A; git commit -qm work"


def with_worktrees(top, *names):
    main = Folder(top.root / "main")
    main.sh(";".join([MAKE, *(f"git worktree add -q ../{name} -b {name}" for name in names)]))
    return main, *(Folder(top.root / name) for name in names)


def to_review(workspace):
    return [
        (file.path.rpartition("/")[2], hunk.actor, hunk.prompt, *changed_lines(hunk))
        for file in workspace.review()
        for hunk in file.hunks
    ]


def changed_lines(hunk):
    return edited_lines(f"diff --git a/x b/x\n{hunk.patch}")["x"]


def author(workspace, text, path="a"):
    line = next(line for line in workspace.blame(path) if line.text == text)
    return line.actor, line.prompt


AGENTS_WORK = [
    ("a", "claude", "fix it", "-line 2", "+by the agent"),
    ("a", "claude", "fix it", "-line 9"),
]


@pytest.mark.parametrize(
    "bring",
    [
        "git merge -q --no-edit fix",
        "git merge -q --squash fix",
        "git cherry-pick fix",
        "git diff main...fix | git apply",
    ],
)
def test_lines_come_from_a_removed_worktree_with_their_author_and_marks(project, bring):
    main, fix = with_worktrees(project, "fix")
    Agent(fix).turn("fix it", EDIT, COMMIT)
    main.sh("sed -i 's/line 15/by the person/' a; git commit -qam mine")
    main.sh("git worktree remove ../fix", "claude")
    main.sh(bring)
    with Workspace(main.root) as workspace:
        assert author(workspace, "by the agent") == ("claude", "fix it")
        assert author(workspace, "by the person") == ("user", None)
        assert to_review(workspace) == AGENTS_WORK
        workspace.review_undo([hunk.id for hunk in workspace.review()[0].hunks])
    assert main.sh("grep -c '^line' a").stdout == "19\n"


def test_whole_files_keep_their_marks_and_a_keep_holds_in_every_checkout(project):
    main, fix = with_worktrees(project, "fix")
    Agent(fix).turn("fix it", f"{EDIT}; echo new >new; git mv b moved; rm c; chmod +x a", COMMIT)
    with Workspace(main.root) as workspace, Workspace(fix.root) as worktree:
        worktree.review_keep(worktree.review(["a"])[0].hunks[1].id)
        main.sh("git merge -q fix")
        assert to_review(workspace) == to_review(worktree)
        listed = workspace.review()
        assert [file.change for file in listed] == ["modified", "deleted", "renamed", "added"]
        assert [len(file.hunks) for file in listed] == [2, 1, 1, 1]
        workspace.review_keep([hunk.id for file in listed for hunk in file.hunks])
        assert worktree.review() == []


def test_of_two_attempts_the_merged_one_is_named_and_undo_says_where_it_went(project):
    main, one, two = with_worktrees(project, "one", "two")
    Agent(one, "codex").turn("first try", "sed -i 's/line 2$/by the agent/; 5s/.*/x/' a", COMMIT)
    Agent(two).turn("fix it", EDIT, COMMIT)
    main.sh("git merge -q two; git worktree remove ../two; git worktree add -q ../later")
    with Workspace(main.root) as workspace, Workspace(project.root / "later") as later:
        assert to_review(workspace) == AGENTS_WORK
        assert author(later, "by the agent") == ("claude", "fix it")
        assert later.review() == []
        outcome = workspace.undo(workspace.blame("a")[1].row)
        assert outcome.blocked
        assert f"{workspace.checkout}/a" in [item.path for item in outcome.left_alone]


def test_marks_of_a_removed_worktree_outlast_retention(mounted):
    main, fix = with_worktrees(mounted, "fix")
    fix.sh(f"{EDIT}; {COMMIT}", "claude")
    main.sh("git worktree remove ../fix")
    mounted.save()
    with Workspace(main.root) as workspace:
        mounted.configure(keep_versions="1ms", keep_hourly="0", keep_daily="1d")
        workspace.delete(*(each.id for each in workspace.log()[1:-1]))
        workspace.gc()
        with mounted.store() as store:
            assert store.journal.thinned_until() == store.journal.head.change
        main.sh("git merge -q fix")
        assert [hunk[3:] for hunk in to_review(workspace)] == [hunk[3:] for hunk in AGENTS_WORK]


def test_lines_come_from_a_worktree_that_was_a_workspace_of_its_own(mounted, tmp_path):
    mounted.sh(f"{MAKE}; git worktree add -q ../fix -b fix")
    fix = Folder(tmp_path / "fix").mount()
    Agent(fix).turn("fix it", EDIT, COMMIT)
    fix.unmount()
    mounted.sh("git worktree remove ../fix; git merge -q fix")
    with Workspace(mounted.root) as workspace:
        assert author(workspace, "by the agent") == ("claude", "fix it")
        assert to_review(workspace) == AGENTS_WORK
