import pytest

from ckptfs import Workspace
from ckptfs.git.changes import git_changes
from ckptfs.git.state import GitDir
from tests.repositories import BACKENDS, new_tools, shell

STORY = [
    ("git init -q", ["created a git repository"]),
    ("echo 1 >a; git add a", ["changed what is staged of a"]),
    ("git commit -qm first", ['committed "first"']),
    ("touch -d yesterday a; git status", []),
    ("git branch precious; git tag -am v1 v1", ["created branch precious", "created tag v1"]),
    ("git gc -q", []),
    ("git branch -D precious", ["deleted branch precious"]),
    ("git switch -qc x", ["created branch x", "switched to x"]),
    ("echo 2 >a; git commit -qam second", ['committed "second"']),
    ("git commit -q --amend -m better", ['amended "better"']),
    ("git branch -m y", ["renamed branch x to y"]),
    ("git switch -q main; git merge -q y", ["merged y into main", "switched to main"]),
    ("git reset -q --hard HEAD~", ["reset main to {head}"]),
    ("echo 3 >a; git stash -q; echo 4 >a; git stash -q", ["stashed changes"]),
    ("git stash drop -q stash@{1}", ["dropped a stash"]),
    ("git worktree add -q w y", ["added worktree w"]),
    ("cd w; git checkout -q --detach main", ["checked out {head} in worktree w"]),
    ("git worktree remove w", ["removed worktree w"]),
    ("git config a.b c", ["changed git's config"]),
    ("git reflog expire --expire=now HEAD", ["expired reflog entries"]),
    ("git gc -q --prune=now; echo x | git hash-object -w --stdin", None),
    ("git prune", ["pruned 1 git object"]),
    ("git clone -q . c", ["created a git repository in c"]),
    ("git commit -q --allow-empty -m third", ['committed "third"']),
    ("git -C c fetch -q", ["fetched origin/main in c"]),
    ("git -C c push -q origin main:z", ["created branch z", "pushed origin/z in c"]),
    ("git clone -q --bare . m.git", ["created a git repository in m.git"]),
    ("git -C m.git branch -qD z", ["deleted branch z in m.git"]),
    ("git init -q --separate-git-dir c/store c; git -C c tag v2", None),
    ("git -C c tag -d v2", ["deleted tag v2 in c"]),
    ("rm -rf c/store", ["deleted the git repository in c"]),
    ("rm -rf .git; git init -q", ["replaced the git repository"]),
    ("rm -rf .git", ["deleted the git repository"]),
]


@pytest.mark.parametrize("backend", BACKENDS)
def test_git_in_words(mounted, backend):
    sh = shell(mounted, backend)
    for script, expected in STORY:
        start = mounted.sync()
        head = sh(f"{script}\ngit rev-parse main || true").splitlines()[-1:]
        mounted.sync()
        with mounted.store() as store:
            found = git_changes(store, store.journal.changes(start))
        if expected is not None:
            assert found.words == [e.format(head="".join(head)[:8]) for e in expected], script
            assert found.matters == (bool(expected) and "fetch" not in script), script


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_a_large_reftable_reads_as_git_reads_it(mounted, object_format):
    sh = shell(mounted, "reftable")
    listed = sh(f"""
        git init -q --object-format={object_format}; git commit -q --allow-empty -m first
        seq 2000 | sed 's|.*|create refs/heads/topic-& HEAD|' | git update-ref --stdin
        git tag -am v1 v1; git branch -qD topic-7; git switch -q topic-9
        git for-each-ref --format='%(refname) %(objectname)'
    """)
    mark = mounted.save()
    with mounted.store() as store:
        git_dir = GitDir(store.tree(), b".git")
        found = [b"%s %s" % (name, git_dir.ref(name)) for name in sorted(git_dir.ref_names())]
        assert found == listed.encode().splitlines()
        assert [len(git_dir.log(b"refs/heads/topic-%d" % n)) for n in (7, 999)] == [0, 1]
    assert Workspace(mounted.root).git_state(mark) == ("topic-9", listed.split()[1])


def test_commit_of_an_older_checkpoint_builds_on_its_own_head_under_reftable(mounted):
    sh = shell(mounted, "reftable")
    first = sh("git init -q; echo 1 >a; git add a; git commit -qm first; git rev-parse HEAD")
    sh("echo 2 >a")
    mark = mounted.save()
    sh("echo later >b; git add b; git commit -qm later")
    mounted.ckptfs("commit", mark, "--branch", "old", "-m", "old", env=new_tools())
    assert sh("git rev-parse old~; git diff --name-status old~ old") == first + "M\ta\n"
