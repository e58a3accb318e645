"""The classes of path, held against what the real git says."""

import os
import random
import re
import subprocess

import pytest

from ckptfs.git.patterns import Patterns
from ckptfs.ignore.classifier import MAX_PATTERN_BYTES, Classifier, is_rule_file, rule_scope


@pytest.fixture(autouse=True)
def git_settings(home):
    (home / ".gitconfig").write_text(
        '[user]\nname = t\nemail = t@example.invalid\n[protocol "file"]\nallow = always\n'
    )


def sh(directory, script):
    subprocess.run(["sh", "-ec", script], cwd=directory, check=True, capture_output=True)


def write(root, files):
    for name, text in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())


def classifier(root):
    def read(path):
        assert not path.startswith((b"/", b"../"))
        file = root / os.fsdecode(path)
        return file.read_bytes() if file.is_file() and not file.is_symlink() else None

    return Classifier(read, lambda path: os.path.lexists(root / os.fsdecode(path)), str(root))


def classes(subject, names):
    """A name that ends in a slash is a directory."""
    subject = subject if isinstance(subject, Classifier) else classifier(subject)
    return {name: subject.classify(name.rstrip("/").encode(), name.endswith("/")) for name in names}


def expect(subject, **names_by_class):
    wanted = {name: kind for kind, names in names_by_class.items() for name in names.split()}
    assert classes(subject, wanted) == wanted


def assert_agrees_with_git(root, *checkouts):
    """Each path is asked of the innermost checkout that holds it."""
    subject = classifier(root)
    tops = [root / name for name in checkouts] + [root]
    paths = [path for path in root.rglob("*") if ".git" not in path.relative_to(root).parts]
    assert paths
    for top in tops:
        asked = [path for path in paths if top in path.parents]
        paths = [path for path in paths if top not in path.parents]
        names = b"\0".join(b"./" + bytes(path.relative_to(top)) for path in asked)
        command = ["git", "check-ignore", "-z", "--stdin"]
        result = subprocess.run(command, cwd=top, input=names, capture_output=True)
        assert result.returncode in (0, 1), result.stderr
        ignored = {top / os.fsdecode(name) for name in result.stdout.split(b"\0") if name}
        ours = {
            path
            for path in asked
            if subject.classify(bytes(path.relative_to(root)), path.is_dir()) == "quiet"
        }
        assert ours == ignored, [(str(p), p.read_bytes()) for p in root.rglob(".gitignore")]


NAMES = ["a", "b", "ab", "ba", "a.b", "A", "1", "a b", "a ", "#a", "!a", "é", "-", "]", "a\nb"]
PIECES = [
    *["a", "b", "*", "/"] * 4,
    *["**", "**/", "/**", "/**/", "?", ".", " ", "\\ ", "\\#", "\\!", "#", "\\", "é", "A", "***"],
    *["[ab]", "[!a]", "[^b]", "[a-c]", "[c-a]", "[]a]", "[a-]", "[", "[[:digit:]]", "[[:upper:]-]"],
    *["[[:nope:]]", "[\\]]", "[/]", "[[:a]"],
]


def random_patterns(rng):
    lines = [
        "!" * (rng.random() < 0.3) + "".join(rng.choices(PIECES, k=rng.randint(1, 4)))
        for _ in range(rng.randint(1, 5))
    ]
    # On `a**/b` git 2.39 departs from its own manual, which we follow.
    lines = [line for line in lines if not re.match(r"[^*?\[\\]*[^*?\[\\/!]\*\*", line)]
    return "\ufeff" * (rng.random() < 0.1) + rng.choice(["\n", "\r\n"]).join(lines)


def test_random_patterns_agree_with_git(tmp_path):
    rng = random.Random(4)
    folders = ["", "aa/", "aa/aa/", "aa/bb/", "bb/", "bb/a.a/aa/"]
    write(tmp_path, {folder + name: "" for folder in folders for name in NAMES})
    sh(tmp_path, "git init -q; git add aa/a bb/a.a/aa/b")
    for _ in range(int(os.environ.get("CKPTFS_TEST_ROUNDS", 150))):
        files = [".gitignore", "aa/.gitignore", "aa/bb/.gitignore", ".git/info/exclude"]
        write(tmp_path, {name: random_patterns(rng) for name in files})
        assert_agrees_with_git(tmp_path)


@pytest.mark.parametrize(
    "shape",
    [
        "git init -q; git add -f .",
        "git init -q; git add -f .; git update-index --index-version 4",
        "git init -q; git add -f keep; git add -fN out",
        "git init -q --object-format=sha256; git add -f .",
        "git init -q; git add -f .; git update-index --split-index;"
        " git rm -q --cached keep/3.log; : >late.log; git add -f late.log",
    ],
)
def test_tracked_files_are_not_ignored_in_any_index_format(tmp_path, shape):
    names = [f"keep/{n}.log" for n in range(70)] + ["out/" + "long" * 50, "out/z", "x.log"]
    write(tmp_path, {".gitignore": "*.log\nout/\n", **dict.fromkeys(names, "")})
    sh(tmp_path, shape)
    write(tmp_path, {"keep/new.log": "", "out/new": ""})
    assert_agrees_with_git(tmp_path)
    expect(tmp_path, normal="keep/1.log out/z out/", quiet="keep/new.log out/new")


def test_nested_repositories_submodules_and_worktrees_have_their_own_rules(tmp_path):
    root = tmp_path / "root"
    write(tmp_path / "lib", {".gitignore": "*.o\n", "kept.o": ""})
    sh(tmp_path / "lib", "git init -q; git add -f .; git commit -qm one")
    write(
        root, {".gitignore": "*.log\ntrees/\nclone/\n", "old.log": "", "node_modules/fork.js": ""}
    )
    sh(
        root,
        "git init -q; git add -f .; git submodule add ../lib sub; git commit -qm one;"
        " git clone -q ../lib clone; git worktree add -q trees/one; git worktree add -q ../linked;"
        " echo private >>.git/info/exclude;"
        " for d in . sub clone trees/one ../linked; do touch $d/a.log $d/a.o $d/private; done",
    )
    for checkout in ("sub", "clone", "trees/one"):
        expect(root, repository=f"{checkout}/.git")
    expect(
        root,
        normal="sub/a.log sub/kept.o sub/private clone/a.log trees/one/a.o trees/one/old.log"
        " trees/one/node_modules/fork.js",
        quiet="a.log sub/a.o clone/a.o trees/one/a.log trees/one/private",
    )
    expect(tmp_path / "linked", normal="old.log node_modules/fork.js", quiet="a.log private")
    sh(root, "git rm -rq node_modules; rm -r trees/one/node_modules ../linked/node_modules")
    assert_agrees_with_git(root, "sub", "clone", "trees/one")
    assert_agrees_with_git(tmp_path / "linked")


def test_a_folder_inside_a_repository_follows_it(tmp_path):
    inner = tmp_path / "apps/web"
    write(tmp_path, {".gitignore": "*.log\n/apps/web/out\nscratch/\n", "apps/.gitignore": "/web/x"})
    write(inner, dict.fromkeys(["a.log", "kept.log", "out/a", "x", "y/x", "z"], ""))
    sh(tmp_path, "git init -q; git add -f apps/web/kept.log; mkdir scratch")
    assert_agrees_with_git(inner)
    expect(inner, quiet="a.log out/a x", normal="kept.log y/x")
    expect(tmp_path / "scratch", normal="notes.txt")


def test_personal_excludes_and_letter_case(tmp_path):
    write(tmp_path, {".gitignore": "Build/\n", "build/a": "", "a.bak": "", "b.orig": ""})
    sh(tmp_path, "git init -q; mkdir -p ~/.config/git; echo '*.bak' >~/.config/git/ignore")
    subject = classifier(tmp_path)
    expect(subject, quiet="a.bak", normal="build/a b.orig")
    sh(
        tmp_path,
        "echo '*.orig' >~/mine; git config -f ~/more core.excludesFile '~/mine';"
        " git config --global include.path more; git config core.ignoreCase true",
    )
    assert_agrees_with_git(tmp_path)
    assert not subject.refresh()
    expect(subject, quiet="build/a b.orig", normal="a.bak")


def test_defaults(tmp_path):
    write(tmp_path, {"env/pyvenv.cfg": "", "a/target/CACHEDIR.TAG": "", "pyvenv.cfg": ""})
    write(tmp_path, {".gitignore": ".env\n"})
    expect(
        tmp_path,
        skipped="node_modules/ a/node_modules/b/c env/ env/bin/python a/target/x"
        " a/__pycache__/m.pyc node_modules/p/.git/HEAD .ckptfs-stage-1/0",
        normal="a/ node_modules src/target/x pyvenv.cfg .gitignore",
        quiet=".env",
        repository=".git/ .git/refs/heads/node_modules/x a/.git a/.git/HEAD",
    )


def test_defaults_never_skip_a_tracked_file(tmp_path):
    write(tmp_path, dict.fromkeys(["node_modules/p/fix.js", "env/pyvenv.cfg", "env/run.sh"], ""))
    sh(tmp_path, "git init -q; git add node_modules")
    subject = classifier(tmp_path)
    assert not subject.needs_index(b".git/index")
    expect(
        subject,
        normal="node_modules/ node_modules/p/ node_modules/p/fix.js",
        skipped="node_modules/q/ node_modules/p/other.js env/run.sh",
    )
    assert subject.needs_index(b".git/index")
    sh(tmp_path, "git add env/run.sh")
    subject.forget(b".git/index")
    expect(subject, normal="env/run.sh", skipped="env/pyvenv.cfg")


def test_a_worktrees_index_outside_the_workspace_is_watched(tmp_path):
    sh(tmp_path, "git init -q main; cd main; git commit -qm 1 --allow-empty; git worktree add ../w")
    write(tmp_path / "w", {"node_modules/a": ""})
    subject = classifier(tmp_path / "w")
    expect(subject, skipped="node_modules/a")
    assert not subject.refresh()
    sh(tmp_path / "w", "git add .")
    assert subject.refresh()
    expect(subject, normal="node_modules/a")


@pytest.mark.parametrize(
    "start, newline", [("", "\n"), ("\ufeff", "\r\n"), ("\n", "  \n"), ("", "\r")]
)
def test_ckptignore(tmp_path, start, newline):
    lines = ["data/", "# a note", "*.iso", "!small.iso", "!__pycache__", "!node_modules/mine/"]
    write(tmp_path, {".ckptignore": start + newline.join(lines), "sub/.ckptignore": "/x\n!*.iso"})
    expect(
        tmp_path,
        skipped="data/ a/data/b big.iso sub/x node_modules/other/a node_modules/a a/node_modules/",
        normal="data small.iso x sub/big.iso __pycache__/m.pyc node_modules/ node_modules/mine/a",
    )


def test_ckptignore_reaches_into_git_only_by_name(tmp_path):
    write(tmp_path, {".ckptignore": "logs/\n*.pack\n.*\n.git/lfs/\nvendor/.git\n"})
    expect(
        tmp_path,
        repository=".git/logs/HEAD .git/objects/a.pack sub/.git",
        skipped="logs/a .git/lfs/a vendor/.git/HEAD vendor/.git",
    )


@pytest.mark.parametrize(
    "text, words",
    [("a\n".encode("utf-16"), "UTF-8"), (b"a\n" * MAX_PATTERN_BYTES, "256 KiB")],
    ids=["utf-16", "huge"],
)
def test_an_unusable_ckptignore_skips_nothing_and_says_so(tmp_path, text, words):
    write(tmp_path, {".ckptignore": text})
    subject = classifier(tmp_path)
    expect(subject, normal="a")
    assert words in subject.warnings[0]
    write(tmp_path, {".ckptignore": "a\n"})
    subject.forget(b".ckptignore")
    expect(subject, skipped="a")
    assert subject.warnings == []


def test_forgetting(tmp_path):
    subject = classifier(tmp_path)
    expect(subject, normal="a/b/c a/d/e f/g")
    write(tmp_path, {"a/b/pyvenv.cfg": "", "a/.gitignore": "e\n"})
    for path in (b"a/b/pyvenv.cfg", b"a/.gitignore"):
        assert is_rule_file(path)
        subject.forget(path)
    expect(subject, skipped="a/b/c", quiet="a/d/e")
    sh(tmp_path, "mv a z; git init -q; echo g >.git/info/exclude")
    subject.forget(b"a")
    subject.forget(b".git/info/exclude")
    expect(subject, normal="a/b/c a/d/e", skipped="z/b/c", quiet="f/g")


def test_rule_scope():
    paths = b".ckptignore a/CACHEDIR.TAG a/.git/index .git/worktrees/w/index .gitignore a/index"
    assert [rule_scope(path) for path in paths.split()] == [b"", b"a", b"a", b"", None, None]


def test_a_damaged_index_tracks_nothing(tmp_path):
    write(tmp_path, {".gitignore": "a\n", "a": ""})
    sh(tmp_path, "git init -q; git add -f .; truncate -s 50 .git/index")
    expect(tmp_path, quiet="a")


def test_many_stars_do_not_take_forever():
    patterns = Patterns(b"*a" * 30 + b"b\n" + b"**/a/" * 30 + b"b\n")
    assert patterns.verdict(b"a/" * 100 + b"a" * 200, False) is None
    assert patterns.verdict(b"a/" * 100 + b"b", False)


def test_every_version_control_folder_is_a_repository(tmp_path):
    write(tmp_path, {".ckptignore": "store/\n.hg/cache/\n", ".gitignore": ".jj\n"})
    names = [".jj/", ".jj/repo/store/x", "sub/.hg/store/x", ".hg/cache/x", "store/x"]
    assert list(classes(tmp_path, names).values()) == ["repository"] * 3 + ["skipped"] * 2


def test_a_very_deep_path_is_classified(tmp_path):
    deep = Classifier({b".gitignore": b"*.log"}.get, lambda path: False)
    assert deep.classify(b"d/" * 1500 + b"x.log", False) == "quiet"


def test_a_git_directory_is_a_repository_whatever_its_name(tmp_path):
    sh(
        tmp_path,
        """git init -q --separate-git-dir=meta; git init -q --bare fixture.git
        git add -A; git commit -qm first; git clone -q --bare . mirror
        git -C mirror worktree add -q inner; mkdir -p plain.git/objects""",
    )
    expect(
        tmp_path,
        repository="meta/ meta/config mirror/ mirror/anything mirror/refs/heads/ mirror/inner/.git",
        normal="fixture.git/ fixture.git/config plain.git/objects/ mirror/inner/ mirror/inner/a",
    )
    expect(tmp_path / "mirror", repository="config objects/ hooks/x", normal="notes inner/config")


def test_a_git_directory_is_noticed_when_it_is_made_and_until_it_is_gone(tmp_path):
    subject = classifier(tmp_path)

    def change(script, path):
        sh(tmp_path, script)
        assert is_rule_file(path)
        subject.forget(path)

    expect(subject, normal="meta/config a")
    change("git init -q --separate-git-dir=meta", b"meta/HEAD")
    expect(subject, repository="meta/config")
    subject.forget(b".git")
    expect(subject, normal="a")
    change("echo a >meta/info/exclude", b"meta/info/exclude")
    expect(subject, quiet="a")
    change("touch a; git add -f a", b"meta/index")
    expect(subject, normal="a")
    change("rm meta/HEAD", b"meta/HEAD")
    expect(subject, repository="meta/config meta/objects/ab/cd")
    subject.forget(b"meta")
    expect(subject, normal="meta/config")
