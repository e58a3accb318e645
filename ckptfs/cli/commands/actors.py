"""sessions and mode."""

from collections.abc import Iterable

from ckptfs.cli import output
from ckptfs.cli.command import Arguments, UsageError, command, count, option
from ckptfs.health.settings import Mode
from ckptfs.history.sessions import SessionEntry
from ckptfs.workspace.config import ConfigMixin
from ckptfs.workspace.sessions import SessionsMixin

_MODES = {
    "auto": "every rule for agents; for people, only when idle and before risky commands",
    "agent": "every rule, for everybody",
    "manual": "only when idle and before risky commands",
    "chat": "no automatic checkpoints; only `save` and agents' hooks make them",
}
_FILES_SHOWN = 3


@command(
    "sessions",
    option("action", nargs="?", default="list", choices=("list", "start", "end")),
    option("id", nargs="?", metavar="ID", help="the session to start or end"),
    option("--as", dest="actor", metavar="NAME", help="with start: whose session it is"),
    option("--by", metavar="ACTOR", help="list only this actor's"),
    option("-n", dest="limit", type=count, metavar="N", help="list at most N"),
    example="ckptfs sessions --by claude\nckptfs sessions start; ./migrate.sh; ckptfs sessions end",
)
def sessions(args: Arguments) -> None:
    """List sessions, most recently active first. `start` opens one for your next changes and
    prints its id; `end` closes it. `log`, `diff` and `undo` take that id as --session.
    """
    if args.actor is not None and args.action != "start":
        raise UsageError("--as goes with `sessions start`.")
    if args.action == "list":
        if args.id is not None:
            raise UsageError("To see one session, use `ckptfs log --session ID`.")
        found = args.open(SessionsMixin).sessions(by=args.by, limit=args.limit)
        output.report(args.json, found, _table, page=True)
    elif args.by is not None or args.limit is not None:
        raise UsageError("--by and -n only filter the list.")
    elif args.action == "start":
        started = args.open(SessionsMixin).start_session(args.id, actor=args.actor)
        output.report(args.json, started, lambda _: [output.safe(started.id)])
    else:
        ended = args.open(SessionsMixin).end_session(args.id)
        line = f"Ended session {output.safe(ended.id)}: {_files(ended)}."
        output.report(args.json, ended, lambda _: [line])


def _table(entries: list[SessionEntry]) -> Iterable[str]:
    if not entries:
        output.note("No sessions.")
    return output.table(
        [
            output.style(entry.id, "yellow"),
            output.actor(entry.actor),
            f"{output.when(entry.started)} to {output.when(entry.ended or entry.last_active)}",
            "" if entry.ended else output.style("open", "green"),
            output.safe(output.shorten(entry.command, 30)),
            _files(entry),
        ]
        for entry in entries
    )


def _files(entry: SessionEntry) -> str:
    text = output.plural(len(entry.files), "file")
    if entry.files:
        more = ", …" if len(entry.files) > _FILES_SHOWN else ""
        text += f" ({output.safe(', '.join(entry.files[:_FILES_SHOWN]))}{more})"
    return f"{text}, {entry.ignored_files:,} git-ignored" if entry.ignored_files else text


@command(
    "mode",
    option("mode", nargs="?", type=str.lower, choices=_MODES, help="the new mode"),
    example="ckptfs mode manual",
)
def mode(args: Arguments) -> None:
    """Show or set when checkpoints are made unasked. Every version is kept in every mode."""

    def render(now: Mode) -> list[str]:
        return [f"{now.mode}: {_MODES[now.mode]}"]

    output.report(args.json, args.open(ConfigMixin).mode(args.mode), render)
