"""restore, undo and redo."""

import os
import re
import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from ckptfs.cli import diffs, output
from ckptfs.cli.command import (
    EVERYWHERE,
    PATHS,
    SELECTING,
    Arguments,
    UsageError,
    command,
    flag,
    option,
)
from ckptfs.git.folders import is_gits_own_name, repository_of
from ckptfs.model import Progress
from ckptfs.restore.outcome import Outcome
from ckptfs.wording import and_more, name_some
from ckptfs.workspace.restore import RestoreMixin

_MOST_CHANGES_LISTED = 40
_MOST_LEFT_NAMED = 8
_REDRAW_INTERVAL = 0.1
_DRY_RUN = flag("-n", "--dry-run", help="list the changes and make none")
_PATCH = flag("-p", "--patch", help="with -n, print the changes as a patch")
_ON_CONFLICT = (
    flag("--markers", help="on a conflict, write conflict markers instead of refusing"),
    flag("--skip-conflicts", help="leave what conflicts as it is, and apply the rest"),
)
_, _BY, _SESSION, _SINCE, _ = SELECTING


@command(
    "restore",
    option("ref", metavar="REF", help="a row, for the files before it; a checkpoint, v345 or @10m"),
    option("paths", nargs="*", metavar="PATH", help="only these files and folders"),
    _DRY_RUN,
    _PATCH,
    flag("--all", help="also change git-ignored files that exist"),
    flag("--conversation", help="also fork the agent's conversation as it was then"),
    flag("--conversation-only", help="fork the conversation and leave the files"),
    EVERYWHERE,
    example="ckptfs restore t4\nckptfs restore @10m src/cart.py .env\nckptfs restore -n latest",
)
def restore(args: Arguments) -> int:
    """Put files back as they were, wholly or not at all. `ckptfs undo` takes a restore back.

    Git-ignored files come back if they are missing; those that exist are changed only if named, or
    with --all. A .git is restored only if it is named or gone.
    """
    _check_patch(args)
    if args.conversation_only and (args.paths or args.all):
        raise UsageError("--conversation-only leaves the files, so it takes no PATH and no --all.")
    with _progress("Restoring") as update:
        outcome = args.open(RestoreMixin).restore(
            args.ref,
            args.paths,
            dry_run=args.dry_run,
            patch=args.patch,
            all=args.all,
            conversation=args.conversation,
            conversation_only=args.conversation_only,
            progress=update,
        )
    return print_outcome(args, outcome, "restore", "Restored")


@command(
    "undo",
    option("refs", nargs="*", metavar="REF", help="rows of the log; or a checkpoint, v345 or A..B"),
    option("--turn", action="append", metavar="ID", help="a prompt's work: t4, latest or latest~2"),
    _BY,
    _SESSION,
    _SINCE,
    option("--command", action="append", metavar="ID", help="one command's changes, such as c17"),
    _DRY_RUN,
    _PATCH,
    *_ON_CONFLICT,
    flag("--git", help="also take back commits, rebases and new branches"),
    flag("--force", help="remove an added file although others have changed it since"),
    EVERYWHERE,
    rest=PATHS,
    example="ckptfs undo\nckptfs undo t4 c17\nckptfs undo --turn latest -n --patch\n"
    "ckptfs undo --by claude --since @1h -- src",
)
def undo(args: Arguments) -> int:
    """Reverse some changes, and keep all later edits.

    Alone, it reverses the last command that the log shows; repeated, it steps further back.
    --by alone means that actor's latest session.
    """
    _check_undoing(args)
    args.turn, args.command = (ids and ",".join(ids) for ids in (args.turn, args.command))
    with _progress("Undoing") as update, diffs.hinting_at_paths(args, "undo", *args.refs):
        outcome = args.open(RestoreMixin).undo(
            args.refs,
            args.rest,
            dry_run=args.dry_run,
            patch=args.patch,
            markers=args.markers,
            skip_conflicts=args.skip_conflicts,
            git=args.git,
            force=args.force,
            progress=update,
            **args.selecting,
        )
    return print_outcome(args, outcome, "undo", "Undid")


@command(
    "redo",
    _DRY_RUN,
    _PATCH,
    *_ON_CONFLICT,
    EVERYWHERE,
    example="ckptfs redo\nckptfs redo -n --patch",
)
def redo(args: Arguments) -> int:
    """Take back the last undo, and keep all later edits. Repeated, it takes back the one before."""
    _check_undoing(args)
    with _progress("Redoing") as update:
        outcome = args.open(RestoreMixin).redo(
            dry_run=args.dry_run,
            patch=args.patch,
            markers=args.markers,
            skip_conflicts=args.skip_conflicts,
            progress=update,
        )
    return print_outcome(args, outcome, "take back", "Took back")


def _check_undoing(args: Arguments) -> None:
    _check_patch(args)
    if args.markers and args.skip_conflicts:
        raise UsageError("Give either --markers or --skip-conflicts.")


@contextmanager
def _progress(label: str) -> Iterator[Progress]:
    """Planning and saving count nothing, so a thread keeps the line going."""
    latest: dict[str, int] = {}
    started, ended = time.monotonic(), threading.Event()

    def redraw(update: Progress) -> None:
        while not ended.wait(_REDRAW_INTERVAL):
            update({"phase": _phase(latest.copy()), "s": int(time.monotonic() - started)})

    with output.progress(label) as update:
        thread = threading.Thread(target=redraw, args=[update])
        thread.start()
        try:
            yield latest.update
        finally:
            ended.set()
            thread.join()


def _phase(counts: dict[str, int]) -> str:
    if "done" not in counts:
        return f"{counts['staged']:,} prepared" if "staged" in counts else "planning"
    done, total = counts["done"], counts["total"]
    return f"{done:,} of {total:,} in place" if done < total else "saving the result"


def _check_patch(args: Arguments) -> None:
    if args.patch and not args.dry_run:
        raise UsageError("--patch is a preview.", "Add -n.")


def print_outcome(args: Arguments, outcome: Outcome, verb: str, past: str) -> int:
    """Report a restore, undo or merge; `past` is its verb's past tense. Returns the exit code."""
    ways = {
        "markers": "--markers writes conflict markers and applies the rest.",
        "skip_conflicts": "--skip-conflicts applies only the rest.",
    }
    stopped = bool(outcome.conflicts) and not any(getattr(args, way, False) for way in ways)
    if outcome.patch is None or args.json:
        output.report(args.json, outcome, lambda _: _render(args, outcome, verb, past, stopped))
    else:
        diffs.print_patch(re.split(rb"(?m)^(?=diff --git |@@ -)", os.fsencode(outcome.patch)))
        sys.stdout.flush()
        print(*_render(args, outcome, verb, past, stopped), sep="\n", file=sys.stderr)
    if not args.json:
        for warning in outcome.warnings:
            output.warn(warning)
    if stopped:
        hints = [hint for way, hint in ways.items() if hasattr(args, way)]
        if hasattr(args, "force") and any(
            "would be removed" in c.reason for c in outcome.conflicts
        ):
            hints.append("--force removes the files that others have changed, too.")
        output.error(
            f"Cannot {verb} {outcome.scope}: {output.plural(len(outcome.conflicts), 'conflict')}."
            " Nothing was changed.",
            " ".join(hints),
        )
    elif outcome.blocked:
        output.error(f"Cannot {verb} {outcome.scope}. Nothing was changed.")
    return int(stopped or outcome.blocked)


def _render(
    args: Arguments, outcome: Outcome, verb: str, past: str, stopped: bool
) -> Iterator[str]:
    def path(name: str) -> str:
        return output.path(name, args.root, args.directory)

    scope, count = output.safe(outcome.scope), output.plural(len(outcome.changes), "change")
    if outcome.changes:
        yield f"{past if outcome.applied else f'Would {verb}'} {scope}: {count}"
    elif not (stopped or outcome.blocked or outcome.resume):
        yield f"Nothing to change, to {verb} {scope}."
    places = [_repository_around(change.path, outcome) for change in outcome.changes]
    repositories = Counter(filter(None, places))
    files = [change for change, place in zip(outcome.changes, places, strict=True) if not place]
    listed = files[:_MOST_CHANGES_LISTED] if outcome.applied else files
    rows = (
        [output.change(c.change), " -> ".join(map(path, filter(None, (c.old_path, c.path))))]
        for c in listed
    )
    yield from output.table(rows, indent="  ")
    if more := len(files) - len(listed):
        yield f"  {and_more(more)}"
    for folder, number in repositories.items():
        yield f"  {output.plural(number, 'change')} in {path(folder)}"
    yield from map(output.safe, outcome.git)
    label = "skipped" if getattr(args, "skip_conflicts", False) else "conflict"
    for conflict in outcome.conflicts:
        place = path(conflict.path) + (f":{conflict.line}" if conflict.line else "")
        yield f"  {output.style(label, 'red')}  {place}: {output.safe(conflict.reason)}"
    left = defaultdict(list)
    for item in outcome.left_alone:
        left[item.reason].append(item)
    for reason, items in left.items():
        names = name_some((path(item.path) for item in items), _MOST_LEFT_NAMED)
        yield f"Left alone, {output.safe(reason)}: {names}"
        if hint := next((item.hint for item in items if item.hint), None):
            yield output.style(f"  {output.safe(hint)}", "dim")
    if outcome.reverse:
        yield f"To {'redo' if verb == 'undo' else 'go back'}: {outcome.reverse}"
    if outcome.resume:
        yield f"To resume the conversation: {output.safe(outcome.resume)}"


def _repository_around(path: str, outcome: Outcome) -> str | None:
    """A worktree inside a bare repository has ordinary files."""
    for folder in outcome.repositories:
        name = os.fsencode(path.removeprefix(f"{folder}/").partition("/")[0])
        is_own = repository_of(os.fsencode(folder)) or is_gits_own_name(name)
        if is_own and path.startswith(f"{folder}/"):
            return folder
    return None
