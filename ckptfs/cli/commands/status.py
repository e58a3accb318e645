"""status."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

from ckptfs.backup.standing import Standing
from ckptfs.cli import output
from ckptfs.cli.command import Arguments, command, flag
from ckptfs.health.results import Status
from ckptfs.wording import name_some
from ckptfs.workspace.status import StatusMixin

_MOST_NAMED = 5


@command(
    "status",
    flag("--all", help="one line for each workspace; exit 1 if one should be protected and is not"),
    flag("-v", "--verbose", help="list every path, and the timings and counts of operations"),
    example="ckptfs status\nckptfs status --json | jq .pending",
)
def status(args: Arguments) -> int:
    """Say whether the workspace is protected, and name whatever is not.
    The exit code is 1 unless it is protected.
    """
    if args.all:
        from ckptfs.cli.commands.every_workspace import report_states
        from ckptfs.workspace.every_workspace import EveryWorkspaceMixin

        states = args.open(EveryWorkspaceMixin).status_all()
        return report_states(args, states, "", "No workspaces yet. Start with `ckptfs mount`.")
    found = args.open(StatusMixin).status()
    output.report(args.json, found, partial(_status_lines, args))
    return 0 if found.protected else 1


def _status_lines(args: Arguments, status: Status) -> Iterator[str]:
    def listing(paths: list[str]) -> str:
        named = (output.path(path, status.root, args.directory) for path in paths)
        return name_some(named, len(paths) if args.verbose else _MOST_NAMED)

    state = ("protected", "green") if status.protected else ("NOT protected", "red")
    yield f"{output.safe(status.root)} is {output.style(*state, 'bold')}."
    yield from (output.safe(problem, keep="\n") for problem in status.problems)
    rows = []
    if status.mounted and not status.baseline_done:
        rows.append(("First copy", f"under way: {output.describe_counts(status.progress)}"))
    if status.latest:
        rows.append(("Latest", f"checkpoint {status.latest}"))
    if status.undo_since and status.restore_since:
        reach = f"back to {output.when(status.undo_since)}"
        if status.restore_since[:10] < status.undo_since[:10]:
            reach += f"; whole checkpoints back to {output.when(status.restore_since)}"
        rows.append(("Undo", reach))
    if status.forked_from:
        rows.append(("Forked from", output.safe(status.forked_from)))
    if status.guards:
        most = len(status.guards) if args.verbose else _MOST_NAMED
        rows.append(("Guarded", output.safe(name_some(status.guards, most))))
    if status.pending:
        rows.append(("Changed since", listing(status.pending)))
    by_reason = defaultdict(list)
    for unkept in status.not_kept:
        by_reason[unkept.reason].append(unkept.path)
    rows += [("Not kept", f"{listing(paths)} ({reason})") for reason, paths in by_reason.items()]
    rows.append(("History", f"{output.size(status.store_bytes)} in {output.safe(status.store)}"))
    for at, large in enumerate(status.largest):
        text = f"{output.size(large.bytes)} of {listing([large.path])}"
        if large.ignore:
            text += f"; to stop keeping it, add to .ckptignore: {output.safe(large.ignore)}"
        rows.append(("" if at else "Old copies", text))
    if status.store_bytes:
        rows.append(("Backup", _backup_text(status.backup)))
    if args.verbose:
        groups = {"Processes": status.pids, "Counters": status.counters, "Timings": status.timings}
        for title, values in groups.items():
            rows += [("" if at else title, line) for at, line in enumerate(_figures(values))]
    yield from output.table(((output.style(name, "dim"), text) for name, text in rows), indent="  ")
    for warning in status.warnings[len(status.problems) :]:
        yield " ".join((output.style("warning:", "yellow"), output.safe(warning, keep="\n")))


def _backup_text(backup: Standing | None) -> str:
    if backup is None:
        return "none; `ckptfs backup REPO` keeps a copy off this disk"
    parts = ["none yet" if backup.age_seconds is None else f"{_age(backup.age_seconds)} old"]
    if backup.repository:
        parts.append(f"in {output.safe(backup.repository)}")
    if backup.append_only:
        parts.append("which is append-only")
    if backup.running:
        return f"{', '.join(parts)}; another is under way"
    if backup.waiting_since:
        return f"{', '.join(parts)}; later changes are waiting"
    return ", ".join(parts)


def _age(seconds: int) -> str:
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return output.plural(seconds // length, unit)
    return output.plural(seconds, "second")


def _figures(values: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _figures(value, f"{prefix}{name} ")
        elif value is not None:
            yield f"{prefix}{name} {round(value, 3) if isinstance(value, float) else value}"
