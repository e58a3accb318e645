"""A sandbox's placeholders and helpers are no work, and history can be read from inside it."""

import os
import shlex

from tests.agents.replay import Claude
from tests.support import snapshot

PROXIES = "{ : socat TCP6-LISTEN:3128,fork UNIX-CONNECT:x; } &\n"


def sandboxed(script, *options):
    start = ["bwrap", "--new-session", "--unshare-pid", "--ro-bind", "/", "/", "--dev", "/dev"]
    return shlex.join([*start, "--proc", "/proc", *map(str, options), "--", "bash", "-c", script])


def test_placeholders_and_helpers_are_in_no_row(project, in_project, home):
    project.sh("mkdir sub; echo old >old")
    options = ["--bind", project.root.parent, project.root.parent, "--tmpfs", project.root / ".aws"]
    for name in (".bashrc", ".claude/hooks", ".vscode/tasks", "notes"):
        options += ["--ro-bind", "/dev/null", project.root / name]
    command = "rm old; echo new >.vscode/new; mkdir ../.checkpoints/inside"
    wrapped = f"true && eval {shlex.quote(command)} < /dev/null && pwd -P >| /dev/null"
    claude = Claude(project, home).prompt("tidy")
    claude.shell(sandboxed(f"{PROXIES}bash -c {shlex.quote(wrapped)}; exit", *options))
    claude.steps.append(["folder", "sub/.claude/.cc-writes", ""])
    claude.shell("ckptfs save --rescan >&2 && ckptfs verify --live >&2")
    claude.shell("rm -r .aws .bashrc .claude .vscode/tasks").event("Stop").play()

    (turn,) = in_project.turns([project.root])
    assert [step.title for step in turn.steps] == [command]
    saved = project.root.parent / ".checkpoints/inside" / project.root.name
    assert sorted(snapshot(saved)) == [".vscode", ".vscode/new", "sub"]
    in_project.undo()
    assert sorted(os.listdir(project.root)) == ["notes", "old", "sub"]
    project.sh("echo mine >notes")
    assert [version.change for version in in_project.history("notes")] == ["added"]


def test_history_is_read_where_nothing_is_writable_unless_its_root_is_hidden(project):
    project.sh("echo theirs >a", actor="bot")
    assert "+theirs" in project.sh(sandboxed(f"ckptfs review -- a {'unchanged ' * 30}")).stdout
    only_here = "--tmpfs", project.root.parent, "--bind", project.root, project.root
    done = project.sh(sandboxed("ckptfs log", *only_here), check=False)
    assert done.returncode == 1 and "sandbox cannot reach the history" in done.stderr
