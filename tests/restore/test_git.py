import os
import re

import pytest

from ckptfs import Workspace
from ckptfs.errors import Refused
from ckptfs.restore.applying import Planning
from ckptfs.restore.without import plan_without
from tests.repositories import BACKENDS, new_tools, shell
from tests.support import snapshot

SET_UP = """
    git init -q; echo trees/ >.git/info/exclude; seq 9 | tee a b >c; git add .; git commit -qm first
    git tag -am v1 v1; git remote add origin "$PWD"
    git switch -qc precious; echo precious >a; git commit -qam precious; git branch deep/er
    git switch -q main; echo second >a; git commit -qam second; git fetch -q
    git branch -q -u origin/precious precious; git notes add -m note
    for n in 1 2 3; do echo $n >c; git stash push -qm "stash $n"; done
    git worktree add -q trees/w -b w; echo staged >trees/w/b; git -C trees/w add b
    git pack-refs --all; git branch loose
"""
DIRTY = "echo staged >>b; git add b; echo unstaged >>b; echo new >new; echo n >n; git add -N n"
STATE = """
    git for-each-ref; git show-ref -d; git stash list; git worktree list; git config -l --local
    for checkout in . trees/w; do
        git -C $checkout --no-optional-locks status; git -C $checkout diff --cached
    done
    git fsck --no-dangling 2>&1
"""
DESTRUCTIVE = [
    "git branch -D precious loose deep/er",
    "git tag -d v1",
    "git tag -f v1 precious",
    "git branch -f precious main",
    "git branch -M precious loose",
    "git branch -m renamed",
    "git branch -m deep/er deep",
    "git reset --hard",
    "git reset --hard HEAD~1",
    "git reset --soft HEAD~1",
    "git reset",
    "git checkout -f precious",
    "git checkout -f --detach v1",
    "git checkout -B precious",
    "git restore --staged --worktree .",
    "git rm -rf .",
    "git clean -ffdx",
    "git rm -q --cached n; git stash -u",
    "git stash drop stash@{1}",
    "git reset; git stash pop",
    "git stash clear",
    "git remote remove origin",
    "git update-ref -d refs/notes/commits",
    "git worktree remove --force trees/w; git branch -D w",
    "git worktree move trees/w trees/moved",
    "git -C trees/w reset --hard v1",
    "git reset --hard; git merge precious || true",
    "git reset --hard; git rebase precious || true",
    "git reset --hard; git cherry-pick precious || true",
    "git stash clear; git remote rm origin; git branch -D precious deep/er;"
    " git reflog expire --expire=now --all; git gc --prune=now",
    "git reset --soft HEAD~; CKPTFS_ACTOR=editor touch .git/x; git reset --hard",
    "find . -type f | xargs sed -i s/a/b/",
    "rm .git/index",
    "rm -rf .git/objects",
    "rm -rf .git; git init; git add a; git commit -m fresh",
    "rm -rf .git",
]
LAYOUTS = {
    "bare": (
        ".bare",
        "git init -q --bare .bare; echo 'gitdir: ./.bare' >.git; git config core.bare false",
    ),
    "separate": ("store", "git init -q --separate-git-dir store"),
}
IN_EVERY_LAYOUT = [
    "git branch -D precious loose deep/er",
    "git reset --hard HEAD~1",
    "git worktree remove --force trees/w; git branch -D w",
    "git stash clear; git reflog expire --expire=now --all; git gc --prune=now",
    "mv .git old",
    "rm -rf .git/objects",
    "rm -rf .git",
]
if os.environ.get("CKPTFS_TEST_ALL_LAYOUTS"):
    IN_EVERY_LAYOUT = [*DESTRUCTIVE, "mv .git old"]
ONLY_WITH_GIT = [
    "git commit -am third",
    "git commit --amend -m other",
    "git switch -c new; git commit -am third",
    "git reset --hard; git rebase -X theirs precious",
    "git reset --hard; git merge -X ours precious",
    "git worktree add trees/x -b x",
]


@pytest.fixture(params=BACKENDS)
def sh(request, folder):
    run = shell(folder, request.param)
    run(SET_UP)
    folder.mount()
    return run


def undo(folder, actor="agent", **options):
    return Workspace(folder.root).undo(by=actor, **options)


def undo_with_git(folder, start):
    with folder.store() as store, Planning(folder.place, store, "ckptfs undo") as planning:
        changes = list(store.journal.changes(start))
        plan = plan_without(store, planning.now, str(folder.root), changes, markers=False, git=True)
        return planning.carry_out(plan, "undo")


def said(outcome):
    return " ".join(outcome.git + outcome.warnings)


def test_destructive_commands_are_undone(folder, sh):
    check_each_is_undone(folder, sh, DESTRUCTIVE)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_repository_is_one_whatever_its_folder_is_called(folder, layout):
    sh, workspace = shell(folder), Workspace(folder.root)
    git_dir, init = LAYOUTS[layout]
    sh(init + SET_UP.replace("trees/ >.git/", f"-e 'trees/\\n/{git_dir}' >{git_dir}/"))
    folder.mount()
    commands = [command.replace(" .git", f" {git_dir}") for command in IN_EVERY_LAYOUT]
    commands = [command.replace("git init", f"rm .git; {init}") for command in commands]
    check_each_is_undone(folder, sh, commands)

    before, mark = sh(STATE), folder.save()
    sh("echo work >a; git commit -qm work a", "committer")
    commit = sh("git rev-parse HEAD")
    assert "keeps branch main" in said(undo(folder, "committer"))
    workspace.restore(mark, all=True)
    assert sh("git rev-parse HEAD; git fsck --no-dangling 2>&1") == commit
    workspace.restore(mark, git_dir)
    assert sh(STATE) == before
    sh(f"rm -rf {git_dir}")
    workspace.restore(mark)
    assert sh(STATE) == before


@pytest.mark.parametrize("git_dir", [".", "project.git"])
def test_worktrees_inside_a_bare_repository_are_ordinary_files(mounted, git_dir):
    sh, workspace = shell(mounted), Workspace(mounted.root)
    state = f"cd {git_dir}/w; git branch; git status -s; git fsck --no-dangling 2>&1"
    sh(f"""
        git init -q --bare {git_dir}; cd {git_dir}
        git branch precious $(git commit-tree -m first $(git mktree </dev/null))
        git worktree add -q w -b w precious; echo 1 >w/a
    """)
    before, mark = sh(state), mounted.save()
    sh(f"cd {git_dir}/w; git branch -qD precious; echo 2 >b; git add .; git commit -qm b", "one")
    undo(mounted, "one", git=True)
    assert sh(state) == before
    sh(f"cd {git_dir}; rm -rf objects", "two")
    sh(f"cd {git_dir}; echo mine >w/b")
    undo(mounted, "two")
    assert sh(f"cat {git_dir}/w/b") == "mine\n"
    workspace.restore(mark)
    assert sh(state) == before
    sh("rm -rf *", "three")
    undo(mounted, "three")
    assert sh(state) == before


def check_each_is_undone(folder, sh, commands):
    before = sh(f"{DIRTY}\n{STATE}")
    for number, command in enumerate(commands):
        sh(command, f"agent{number}")
        outcome = undo(folder, f"agent{number}")
        print(command, outcome.warnings, outcome.left_alone)
        assert outcome.changes, command
        assert sh(STATE) == before, command


def test_git_takes_back_commits_rebases_and_new_branches(folder, sh):
    before = sh(f"{DIRTY}\n{STATE}")
    for command in ONLY_WITH_GIT:
        start = folder.sync()
        commit = sh(f"({command}) >&2; git rev-parse HEAD", "agent")
        print(command, undo_with_git(folder, start).warnings)
        assert sh(STATE) == before, command
        sh(f"git cat-file -e {commit}")


def test_commits_and_new_branches_stay_and_the_preview_says_so(folder, sh):
    sh("echo mine >b; git add b")
    sh("echo work >a; git commit -qm work a; git branch new", "agent")
    refs = sh("git for-each-ref")
    preview = said(undo(folder, dry_run=True))
    assert "Work on a has since been committed" in preview
    assert re.search(r"keeps branch main at \w+ \(was \w+\), the new branch new.*--git", preview)
    undo(folder)
    assert sh("git for-each-ref") == refs
    assert sh("git status -s") == " M a\nM  b\n"


def test_only_work_that_was_committed_is_said_to_be(folder, sh):
    sh("echo work | tee a >b; git add a b", "agent")
    sh("git commit -qm mine a")
    assert "Work on a has since been committed" in said(undo(folder))
    assert sh("git status -s") == " M a\n"


def test_refs_that_moved_since_are_left_with_a_command_that_recovers_them(folder, sh):
    lost = sh("git rev-parse deep/er main precious")
    sh("git branch -qD precious deep/er; git reset -q --hard HEAD~; git tag -d v1", "agent")
    sh("git branch precious; git branch deep; echo mine >b; git commit -qam mine")
    refs = sh("git for-each-ref refs/heads")
    commands = re.findall("`(git branch .*?)`", said(undo(folder)))
    assert sh("git for-each-ref refs/heads") == refs
    assert sh("git tag") == "v1\n"
    sh(";".join(commands))
    assert sh("git rev-parse deep-er-recovered main-recovered precious-recovered") == lost


def test_what_others_did_since_stays(folder, sh):
    sh("echo staged >b; git add b; git remote rm origin")
    sh("git reset -q; git stash drop -q stash@{1}; git branch -qD precious deep/er", "agent")
    sh("""
        echo 4 >c; git stash push -qm 'stash 4' c; echo mine >a; git commit -qm mine a
        echo 5 >c; git add c; git config my.own setting
        git reflog expire --expire=now HEAD; git gc -q --prune=now
    """)
    undo(folder)
    assert re.findall(r"stash (\d)", sh("git stash list")) == list("4321")
    assert sh("git status -s; git config my.own") == "M  b\nM  c\nsetting\n"
    assert sh("git show precious:a; git log -1 --format=%s") == "precious\nmine\n"
    assert sh("git fsck --no-dangling 2>&1; git gc -q; git fsck --no-dangling 2>&1") == ""


@pytest.mark.parametrize("meanwhile", ["true", "touch -d yesterday a; git status"])
def test_an_undo_can_be_previewed_and_undone(folder, sh, meanwhile):
    before = sh(f"{DIRTY}\n{STATE}")
    after = sh(
        f"(git reset --hard v1; git stash drop; git branch -D precious) >&2\n{STATE}", "agent"
    )
    files = snapshot(folder.root)
    preview = undo(folder, dry_run=True)
    assert snapshot(folder.root) == files
    assert "brings back branch precious" in preview.git[0] and not preview.warnings
    outcome = undo(folder)
    assert (outcome.git, outcome.warnings) == (preview.git, preview.warnings)
    assert sh(STATE) == before
    sh(meanwhile)
    assert "committed" not in said(Workspace(folder.root).undo(outcome.after))
    assert sh(STATE) == after


def test_nothing_changes_while_git_holds_a_lock_or_when_a_step_fails(folder, sh):
    sh("echo staged >b; git add b")
    sh("git reset -q --hard v1", "agent")
    sh("touch .git/index.lock")
    files = snapshot(folder.root)
    with pytest.raises(Refused, match=r"index\.lock"):
        undo(folder)
    assert snapshot(folder.root) == files
    sh("rm .git/index.lock")
    files = snapshot(folder.root)

    def fail(progress):
        if "done" in progress and progress["done"] == progress["total"] - 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        undo(folder, progress=fail)
    assert snapshot(folder.root) == files


@pytest.mark.parametrize("backend", BACKENDS)
def test_submodules_come_back(mounted, backend):
    sh = shell(mounted, backend)
    state = "git status; git submodule; cd lib/sub; git status; git log; git fsck --no-dangling"
    before = sh(f"""
        git init -q; git commit -q --allow-empty -m first; git submodule add -q "$PWD" lib/sub
        git commit -qm sub; (cd lib/sub; echo 1 >f; git add f; git commit -qm unpushed; echo 2 >f)
        {state}
    """)
    commands = [
        "submodule update -f",
        "submodule deinit -f .",
        "rm -f lib/sub; rm -rf .git/modules",
    ]
    for number, command in enumerate(commands):
        sh(f"git {command}", f"agent{number}")
        undo(mounted, f"agent{number}")
        assert sh(state) == before, command


@pytest.mark.parametrize(
    ("backend", "init", "then"),
    [
        ("files", "", "git update-index --split-index"),
        ("files", "", "git update-index --index-version 4"),
        ("files", "", "git sparse-checkout set --sparse-index d"),
        ("reftable", "--object-format=sha256", "true"),
    ],
)
def test_every_form_of_index(mounted, backend, init, then):
    sh = shell(mounted, backend)
    state = "git status; git ls-files -st; git fsck --no-dangling"
    before = sh(f"""
        git init -q {init}; mkdir d e; seq 30 | split -l1 - d/; echo 1 >e/f; git add .
        git commit -qm first; {then}; echo 2 >d/aa; git rm -q d/ab; echo 3 >d/new; git add d
        echo 3 >d/aa; {state}
    """)
    sh("git reset -q", "agent")
    undo(mounted)
    assert sh(state) == before


def test_a_repository_is_followed_when_it_or_its_folder_is_renamed(mounted):
    sh = shell(mounted)
    sh("git init -q p; cd p; git commit -q --allow-empty -m first; git branch precious")
    sh("git -C p branch -D precious", "one")
    sh("mv p q")
    undo(mounted, "one")
    renames = ["mv q r", "mv q/.git q/old", "git -C q init --separate-git-dir store"]
    for number, command in enumerate([*renames, "rm -rf q"]):
        sh(command, f"agent{number}")
        undo(mounted, f"agent{number}")
        assert sh("ls -A . q; git -C q branch") == ".:\nq\n\nq:\n.git\n* main\n  precious\n"


def test_a_replacement_that_others_have_worked_in_is_left(mounted):
    sh = shell(mounted)
    sh("git init -q; git commit -q --allow-empty -m old")
    sh("rm -rf .git; git init -q", "agent")
    sh("git commit -q --allow-empty -m mine")
    (command,) = re.findall("`(ckptfs .*?)`", said(undo(mounted)))
    assert sh("git log --format=%s") == "mine\n"
    sh(command)
    assert sh("git log --format=%s") == "old\n"


def test_jj_is_never_merged_file_by_file(mounted):
    def sh(script, actor=None):
        return mounted.sh(script, actor, new_tools() | {"JJ_USER": "a", "JJ_EMAIL": "a@b"}).stdout

    sh("jj git init --colocate; seq 5 >a; jj commit -m one")
    sh("echo c >c; jj status", "agent")
    sh("echo d >d; jj status")
    kept = snapshot(mounted.root / ".jj")
    outcome = undo(mounted)
    assert snapshot(mounted.root / ".jj") == kept
    assert [(item.path, item.reason) for item in outcome.left_alone] == [(".jj", "a jj repository")]
    assert sh("jj diff --name-only") == "d\n"
    sh("rm -rf .jj", "other")
    undo(mounted, "other")
    assert sh("jj diff --name-only") == "d\n"


def test_restore_spares_another_checkout_and_reconnects_a_removed_one(folder, sh):
    workspace = Workspace(folder.root)
    before, mark = sh(STATE), folder.save()
    sh("echo oops >a; cd trees/w; echo work >a; echo new >n; rm c", "agent")
    theirs = snapshot(folder.root / "trees")
    outcome = workspace.restore(mark)
    assert [change.path for change in outcome.changes] == ["a"]
    assert [item.path for item in outcome.left_alone] == ["trees/w"]
    assert snapshot(folder.root / "trees") == theirs
    workspace.restore(mark, "trees/w")
    assert sh(STATE) == before
    sh("git worktree remove --force trees/w; git branch -qD w; git gc -q --prune=now")
    workspace.restore(mark)
    assert sh(STATE) == before
