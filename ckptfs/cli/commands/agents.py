"""setup, hook and mcp; and how `show` prints a conversation."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ckptfs.agents import AGENTS
from ckptfs.cli import output
from ckptfs.cli.command import Arguments, command, flag, option

if TYPE_CHECKING:
    from ckptfs.agents.resuming import Conversation
    from ckptfs.agents.setup import SetupReport

_AGENT = {"metavar": "AGENT", "type": str.lower, "help": ", ".join(AGENTS)}


@command(
    "setup",
    option("agent", choices=AGENTS, **_AGENT),
    flag("-n", "--dry-run", help="list the files that would change, and change none"),
    flag("--remove", help="take out what setup added"),
    example="ckptfs setup claude\nckptfs setup codex --remove",
)
def setup(args: Arguments) -> None:
    """Add hooks, the /checkpoint command and the MCP server to an agent's settings
    for this project. Everything else in those files stays.
    """
    report = args.workspace.setup(args.agent, remove=args.remove, dry_run=args.dry_run)

    def render(report: SetupReport) -> Iterator[str]:
        if not report.changes:
            state = "not" if args.remove else "already"
            yield f"Nothing to change: {report.agent} is {state} set up."
        elif args.dry_run:
            yield "Would change:"
        rows = ((output.change(file.change), output.safe(file.path)) for file in report.changes)
        yield from output.table(rows, indent="  ")
        yield from map(output.safe, report.notes)

    output.report(args.json, report, render)


@command("hook", option("agent", nargs="?", **_AGENT), example="ckptfs hook claude < event.json")
def hook(args: Arguments) -> int:
    """Take one event, as JSON on standard input. It always exits 0; with CKPTFS_DEBUG=1
    a failure is printed.
    """
    from ckptfs.cli.hook import run_hook

    return run_hook([args.agent], args.directory) if args.agent else 0


@command("mcp", example="claude mcp add ckptfs -- ckptfs mcp")
def mcp(args: Arguments) -> None:
    """Serve the Model Context Protocol on standard input and output. No tool destroys
    history.
    """
    from ckptfs.mcp.server import serve

    serve(args.directory)


def show_conversation(args: Arguments) -> None:
    if args.handoff:
        text = args.workspace.handoff(args.ref, args.budget)
        output.report(args.json, {"text": text}, lambda _: [output.safe(text.rstrip(), "\n\t")])
    else:
        output.report(args.json, args.workspace.conversation(args.ref), _messages, page=True)


def _messages(talk: Conversation) -> Iterator[str]:
    about = [f"checkpoint {talk.ref}", talk.agent, talk.session]
    yield output.style("  ".join(filter(None, about)), "yellow")
    for message in talk.messages:
        speaker = f"{message.role} calls {message.tool}" if message.tool else message.role
        is_tool = message.tool or message.role == "tool"
        colour = "dim" if is_tool else "cyan" if message.role == "user" else "magenta"
        yield ""
        time = output.style(f"  {message.time}", "dim") if message.time else ""
        yield output.style(f"[{message.index}] {speaker}", colour) + time
        yield from (
            f"    {output.safe(line, keep=chr(9))}" for line in message.content.splitlines()
        )
