"""What a reader sees on a terminal of 100 columns and 24 lines."""

import sys

import pytest

from ckptfs import Workspace
from ckptfs.cli import explanation, log_lines, output
from ckptfs.history.titles import title_of
from tests.turns import Agent


def on_terminal(monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.setenv("NO_COLOR", "1")


def test_a_row_keeps_its_worst_news_and_sessions_differ(mounted, monkeypatch):
    mounted.repo()
    long = "a_name_that_takes_a_good_deal_of_room"
    Agent(mounted, session="019a0001-x").turn("整理" * 40, f"touch {long}1 {long}2; rm -rf .git")
    Agent(mounted, session="019a0002-x").turn("go on " * 20, f"touch {long}0; rm {long}2")
    with Workspace(mounted.root) as workspace:
        rows = workspace.timeline().rows
    on_terminal(monkeypatch)
    lines = [line for group in log_lines.row_lines(rows, steps=True) for line in group]
    assert max(map(output.width, lines)) <= 100
    assert "claude/019a0002" in lines[0] and "  - a_name" in lines[0] and "room2, …" in lines[0]
    assert "claude/019a0001" in lines[2] and "  deleted the git repository, …" in lines[2]


@pytest.mark.parametrize(
    ("command", "title"),
    [
        ("node /usr/lib/code-server/out/node/entry", "edited in code-server"),
        ("node /home/a/.vscode-server/cli/servers/x/out/server-main.js", "edited in VS Code"),
        ("cursor --type=utility --lang=en", "edited in Cursor"),
        ("cp /home/a/.vscode-server/x .", "cp /home/a/.vscode-server/x ."),
        ("vim --clean a.py", "vim --clean a.py"),
    ],
)
def test_a_save_is_titled_with_the_editor(command, title):
    assert title_of(command) == title


def test_an_explanation_leads_with_the_answer_and_fits(mounted, monkeypatch):
    def write(prefix):
        for file in range(30):
            functions = (f"def {prefix}{n}(a):\n    return a * {file} + {n}\n" for n in range(9))
            (mounted.root / f"m{file}.py").write_text("".join(functions))

    write("old")
    mounted.sh("printf 'from m7 import old3\\nold3(1)\\n' >user.py")
    start = mounted.save()
    write("new")
    with Workspace(mounted.root) as workspace:
        found = workspace.explain(start, "now")
    found.intent.likely = False
    on_terminal(monkeypatch)
    lines = list(explanation.render(found))
    assert lines[0].startswith("old3 was renamed to new3, but user.py")
    assert len(lines) <= explanation.SCREEN and max(map(output.width, lines)) <= 100
    assert not any("Intent" in line for line in lines)
    assert len(list(explanation.render(found, full=True))) > 300
