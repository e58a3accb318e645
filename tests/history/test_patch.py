"""`show --patch` against the real `git apply`."""

import os
import random
import shutil
import subprocess

import pytest

from ckptfs import Workspace

NAMES = [b"a", b"b c", b"tab\there", b'q"uote\\', b"new\nline", b"\xff\xfe", "é".encode(), b"-x "]


def as_git_sees(root):
    found = {}
    for directory, folders, files in os.walk(os.fsencode(root)):
        for path in (os.path.join(directory, name) for name in folders + files):
            key = os.path.relpath(path, os.fsencode(root))
            if os.path.islink(path):
                found[key] = ("link", os.readlink(path))
            elif os.path.isfile(path):
                with open(path, "rb") as file:
                    found[key] = (os.stat(path).st_mode & 0o100, file.read())
    return found


def random_content(rng):
    lines = [
        rng.choice([b"one\n", b"two\r\n", b"caf\xe9\n", b"-- x\n", b"@@ y\n"]) for _ in range(9)
    ]
    binary = b"\0" + rng.randbytes(rng.choice([1, 51, 150_000]))
    return rng.choice([b"", b"".join(lines), b"".join(lines) + b"no newline", binary])


def clear(path):
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def random_edit(rng, root):
    def pick():
        parent = os.path.join(root, rng.choice(NAMES))
        is_folder = os.path.isdir(parent) and not os.path.islink(parent)
        return (
            os.path.join(parent, rng.choice(NAMES)) if is_folder and rng.random() < 0.7 else parent
        )

    path, other = pick(), pick()
    action = rng.choice(["write", "write", "write", "chmod", "link", "folder", "move", "remove"])
    is_file = os.path.isfile(path) and not os.path.islink(path)
    if action == "chmod":
        if is_file:
            os.chmod(path, os.stat(path).st_mode ^ 0o111)
    elif action == "move":
        if os.path.lexists(path) and not os.path.lexists(other) and not other.startswith(path):
            os.rename(path, other)
    else:
        if not (is_file and action == "write"):
            clear(path)
        if action == "write":
            with open(path, "wb") as file:
                file.write(random_content(rng))
        elif action == "link":
            os.symlink(b"nowhere/" + rng.choice(NAMES), path)
        elif action == "folder":
            os.mkdir(path)


def git_apply(directory, patch, *options):
    command = ["git", "apply", "--allow-empty", *options]
    done = subprocess.run(command, input=patch, cwd=directory, capture_output=True)
    assert done.returncode == 0, (done.stderr, patch[:2000])


@pytest.mark.parametrize("seed", range(2))
def test_each_checkpoints_patch_turns_the_tree_before_into_its_own(mounted, tmp_path, seed):
    rng, replica = random.Random(seed), tmp_path / "replica"
    replica.mkdir()
    with Workspace(mounted.root) as workspace:
        workspace.config("mode", "chat")
        applied = workspace.save().id
        for _ in range(30):
            for _ in range(6):
                random_edit(rng, os.fsencode(mounted.root))
            newest = workspace.save().id
            for number in range(applied + 1, newest + 1):
                git_apply(replica, b"".join(workspace.changes(number).patch()))
            applied = newest
            assert as_git_sees(replica) == as_git_sees(mounted.root)


def test_the_command_prints_a_patch_that_applies_both_ways(mounted, tmp_path):
    mounted.sh(r"printf 'a\0b' >bin; seq 100000 >old; printf 'caf\351\r\n' >latin")
    start, before = mounted.save(), as_git_sees(mounted.root)
    replica = shutil.copytree(mounted.root, tmp_path / "replica")
    mounted.sh(r"printf 'c\0d' >bin; mv old new; echo 21 >>new; chmod +x latin; ln -s new link")
    patch = tmp_path / "patch"
    mounted.sh(f"ckptfs diff {start} --binary >{patch}")
    assert b"rename from old\nrename to new\n" in patch.read_bytes()
    git_apply(replica, patch.read_bytes())
    assert as_git_sees(replica) == as_git_sees(mounted.root)
    git_apply(replica, patch.read_bytes(), "--reverse")
    assert as_git_sees(replica) == before
