"""Files and commands that are easy to misjudge."""

import os
import random
import struct
import zlib

import pytest

from ckptfs import Workspace
from tests.restore.review.listing import edit_of
from tests.turns import Agent, edited_lines

REPOSITORY = "git init -q -b main; seq 20 >f; git add .; git commit -qm first"


def listed(workspace):
    files = workspace.review(".")
    return {os.path.basename(file.path): list(map(edit_of, file.hunks)) for file in files}


def undo_all(workspace):
    hunks = [hunk.id for file in workspace.review(".") for hunk in file.hunks]
    assert workspace.review_undo(hunks).applied
    assert listed(workspace) == {}


def test_a_missing_file_of_revisions_to_ignore_costs_blame_no_commit(project, in_project, tmp_path):
    project.sh(f"cd {tmp_path}; {REPOSITORY}")
    project.sh(f"git clone -q {tmp_path} .; git config blame.ignoreRevsFile .missing")
    assert {line.subject for line in in_project.blame("f")} == {"first"}


def test_a_command_line_that_starts_with_ckptfs_is_reviewed(project, in_project):
    project.sh("seq 5 >f")
    project.sh("ckptfs --version; sed -i s/3/three/ f && echo done", "claude")
    assert listed(in_project) == {"f": ["-3 +three"]}


def test_a_missing_final_newline_is_no_conflict(project, in_project):
    project.sh(r"printf 'a\nb' >f")
    project.sh(r"printf '\nAGENT\n' >>f", "appender")
    project.sh("echo MINE >>f")
    assert in_project.undo(by="appender").applied
    assert (project.root / "f").read_text() == "a\nb\nMINE\n"


def test_utf16_is_text_for_a_reader_and_bytes_for_git(project, in_project, tmp_path):
    def write(text, actor=None):
        (tmp_path / "f").write_bytes(text.encode("utf-16"))
        project.sh(f"cp {tmp_path}/f f", actor)

    text = "".join(f"línea {number}\r\n" for number in range(10, 30))
    write(text)
    write(by_agent := text.replace("11", "AGENT"), "translator")
    write(by_agent.replace("28", "MINE"))
    edits = ["-línea 11", "+línea AGENT"]
    assert listed(in_project) == {"f": [" ".join(edits)]}
    (found,) = in_project.search("línea AGENT", "f")
    assert (found.line, found.text, found.actor) == (2, "línea AGENT", "translator")

    changes = in_project.changes(by="translator")
    assert [(file.added, file.removed) for file in changes.files(stat=True)] == [(1, 1)]
    assert list(edited_lines(changes.patch(decode=True)).values()) == [edits]
    (tmp_path / "f").write_bytes(text.encode("utf-16"))
    project.sh(f"cd {tmp_path}; git apply -p2", input=b"".join(changes.patch()).decode())
    assert (tmp_path / "f").read_bytes() == by_agent.encode("utf-16")

    undo_all(in_project)
    assert (project.root / "f").read_bytes() == text.replace("28", "MINE").encode("utf-16")


def icon(seed):
    """Draw a 16 by 16 PNG, with the chunks that an icon editor puts before the pixels."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + zlib.crc32(kind + data).to_bytes(4)

    rng = random.Random(seed)
    colour, width = rng.randbytes(3) + b"\xff", rng.randrange(2, 14)
    rows = (b"\0" + (colour * (row * width % 16)).ljust(64, b"\0") for row in range(16))
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        [
            chunk(b"IHDR", struct.pack(">IIBBBBB", 16, 16, 8, 6, 0, 0, 0)),
            chunk(b"sBIT", b"\x08" * 4),
            chunk(b"pHYs", struct.pack(">IIB", 3780, 3780, 1)),
            chunk(b"tEXt", b"Software\0www.inkscape.org"),
            chunk(b"IDAT", zlib.compress(b"".join(rows))),
            chunk(b"IEND", b""),
        ]
    )


def test_two_unrelated_icons_are_no_rename(project, in_project, tmp_path):
    for seed, name in enumerate(["cut.png", "paste.png"]):
        (tmp_path / name).write_bytes(icon(seed))
    project.sh(f"cp {tmp_path}/cut.png .")
    before = in_project.pin("now")
    project.sh(f"cp {tmp_path}/paste.png .; rm cut.png", "designer")
    rows = in_project.timeline(by="designer").rows
    in_log = [file for row in rows for file in row.files]
    for files in (in_log, in_project.diff(by="designer"), in_project.diff(before, paths=["."])):
        assert sorted(file.change for file in files) == ["added", "deleted"]
    assert {version.old_path for version in in_project.history("paste.png")} == {None}


def test_making_a_virtual_environment_deletes_nothing(project, in_project):
    project.sh("echo gone >gone; rm gone; python -m venv --without-pip .venv")
    assert (project.root / ".venv/lib64").is_symlink()
    deleted = in_project.history(".", deleted=True)
    assert [os.path.basename(version.path) for version in deleted] == ["gone"]


def test_review_outlives_the_deletion_and_return_of_the_repository(project, in_project):
    project.sh(REPOSITORY)
    project.sh("sed -i s/^2$/two/ f; git commit -qam agent", "claude")
    assert listed(in_project) == {"f": ["-2 +two"]}
    project.sh("rm -rf .git", "remover")
    assert in_project.undo(by="remover").applied
    assert project.sh("git log -1 --format=%s").stdout == "agent\n"
    assert listed(in_project) == {"f": ["-2 +two"]}


def test_a_move_to_an_ignored_name_is_listed_and_undone(project, in_project):
    project.sh(f"echo '*.bak' >.gitignore; {REPOSITORY}")
    project.sh("mv f f.bak", "claude")
    assert list(listed(in_project)) == ["f.bak"]
    undo_all(in_project)
    assert project.sh("ls; git status --short").stdout == "f\n"


def test_ignored_work_and_hooks_are_listed_but_build_output_is_not(project, in_project):
    project.sh(rf"printf '.env\nbuild/\n' >.gitignore; echo MODE=test >.env; {REPOSITORY}")
    project.sh("sed -i s/test/live/ .env", "claude")
    project.sh("echo 'exit 0' >.git/hooks/pre-commit", "claude")
    project.sh("mkdir build; cp f build/f.js", "claude")
    assert listed(in_project) == {".env": ["-MODE=test +MODE=live"], "pre-commit": ["+exit 0"]}
    undo_all(in_project)
    assert (project.root / ".env").read_text() == "MODE=test\n"
    assert not (project.root / ".git/hooks/pre-commit").exists()
    assert (project.root / "build/f.js").exists()


@pytest.mark.parametrize(
    ("name", "script", "words"),
    [
        ("Cargo.lock", "s/0$/0.1/", "Generated file changed in 10 places, +10 -10 lines"),
        ("f.py", "/0$/s/=/ = /", "Reformatted in 10 places, +10 -10 lines"),
    ],
)
def test_a_lock_file_and_a_reformatting_are_one_item(project, in_project, name, script, words):
    project.sh(f"seq -f v=%g 100 >{name}")
    original = (project.root / name).read_bytes()
    project.sh(f"sed -i '{script}' {name}", "claude")
    assert listed(in_project) == {name: [f"{words}, not shown"]}
    assert in_project.read_without_hunks(name, 10_000) == original
    undo_all(in_project)
    assert (project.root / name).read_bytes() == original

    project.sh(f"sed -i '{script}' {name}", "claude")
    in_project.review_keep(in_project.review(name)[0].hunks[0].id)
    assert listed(in_project) == {}
    assert in_project.read_without_hunks(name, 10_000) is None


def test_a_hunk_of_two_turns_names_both(project, in_project):
    project.sh("seq 5 >f")
    Agent(project).turn("spell it", "sed -i s/3/three/ f")
    Agent(project, "codex").turn("shout it", "sed -i s/three/THREE/ f")
    (hunk,) = in_project.review("f")[0].hunks
    first, second = hunk.turns
    printed = project.ckptfs("review", "--list", "--", "f").stdout
    assert f'by claude, t{first.turn} "spell it"\n' in printed
    assert f'and by codex, t{second.turn} "shout it"\n' in printed


@pytest.mark.parametrize(
    ("check_out", "inside"),
    [
        ("git clone -q up main; git -C main worktree add -q --track -b own ../top origin/main", ""),
        ("git clone -q up top", "sub"),
    ],
    ids=["linked worktree", "subfolder"],
)
def test_git_writes_nothing_to_review_where_its_repository_is_outside(
    make_folder, check_out, inside
):
    outer = make_folder(".")
    outer.sh(
        "git init -q -b main up; cd up; mkdir sub; seq 20 >sub/f; git add .; git commit -qm first;"
        " git switch -qc other; sed -i s/^2$/other/ sub/f; echo new >sub/new; git add .;"
        f" git commit -qm other; git switch -q main; cd ..; {check_out};"
        " cd up; sed -i s/^9$/pulled/ sub/f; git commit -qam more"
    )
    folder = make_folder(f"top/{inside}").mount()
    with Workspace(folder.root) as workspace:
        for command in ("git pull -q", "git switch -q other"):
            folder.sh(command, "claude", {"GIT_DISCOVERY_ACROSS_FILESYSTEM": "1"})
            assert listed(workspace) == {}, command
        folder.sh("sed -i s/^5$/five/ $(find . -name f)", "claude")
        assert listed(workspace) == {"f": ["-5 +five"]}
