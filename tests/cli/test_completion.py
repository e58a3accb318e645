"""Tab completion: what is offered, and what real shells make of it."""

import os
import sqlite3
import sys

import pytest

from ckptfs.cli import completion, grammar, recorded_names
from ckptfs.cli.table import COMMANDS
from tests.cli.test_terminal import SHELLS, terminal
from tests.turns import Agent

ODD_NAME = "odd $(touch ran) `touch ran` 'a' \"b\" *é!x \\ [z]"


def offered(*words):
    kind, *lines = completion.answer([str(word) for word in words])
    return [line.partition("\t")[0] for line in lines] if kind == "words" else kind


@pytest.fixture
def worked(mounted):
    mounted.ckptfs("run", "--as", "robot", "--", "sh", "-c", "mkdir sub; echo 1 >'my notes'")
    mounted.save("good")
    mounted.save(ODD_NAME)
    return mounted


@pytest.mark.parametrize("name", COMMANDS)
def test_every_declared_flag_is_offered(name):
    usage = grammar.parser_for(name, grammar.load(name)).format_help().partition("\noptions:")[2]
    flags = offered(name, "-")
    assert name in offered("") and "--json" in flags
    assert all(flag in usage for flag in flags)
    first = [line.split()[0].rstrip(",") for line in usage.splitlines() if line.startswith("  -")]
    assert set(first) <= set(flags)


def test_each_place_offers_its_own_kind(worked, monkeypatch):
    assert offered("restore", "") == [] and offered("nonsense", "") == []
    assert offered("-C", worked.root, "restore", "g") == ["good"]
    monkeypatch.chdir(worked.root)
    newest = str(worked.json("log")[0]["id"])
    assert offered("restore", "-n", "")[:4] == ["latest", ODD_NAME, "good", newest]
    assert offered("restore", "good", "") == offered("diff", "1", "--", "") == "files"
    assert offered("diff", "1..g") == ["1..good"] and offered("diff", "1", "n") == ["now"]
    assert offered("list", "--by", "r") == ["robot"] and offered("undo", "--by=r") == ["--by=robot"]
    assert worked.json("sessions")[0]["id"] in offered("undo", "--session", "")
    assert offered("setup", "cl") == ["claude"] and offered("config", "mod") == ["mode"]
    assert offered("-C", "") == offered("fork", "1", "") == "folders"
    assert offered("run", "--", "") == "programs" and offered("save", "-m", "") == []


def test_turns_are_offered_with_their_prompts(mounted):
    Agent(mounted).turn("add a cart", "echo 1 >cart")
    Agent(mounted, "codex").turn("add a total", "echo 2 >total")
    newer, older = (turn["row"] for turn in mounted.json("log", "--turns"))
    assert list(completion.answer(["-C", str(mounted.root), "undo", "--turn", ""])) == [
        "words",
        "latest\tthe newest",
        f"{newer}\tcodex: add a total",
        f"{older}\tclaude: add a cart",
    ]


def test_a_stuck_recorder_is_not_waited_for(worked):
    with worked.paused("recorder"):
        assert "good\t" in worked.ckptfs("--complete", "restore", "g", timeout=30).stdout


def test_a_locked_store_offers_nothing(worked, monkeypatch):
    worked.unmount()
    monkeypatch.setattr(recorded_names, "_PATIENCE", 0.1)
    db = sqlite3.connect(f"{worked.place.store}/history.db")
    db.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
    assert offered("-C", worked.root, "restore", "g") == []
    db.close()
    assert offered("-C", worked.root, "restore", "g") == ["good"]


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_in_a_real_shell(worked, shell, tmp_path):
    # In place of running the completed line, this notes the words that it would get.
    spy, noted = tmp_path / "bin/ckptfs", tmp_path / "noted"
    spy.parent.mkdir()
    real = os.path.join(os.path.dirname(sys.executable), "ckptfs")
    spy.write_text(
        f'#!/bin/sh\ncase $1 in --complete|shell-init) exec {real} "$@";; esac\n'
        f"printf '%s\\n' \"$@\" >{noted}\n"
    )
    spy.chmod(0o755)
    program, start_up = SHELLS[shell]
    with terminal(f"env LANG=C.UTF-8 {program}", term="xterm") as type_line:
        type_line(f'{start_up}; export PATH="{spy.parent}:$PATH"; cd {worked.root}')
        for keys, words in {
            "resto\t go\t --dry\t my\t": ["restore", "good", "--dry-run", "my notes"],
            "show od\t": ["show", ODD_NAME],
            "show odd\\ \t": ["show", ODD_NAME],
            "show 'od\t": ["show", ODD_NAME],
            'show "od\t': ["show", ODD_NAME],
            "diff 1..go\t": ["diff", "1..good"],
            "log --by=ro\t": ["log", "--by=robot"],
            "-C su\t undo --by ro\t": ["-C", "sub", "undo", "--by", "robot"],
        }.items():
            type_line(f"ckptfs {keys}")
            assert [word.rstrip("/") for word in noted.read_text().splitlines()] == words, keys
    assert not (worked.root / "ran").exists()


@pytest.mark.parametrize("shell", SHELLS)
def test_completion_can_be_had_alone(shell, folder):
    alone = folder.ckptfs("shell-init", shell, "--completion").stdout
    assert "--complete" in alone and "__ckptfs_remount" not in alone
    assert folder.ckptfs("shell-init", shell).stdout.endswith(alone)
