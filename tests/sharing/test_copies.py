"""A private file does not leave, or outlive a purge, under another name."""

import os

import pytest

from ckptfs import Workspace
from ckptfs.ignore.classifier import git_directories
from tests.sharing.test_secrets import ROT13, in_git, ways_out
from tests.sharing.trees import open_store
from tests.store.history import holds_anywhere
from tests.support import run_detached

COPIES = [
    *(".env.swp", "..env.swo", ".env.un~", ".env~", ".env.~2~", "#.env#", ".env.save.1"),
    *(".env___jb_tmp___", "..env.kate-swp", "sedX1b2Qz", ".goutputstream-A1B2C3", ".env.orig"),
    *(".env.bak", ".env.BAK~", ".env-2026-03-01", ".env copy", "undo/%home%me%.env"),
    *("conf/.db.yml.swp", "conf/db.old.yml", "conf/db (1).yml", "conf/db_BACKUP_71.yml"),
    "data.bak/x",
]
OWN_FILES = [
    ".env.example",
    "a.bak",
    "a~",
    "sediments",
    "movie.swf",
    "%name%.py",
    "log_backup",
    "conf/db.yml.j2",
]


@pytest.fixture
def repo(folder):
    return folder.repo().configure()


def assert_stays_at_home(folder, first, last, public=()):
    """Returns what is exported, having checked that each way out has `public` and no HUSH."""
    carried = [ways_out(folder)[1]]
    for asked in [f"{first}..{last}", "--each"], ["--since", first]:
        carried.append(in_git(folder, folder.json("commit", *asked)))
    for data in carried:
        assert [line for line in data.splitlines() if "HUSH" in line] == []
        assert [word for word in public if word not in data] == []
    return carried[0]


def test_copies_stay_at_home_by_their_names(repo):
    repo.sh(f"""mkdir conf data undo data.bak; echo HUSH | tee .env conf/db.yml data/x
        echo hush >vault
        printf '.env\\n/log\\ndata/\\n' >.gitignore; echo db.yml >conf/.gitignore
        {ROT13.format("crypt")}; echo 'vault filter=crypt' >.gitattributes""")
    first = repo.save()
    for name in [*COPIES, "vault.bak"]:
        (repo.root / name).write_text(f"HUSH in {name}\n")
    for name in OWN_FILES:
        (repo.root / name).write_text(f"open {name}\n")
    last = repo.save()
    assert_stays_at_home(repo, first, last, [f"open {name}" for name in OWN_FILES])
    sent, data = ways_out(repo, "--with-ignored")
    assert all(f"HUSH in {name}" in data for name in COPIES)
    assert sent["encrypted"] == ["vault", "vault.bak"] and "in vault.bak" not in data


def test_a_file_that_was_ignored_later_in_any_way_stays_at_home(repo):
    repo.sh("""mkdir sub gone; echo open-one >lifted
        for f in sub/one two three four gone/five six seven api.key; do echo "HUSH $f" >$f; done
        git add api.key""")
    early = repo.save()
    repo.sh("""echo one >sub/.gitignore; echo two >>.git/info/exclude; echo four >.ckptignore
        mkdir -p ~/.config/git; echo three >~/.config/git/ignore; echo five >gone/.gitignore
        git rm -q --cached api.key; printf 'six\\nlifted\\nmine/\\napi.key\\n' >.gitignore
        mkdir mine; mv seven mine/secrets""")
    repo.save()
    repo.sh("rm -r gone six; sed -i '/six/d; /lifted/d' .gitignore")
    repo.save()
    assert "HUSH" not in ways_out(repo)[1]
    made = in_git(repo, repo.json("commit", early, "-m", "early"))
    assert "open-one" in made and "HUSH" not in made


def test_a_secret_stays_at_home_when_it_is_copied_or_moved(mounted):
    mounted.repo().sh("""printf '.env*\\n!.env.example\\ndist/\\n*~\\n*.pem\\n' >.gitignore
        echo KEY=open-default >.env.example; git add -A; git commit -qm rules""")
    first = mounted.save()
    for step in (
        "cp .env.example .env; cp .env.example defaults; echo KEY=HUSH-one >.env",
        "cp .env notes; cp .env .env.example; echo HUSH-two >a.pem; echo HUSH-three >draft",
        "mv a.pem moved; echo more >>moved; mkdir dist; echo open-source >token.js",
        "sed -i s/three/four/ draft; cp token.js dist; echo open-built >dist/b; cp dist/b vendored",
        "mv draft dist/draft; mv token.js token.js~; echo open-saved >token.js",
    ):
        mounted.sh(step)
        last = mounted.save()
    public = ["open-default", "open-built", "open-saved"]
    assert "open-source" in assert_stays_at_home(mounted, first, last, public)


REPOSITORIES = """git clone -q --bare . mirror.git; git init -q --separate-git-dir=meta inner
    git init -q --bare broken; mkdir .hg; echo HUSH >.hg/hgrc; echo open-file >c
    for d in mirror.git meta broken; do git -C $d config remote.x.url https://me:HUSH@host; done"""


def test_a_repository_stays_at_home_whatever_its_folder_is_called(repo):
    repo.sh("git init -q --bare fixture; echo open-fixture >fixture/description; git add fixture")
    first = repo.save()
    repo.sh(REPOSITORIES)
    repo.save()
    repo.sh("rm -r broken/HEAD broken/objects")
    assert "open-fixture" in assert_stays_at_home(repo, first, repo.save(), ["open-file"])
    assert "HUSH@host" in ways_out(repo, "--with-git")[1]
    with open_store(repo) as store:
        assert git_directories(store.tree()) == [b".git", b"meta", b"mirror.git"]


def test_a_repository_that_a_release_recorded_as_normal_stays_at_home(folder, released):
    def old(*words):
        run_detached([released / "ckptfs", "-C", folder.root, *words], "/")

    folder.repo()
    old("mount")
    old("unmount")
    old("save", "-m", "before")
    folder.sh(REPOSITORIES)
    old("save", "-m", "after")
    saved = {each.message: each.id for each in Workspace(folder.root).log()}
    assert_stays_at_home(folder, saved["before"], saved["after"], ["open-file"])


def test_losing_such_a_repository_makes_a_checkpoint(mounted):
    mounted.sh("git init -q --bare .bare")
    mounted.save()
    mounted.sh("echo token >>.bare/config")
    mounted.sh("python3 -c 'import shutil; shutil.rmtree(\".bare\")'")
    mounted.save()
    assert "risky" in [each.trigger for each in Workspace(mounted.root).log()]


def test_vims_swap_file_neither_leaves_nor_outlives_a_purge(mounted):
    mounted.repo().sh("echo .env >.gitignore; echo KEY=HUSH-12345 >.env")
    first = mounted.save()
    keys = "-c 'normal oDEBUG=1' -c preserve -c '!ckptfs save' -c wq"
    mounted.sh(f"echo open-file >c; vim -u NONE -N --not-a-term {keys} .env </dev/null")
    swaps = list(mounted.root.glob(".checkpoints/*/.env.swp"))
    assert any(b"HUSH" in swap.read_bytes() for swap in swaps)
    assert_stays_at_home(mounted, first, mounted.save(), ["open-file"])
    assert ".env.swp" in mounted.json("purge", ".env", "--ignore")["paths"]
    mounted.sh(f"vim -u NONE -N --not-a-term {keys} .env </dev/null")
    mounted.unmount()
    assert not holds_anywhere(mounted.place.store, b"HUSH")


@pytest.mark.parametrize("lines", [1, 100])
def test_purge_takes_copies_and_names_every_other_holder(repo, lines):
    secret = "".join(f"KEY_{n}=sk-live-{n:04}-x\n" for n in range(lines))
    pasted = [f"pasted{n}" for n in range(20)]
    files = {"db.yml": secret, "db copy.yml": secret, "db.yml.bak": "KEY=older-secret-1\n"}
    files |= {"sedX1b2Qz": secret + "#", "#db.yml#": "unsaved", ".other.swp": secret + "x"}
    files |= {"db_old.yml": secret + "own", "old": "use older-secret-1", "plain": "sk-live"}
    files |= {name: f"{name}:sk-live-0000-x;" for name in pasted}
    for name, text in files.items():
        (repo.root / name).write_text(text)
    (repo.root / "large").write_bytes(os.urandom(300_000) + b"sk-live-0000-x")
    repo.save()
    preview = repo.json("purge", "-n", "db.yml")
    assert preview["paths"] == ["#db.yml#", "db copy.yml", "db.yml", "db.yml.bak", "sedX1b2Qz"]
    assert preview["same_lines"] == sorted([".other.swp", "db_old.yml", "large", "old", *pasted])
    said = repo.ckptfs("purge", "db.yml").stdout
    assert all(name in said for name in preview["paths"] + preview["same_lines"])
    assert not holds_anywhere(repo.place.store, b"unsaved")
