"""gc, verify, purge and workspaces."""

import os
from collections.abc import Iterator, Sequence
from functools import partial

from ckptfs.cli import output
from ckptfs.cli.command import Arguments, UsageError, command, flag, option
from ckptfs.cli.output import plural, safe, size, style
from ckptfs.errors import Refused
from ckptfs.health.purging import Purged
from ckptfs.health.upkeep import KnownWorkspace
from ckptfs.store.retention import GcReport
from ckptfs.store.verify import LiveComparison, Verification
from ckptfs.workspace.gc import GcMixin
from ckptfs.workspace.workspaces import WorkspacesMixin

_SHOWN = 12
_HOLDERS_SHOWN = 200
"""Any path that still has a purged secret matters, but a common line can be in thousands."""
_DRY_RUN = flag("-n", "--dry-run", help="say what would go, and change nothing")
_YES = flag("-y", "--yes", help="do not ask")


def _some(items: Sequence[object]) -> str:
    return output.some(items, _SHOWN)


def _paths(args: Arguments, paths: Sequence[str]) -> str:
    return _some([output.path(path, args.root, args.directory) for path in paths])


def _ask(args: Arguments, question: str) -> None:
    if not args.yes and output.can_ask() and not output.confirm(question):
        raise Refused("Nothing was changed.")


@command("gc", _DRY_RUN, example="ckptfs gc -n")
def gc(args: Arguments) -> None:
    """Drop what retention no longer keeps, and free its disk space. This also runs by itself."""
    report = args.open(GcMixin).gc(dry_run=args.dry_run)
    output.report(args.json, report, _render_gc)
    for warning in () if args.json else report.warnings:
        output.warn(warning)


def _render_gc(report: GcReport) -> Iterator[str]:
    dropped, freed = ("Would drop", "Would free") if report.dry_run else ("Dropped", "Freed")
    if report.versions or report.checkpoints or report.conversations:
        reason = f"to respect {report.limited_by}" if report.limited_by else "by age"
        counts = plural(report.versions, "version"), plural(len(report.checkpoints), "checkpoint")
        talk = f", {plural(report.conversations, 'transcript')}" if report.conversations else ""
        yield f"{dropped} {counts[0]}{talk} and {counts[1]}, {reason}."
    else:
        yield "Nothing to drop."
    if report.checkpoints:
        yield f"  checkpoints {_some(report.checkpoints)}"
    rows = [(safe(p.path), plural(p.versions, "version"), size(p.bytes)) for p in report.paths]
    yield from output.table(rows, right=(1, 2), indent="  ")
    yield (
        f"{freed} {size(report.freed_bytes)}, leaving {size(report.store_bytes)},"
        f" of which {size(report.history_bytes)} is history."
    )


@command(
    "verify",
    flag("--repair", help="heal damaged content from the workspace's files"),
    flag("--live", help="also compare with the real files, and take again any that differs"),
    example="ckptfs verify\nckptfs verify --repair\nckptfs verify --live",
)
def verify(args: Arguments) -> int:
    """Check every row and chunk of the history. Exits 1 if any is damaged."""
    with output.progress("Checking chunks") as update:
        report = args.open(GcMixin).verify(repair=args.repair, live=args.live, progress=update)
    output.report(args.json, report, partial(_render_verify, args))
    if report.live and report.live.unrepaired:
        output.error(
            "The newest state still differs from the real files.",
            "Copy those files somewhere safe, then unmount and mount again.",
        )
    if _is_damaged(report):
        output.error(
            "The history is damaged.",
            "The rest of it is usable. Put a copy of a damaged file in its place and repair again,"
            " or give its history up with `ckptfs purge PATH`."
            if args.repair
            else "`ckptfs verify --repair` heals what the workspace's files still have.",
        )
    return 0 if report.ok else 1


def _is_damaged(report: Verification) -> bool:
    return bool(report.problems or report.damaged_paths)


def _render_live(args: Arguments, live: LiveComparison) -> Iterator[str]:
    for paths, text in (
        (live.outside, "Edited behind the mount, and now recorded: {}."),
        (live.changing, "Being written, and so not compared: {}."),
        (live.unrepaired, f"{style('differs', 'red')} {{}}"),
        (
            live.repaired,
            "Differed with no sign of an edit, and taken again: {}. If the disk is at fault,"
            " `ckptfs history PATH` still has the version before.",
        ),
    ):
        if paths:
            yield text.format(_paths(args, paths))
    verdict = "" if live.repaired or live.unrepaired else ": no difference"
    yield f"Compared {plural(live.files, 'file')} with the newest state{verdict}."


def _render_verify(args: Arguments, report: Verification) -> Iterator[str]:
    if report.healed:
        yield f"Healed {_paths(args, report.healed)}."
    for each in report.damaged_paths:
        held = f"; in checkpoints {_some(each.checkpoints)}" if each.checkpoints else ""
        where = f"{_some(each.versions) or 'after a rename'}{held}"
        yield f"{style('damaged', 'red')} {_paths(args, [each.path])}: {where}"
    yield from map(safe, report.problems)
    verdict = ": no damage" if not _is_damaged(report) else ""
    chunks = f"{plural(report.chunks, 'chunk')} ({size(report.checked_bytes)})"
    yield f"Checked all rows and {chunks}{verdict}."
    if report.live:
        yield from _render_live(args, report.live)


@command(
    "purge",
    option("paths", nargs="+", metavar="PATH", help="a file or folder, existing or deleted"),
    _DRY_RUN,
    flag("--ignore", help="also add it to .ckptignore, so that it is not kept again"),
    _YES,
    example="ckptfs purge .env --ignore",
)
def purge(args: Arguments) -> None:
    """Remove a path from all history, under every name it has had. The file itself stays.

    Its swap, autosave and backup files go too. This cannot be undone.
    """
    ignore = args.ignore
    if output.can_ask() and not (args.dry_run or args.yes):
        plan = args.open(GcMixin).purge(args.paths, dry_run=True)
        versions = plural(plan.versions, "version")
        backups = ", with all earlier backups" if plan.backups.erased_from else ""
        _ask(args, f"Remove {versions} of {_paths(args, plan.paths)} for good{backups}?")
        ignore = ignore or output.confirm("Also stop keeping it, by a line in .ckptignore?")
    purged = args.open(GcMixin).purge(args.paths, dry_run=args.dry_run, ignore=ignore)
    output.report(args.json, purged, partial(_render_purge, args))
    for failure in () if args.json else purged.backups.failures:
        output.warn(failure)


def _render_purge(args: Arguments, purged: Purged) -> Iterator[str]:
    verb, added = ("Would purge", "Would add") if purged.dry_run else ("Purged", "Added")
    names = f" of {_paths(args, purged.paths)}" if purged.paths else ""
    yield f"{verb} {plural(purged.versions, 'version')}{names}."
    if purged.ignored:
        yield f"{added} {_paths(args, purged.ignored)} to .ckptignore."
    if purged.still_kept:
        yield (
            f"Kept again from its next change: {_paths(args, purged.still_kept)}."
            " To stop that, add --ignore."
        )
    for what, paths in (("The same bytes", purged.same_bytes), ("Its lines", purged.same_lines)):
        if paths:
            named = (output.path(path, args.root, args.directory) for path in paths)
            yield f"{what} are still in the history of {output.some(named, _HOLDERS_SHOWN)}."
            if len(paths) > _HOLDERS_SHOWN:
                yield "--json lists them all."
    if purged.conversations:
        yield (
            f"The conversations of checkpoints {_some(purged.conversations)} still quote it."
            " To remove them, `ckptfs delete` those checkpoints and purge again."
        )
    if repository := purged.backups.erased_from:
        replaced = "would be replaced" if purged.dry_run else "were replaced"
        yield f"The backups in {safe(repository)} {replaced} by one that does not hold it."


@command(
    "workspaces",
    option("--forget", metavar="DIR", help="delete the history of this folder or store"),
    option("--reattach", nargs=2, metavar=("OLD", "NEW"), help="follow a folder that has moved"),
    _YES,
    example="ckptfs workspaces\nckptfs workspaces --reattach ~/shop ~/work/shop",
)
def workspaces(args: Arguments) -> None:
    """List every workspace with the size of its store. An orphaned one has lost its folder."""
    if args.forget is not None and args.reattach:
        raise UsageError("Give --forget or --reattach, not both.")
    if args.forget is not None:
        if not args.forget:
            raise UsageError("--forget needs a folder or a store.")
        known = args.open(WorkspacesMixin).forget(args.forget, dry_run=True)
        what = safe(f"the history of {known.root or known.store} ({size(known.store_bytes)})")
        if known.state != "mounted":
            _ask(args, f"Delete {what} for good?")
        output.report(
            args.json,
            args.open(WorkspacesMixin).forget(known.store),
            lambda _: [f"Deleted {what}."],
        )
    elif args.reattach:
        known = args.open(WorkspacesMixin).reattach(*args.reattach)
        done = f"{safe(known.root)} has its history again. Protect it with `ckptfs mount`."
        output.report(args.json, known, lambda _: [done])
    else:
        output.report(args.json, args.open(WorkspacesMixin).workspaces(), _render_workspaces)


def _render_workspaces(known: list[KnownWorkspace]) -> Iterator[str]:
    colours = {"mounted": "green", "unmounted": "yellow", "orphaned": "red"}
    rows = [
        (
            safe(each.root or "?"),
            style(each.state, colours[each.state]),
            size(each.store_bytes),
            output.when(each.last_checkpoint) if each.last_checkpoint else "",
            style(os.path.basename(each.store), "dim"),
        )
        for each in known
    ]
    yield from output.table(rows, right=(2,)) or ["No workspaces yet. Start with `ckptfs mount`."]
    if any(each.state == "orphaned" for each in known):
        yield "An orphaned store's folder is gone. See --reattach and --forget."
