"""Moving text is not writing it."""

import random

import pytest

from ckptfs import Workspace
from ckptfs.edits.authorship import Authorship
from ckptfs.edits.file_history import FileHistory
from ckptfs.store.store import Store
from tests.agents.replay import Claude, three_turns
from tests.store.history import History


@pytest.fixture
def store(folder):
    with Store(Store.create(str(folder.root)).store, write=True) as opened:
        yield opened


@pytest.fixture
def repo(folder):
    """Ada committed f before the mount. Then A changed line 2 and added a block, and B line 9."""
    folder.sh("git init -q -b main; seq 12 >f; git add f")
    folder.sh("git commit -qm 'Count up' --author 'Ada <a@example.invalid>' --date 2020-01-02")
    folder.mount().sh(r"sed -i 's/^2$/a/; s/^4$/&\n\n}/' f", actor="A")
    folder.sh("sed -i s/^9$/b/ f", actor="B")
    return folder


def written(folder, path="f"):
    """The text of the lines that are not Ada's, each with its author."""
    with Workspace(folder.root) as workspace:
        authors = [(line.text, line.author or line.actor) for line in workspace.blame(path)]
    return {text: author for text, author in authors if author != "Ada"}


AGENTS = {"a": "A", "": "A", "}": "A", "b": "B"}
UPSTREAM = "sed -i s/^12$/up/ f"
ON_BRANCH = ["git checkout -qb work", "git commit -qam work", "git checkout -q main"]
MOVES = {
    "stash": (["git stash", "git stash pop"], {}),
    "stash around an edit": (["git stash", UPSTREAM, "git add f", "git stash pop"], {"up": "user"}),
    "stash in one script": ([f"git stash; {UPSTREAM}; git add f; git stash pop"], {"up": "user"}),
    "alias": (["echo git stash \\$1 >~/s", "sh ~/s push", "sh ~/s pop"], {}),
    "checkout": ([*ON_BRANCH, "git checkout work"], {}),
    "rebase": ([*ON_BRANCH, UPSTREAM, "git commit -am up", "git rebase main work"], {"up": "user"}),
    "merge": ([*ON_BRANCH, UPSTREAM, "git commit -am up", "git merge work"], {"up": "user"}),
    "autocrlf": (["git config core.autocrlf true", "git stash", "git stash pop"], {}),
    "restore": (["ckptfs save good", "echo x >f", "ckptfs restore good f"], {}),
    "copy back": (["ckptfs save good", "echo x >f", "cp .checkpoints/good/f f"], {}),
    "undo of a deletion": (["rm f", "ckptfs undo"], {}),
    "undo beneath later work": (
        ["CKPTFS_ACTOR=C sed -i 2,6d f", UPSTREAM, "ckptfs undo --by C"],
        {"up": "user"},
    ),
    "undo of a rename over it": (["echo x >g", "mv g f", "ckptfs undo"], {}),
    "rename and back": (["mv f g", "sed -i s/^12$/up/ g", "mv g f"], {"up": "user"}),
    "restore across a rename": (["ckptfs save one", "mv f g", "ckptfs restore one"], {}),
    "swap": (["seq 20 30 >g", "mv f t; mv g f; mv t g", "mv g f"], {}),
    "draft in two commands": (["sed s/^12$/up/ f >new", "mv new f"], {"up": "user"}),
    "backup put back": (["cp f f.bak", "echo x >f", "mv f.bak f"], {}),
    "emptied and refilled": (['t=$(cat f); echo >f; echo "$t" >f'], {}),
    "typed again": (["sed -i s/^b$/9/ f", "sed -i s/^9$/b/ f; git commit -am b"], {}),
    "typed elsewhere": (
        ["sed -i s/^b$/9/ f", "echo x >>f", "echo b >>f"],
        {"x": "user", "b": "user"},
    ),
}


@pytest.mark.parametrize("name", MOVES)
def test_lines_keep_their_authors(repo, name):
    commands, more = MOVES[name]
    for command in commands:
        repo.sh(command)
    assert written(repo) == AGENTS | more


def test_a_rebase_across_a_rename_and_lines_that_came_by_pull(repo, tmp_path):
    repo.sh(f"git clone -q . {tmp_path}/up; cd {tmp_path}/up; git mv f g; echo new >>g")
    repo.sh(f"cd {tmp_path}/up; git commit -qam more --author 'Bo <b@example.invalid>'")
    repo.sh("git commit -qam work")
    repo.sh(f"git pull -q --rebase {tmp_path}/up main", actor="C")
    assert written(repo, "g") == AGENTS | {"new": "Bo"}


def test_a_script_that_uses_git_still_writes_its_own_lines(repo):
    repo.sh("git checkout -qb x && echo mine >g && git add g && git commit -qm g", actor="C")
    assert written(repo, "g") == {"mine": "C"}
    repo.sh("sed s/mine/patched/ g | diff -u --label a/g --label b/g g - >~/p || true")
    repo.sh("git apply ~/p", actor="D")
    assert written(repo, "g") == {"patched": "D"}


def test_lines_older_than_the_mount_have_gits_author_under_any_later_name(repo):
    repo.sh("mkdir d; mv f d/g")
    first = repo.json("blame", "d/g")[0]
    assert (first["actor"], first["author"], first["subject"]) == ("unknown", "Ada", "Count up")
    assert first["commit"] == repo.sh("git rev-parse HEAD").stdout.strip()
    assert (first["time"][:7], first["path"]) == ("2020-01", "f")
    assert "Ada" in repo.ckptfs("blame", "d/g").stdout
    repo.sh("rm -rf .git")
    assert written(repo, "d/g")["1"] == "unknown"


def test_a_fork_and_its_merge_keep_authors(repo, make_folder):
    fork = make_folder("fork")
    repo.ckptfs("fork", repo.save(), fork.root)
    fork.sh("sed -i s/^7$/forked/ f; echo new >new", actor="F")
    assert written(fork) == AGENTS | {"forked": "F"}
    repo.sh(UPSTREAM)
    repo.ckptfs("merge", fork.root)
    assert written(repo) == AGENTS | {"forked": "F", "up": "user"}
    (line,) = repo.json("blame", "new")
    assert (line["actor"], line["workspace"]) == ("F", str(fork.root))
    assert (repo.checkpoint(line["ref"]) / line["path"]).read_text() == "new\n"


def test_blame_shows_the_prompt(mounted, home):
    session = three_turns(Claude(mounted, home)).end()
    session.play()
    (line,) = mounted.json("blame", "cart.py")
    assert (line["actor"], line["prompt"], line["session"]) == ("claude", "add a total", session.id)
    assert '"add a total"' in mounted.ckptfs("blame", "cart.py").stdout


@pytest.mark.parametrize("seed", range(30))
def test_any_mix_of_edits_and_moves_leaves_each_line_with_its_writer(store, seed):
    """Each line's text is the change's actor, who is new each time."""
    rng = random.Random(seed)
    history = History(store, files={b"f": b""})
    path, text, earlier = b"f", [], [[]]
    for step in range(40):
        action = rng.choice(["edit", "edit", "save", "rename", "restore", "merge"])
        history.command("", f"w{step}")
        if action == "rename":
            old, path = path, rng.choice([name for name in (b"f", b"g", b"h") if name != path])
            history.rename(old, path)
        elif action in ("restore", "merge"):
            other = rng.choice(earlier)
            text = other if action == "restore" else text + [x for x in other if x not in text]
            history.remove(path)
            history.write(path, b"".join(text))
            history.save(trigger="restore", details={"run": history.run.id})
        else:
            at = rng.randint(0, len(text))
            text = [*text[:at], b"w%d\n" % step, *text[at + rng.randrange(3) :]]
            (history.write if action == "edit" else history.replace)(path, b"".join(text))
        earlier.append(text)
    authors = Authorship(FileHistory(store), "").of(path)
    assert [f"{author.run.actor}\n".encode() for author in authors] == text


def test_the_cost_does_not_grow_with_other_files_history(store):
    history = History(store, files={b"f": b"1\n"})
    history.command("edit", "A")
    history.replace(b"f", b"1\n2\n", b"f.tmp")
    history.save()

    def steps():
        counted = []
        with Store(store.directory) as reader:
            reader.db.set_progress_handler(lambda: counted.append(1), 1)
            assert Authorship(FileHistory(reader), "").of(b"f")[1].run.actor == "A"
        return len(counted)

    before = steps()
    for number in range(300):
        history.command("other")
        history.replace(b"other%d" % (number % 50), b"%d" % number, b"f.tmp")
        history.save()
    assert steps() < 1.2 * before
