"""Each selected edit is reversed, already gone, or named with its reason and the next step."""

import os

from ckptfs import Workspace
from ckptfs.restore import last_check
from ckptfs.restore.without import plan_without
from tests.repositories import shell


def left(outcome):
    assert all(item.hint for item in outcome.left_alone)
    return {item.path: item.reason for item in outcome.left_alone}


def test_an_edit_that_a_plan_misses_is_named_whatever_the_cause(mounted):
    mounted.sh("seq 5 | tee edited shortened deleted >renamed; echo 1 >mode; printf '\\0' >binary")
    start = mounted.sync()
    mounted.sh(
        "echo new | tee -a edited binary >added; sed -i 2d shortened; rm deleted;"
        "mv renamed moved; chmod +x mode"
    )
    end = mounted.sync()
    mounted.sh("echo later | tee -a edited shortened")
    mounted.sync()
    with mounted.store() as store, store.snapshot():
        changes, now = list(store.journal.changes(start, end)), store.tree()
        plan = plan_without(store, now, str(mounted.root), changes, markers=False)
        assert not last_check.check(plan, now)
        steps = plan.steps
        assert len(steps) == 7
        for step in steps:
            plan.steps, plan.left_alone = [each for each in steps if each != step], []
            assert last_check.check(plan, now)
            assert left(plan) == {os.fsdecode(step.moved_from or step.path): last_check.NOT_REACHED}


def test_work_that_lives_on_in_git_is_named_and_nothing_done_is_a_failure(mounted):
    sh, workspace = shell(mounted), Workspace(mounted.root)
    sh("git init -q; seq 3 | tee a b >c; git add .; git commit -qm first; git switch -qc feature")
    sh("echo bad | tee -a a b c", "agent")
    sh("git checkout -q c; git commit -qm bad a; git stash -q; git switch -q main")
    outcome = workspace.undo(by="agent")
    assert left(outcome) == {"a": "committed on the branch feature", "b": "stashed in stash@{0}"}
    assert outcome.blocked and not outcome.applied
    assert mounted.ckptfs("undo", "--by", "agent", check=False).returncode == 1
    assert not workspace.undo(by="agent", paths="c").blocked


def test_a_repository_outside_the_workspace_is_said_to_stay(folder, make_folder):
    shell(make_folder("main"))(f"""
        git init -q; echo 1 >a; git add a; git commit -qm first; git worktree add -q {folder.root}
        cd {folder.root}; echo 2 >a; git commit -qam precious
    """)
    sh = shell(folder.mount())
    sh("git reset -q --hard HEAD~", "agent")
    (said,) = Workspace(folder.root).undo(by="agent").git
    assert "this worktree's repository is outside the workspace" in said
    assert sh(said.split("`")[-2] + " -q; git status -s; git log -1 --format=%s") == "precious\n"


def test_only_force_removes_what_others_changed_or_what_was_merely_moved(mounted, tmp_path):
    workspace = Workspace(mounted.root)
    mounted.sh(f"""
        echo datasets/ >.ckptignore; mkdir -p datasets/d; echo 1 | tee datasets/a datasets/d/b
        echo 1 | tee {tmp_path}/far >{tmp_path}/copied; touch -d yesterday {tmp_path}/far
    """)
    mounted.save()
    mounted.sh(
        f"mv datasets/* .; mv {tmp_path}/far .; cp {tmp_path}/copied .; echo 1 >new", "agent"
    )
    mounted.sh("echo mine >>new")
    hunks = [hunk.id for file in workspace.review() for hunk in file.hunks if file.path == "a"]
    assert workspace.review_undo(hunks).blocked
    outcome = workspace.undo(by="agent", skip_conflicts=True)
    assert left(outcome).keys() == {"a", "d/b", "far"}
    assert mounted.sh("echo * d/*").stdout == "a d datasets far new d/b\n"
    said = mounted.ckptfs("undo", "--by", "agent", "--force").stderr
    assert mounted.sh("ls").stdout == "datasets\n"
    kept = mounted.root / said.split()[-1].rstrip(".")
    assert [(kept / name).read_text() for name in ("new", "d/b")] == ["1\nmine\n", "1\n"]
