"""setup, hook and mcp."""

import argparse
import os
from collections.abc import Iterator

from ckptfs import editor
from ckptfs.agents import AGENTS
from ckptfs.agents.setup import SetupReport
from ckptfs.cli import output
from ckptfs.cli.command import Arguments, UsageError, command, flag, option
from ckptfs.cli.hook import run_hook
from ckptfs.editor import installing
from ckptfs.store import location
from ckptfs.wording import name_some
from ckptfs.workspace.setup import SetupMixin

_EXCLUDE = ".git/info/exclude"
_AGENT = {"metavar": "AGENT", "type": str.lower}
_TO_SET_UP = (*AGENTS, editor.NAME)
_GLOBAL = flag("--global", dest="for_user", help="offer and say nothing outside workspaces")


@command(
    "setup",
    option("agent", choices=_TO_SET_UP, help=", ".join(_TO_SET_UP), **_AGENT),
    flag("-n", "--dry-run", help="list the files that would change, and change none"),
    flag(
        "--global", dest="for_user", help="use the agent's user-level settings, for all workspaces"
    ),
    flag("--remove", help="take out what setup added"),
    option(
        "-o", "--output", metavar="FILE", help="for vscode: write the .vsix, and install nothing"
    ),
    flag("--serve", help=argparse.SUPPRESS),  # How the extension starts its child process.
    example="ckptfs setup claude --global\nckptfs setup codex --remove\nckptfs setup vscode",
)
def setup(args: Arguments) -> None:
    """Add hooks, the /checkpoint command and the MCP server to an agent's settings
    for this project. Everything else in those files stays. The files that it makes
    go into .git/info/exclude. With --global, every workspace and worktree has them,
    and they stay silent elsewhere.

    With vscode, install the extension in VS Code and each fork of it on the PATH.
    """
    if args.output is not None and (args.remove or args.agent != editor.NAME):
        raise UsageError("-o goes only with vscode, and not with --remove.")
    if args.agent != editor.NAME:
        report = args.open(SetupMixin).setup(
            args.agent, remove=args.remove, dry_run=args.dry_run, for_user=args.for_user
        )
    elif args.serve:
        return _serve_editor()
    elif args.output is not None:
        report = installing.write(os.path.join(args.directory, args.output), dry_run=args.dry_run)
    else:
        report = installing.install(remove=args.remove, dry_run=args.dry_run)

    def render(report: SetupReport) -> Iterator[str]:
        if not (report.changes or report.excluded):
            state = "not" if args.remove else "already"
            yield f"Nothing to change: {report.agent} is {state} set up."
        elif args.dry_run and report.changes:
            yield "Would change:"
        rows = ((output.change(file.change), output.safe(file.path)) for file in report.changes)
        yield from output.table(rows, indent="  ")
        if report.excluded:
            paths = output.safe(name_some(report.excluded, 2))
            if args.remove:
                yield f"{'Would take' if args.dry_run else 'Took'} {paths} out of {_EXCLUDE}."
            else:
                done = "Would put" if args.dry_run else "Put"
                yield f"{done} {paths} into {_EXCLUDE}, so that git does not list them."
        yield from map(output.safe, report.notes)

    output.report(args.json, report, render)


def _serve_editor() -> None:
    from ckptfs.cli.explanation import render
    from ckptfs.editor.server import serve

    serve(render)


@command(
    "hook",
    option("agent", nargs="?", help=", ".join(AGENTS), **_AGENT),
    _GLOBAL,
    example="ckptfs hook claude < event.json",
)
def hook(args: Arguments) -> int:
    """Take one event, as JSON on standard input. It always exits 0; with CKPTFS_DEBUG=1
    a failure is printed.
    """
    words = [args.agent, "--global"] if args.for_user else [args.agent]
    return run_hook(words, args.directory) if args.agent else 0


@command("mcp", _GLOBAL, example="claude mcp add ckptfs -- ckptfs mcp")
def mcp(args: Arguments) -> None:
    """Serve the Model Context Protocol on standard input and output. No tool destroys
    history.
    """
    if args.for_user and not location.is_in_workspace(args.directory):
        from mcp.server import MCPServer

        return MCPServer("ckptfs", log_level="WARNING").run()  # It has no tools.
    from ckptfs.mcp.server import serve

    serve(args.directory)
