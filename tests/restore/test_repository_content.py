"""All that a repository holds counts: large files, how deep its history is, and what it hides."""

from ckptfs import Workspace
from tests.repositories import shell

SET_UP = """
    git init -q; mkdir app docs
    for n in 1 2 3; do echo $n | tee app/f >docs/f; git add .; git commit -qm $n; done
"""


def last_row(folder):
    return Workspace(folder.root).last_step().changed


def test_large_files_and_history_that_were_dropped_come_back(folder, tmp_path):
    sh, workspace = shell(folder), Workspace(folder.root)
    sh(f"""{SET_UP}
        git lfs install --local; git lfs track '*.bin'; seq 99 >m.bin; git add .; git commit -qm 4
        git clone -q --bare . {tmp_path}/o.git; git remote add origin file://{tmp_path}/o.git
        git fetch -q; git annex init -q; seq 9 | tee annexed >later; git annex add -q annexed
    """)
    folder.mount()
    state = "git rev-list --count HEAD; git lfs fsck; cat annexed; git fsck --no-dangling 2>&1"
    state += "; git annex whereis annexed; stat -c %F later"
    before = sh(state)
    for command, words in [
        ("git lfs prune --force", "pruned 1 LFS object"),
        ("git annex drop --force annexed", "pruned 1 annexed file"),
        ("git annex add later", "~ later"),
        (
            "git fetch --depth=1; git reflog expire --expire=now --all; git gc --prune=now",
            "cut off",
        ),
    ]:
        sh(command, "agent")
        assert words in last_row(folder)
        workspace.undo()
    assert sh(state) == before


def test_what_a_sparse_checkout_hides_is_not_deleted(folder):
    sh, workspace = shell(folder), Workspace(folder.root)
    sh(SET_UP)
    folder.mount()
    sh("git sparse-checkout set app", "agent")
    assert last_row(folder) == "changed the sparse checkout"
    sh("echo more >>app/f", "agent")
    assert [file.path for file in workspace.review()] == ["app/f"]
    folder.ckptfs("commit", "--by", "agent", "-b", "work", "-m", "work")
    assert sh("git diff --name-status main work") == "M\tapp/f\n"
    workspace.undo(by="agent")
    assert sh("git status -s; git ls-files -t; ls docs") == "H app/f\nH docs/f\nf\n"

    sh("mv app docs/f .git", "agent")
    workspace.undo()
    assert sh("git status -s") == ""

    sh("git clone -q --bare . m.git", "agent")
    assert last_row(folder) == "created a git repository in m.git"
