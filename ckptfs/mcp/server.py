"""The tools. Each is one call on `Workspace`; none deletes, purges or renames history."""

import inspect
import os
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import msgspec
import trio
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import Field

from ckptfs import lines
from ckptfs.errors import BadInput, CkptfsError, Refused
from ckptfs.history.rows import Row
from ckptfs.mcp import paging
from ckptfs.mcp.paging import Reply, page
from ckptfs.mcp.paths import from_the_root
from ckptfs.model import USER
from ckptfs.restore.guarded import FOR_A_MODEL
from ckptfs.wording import name_some
from ckptfs.workspace import Workspace

INSTRUCTIONS = (
    "ckptfs keeps every version of every file in this workspace, including those changed or"
    " deleted by shell commands. Each row of `list` has an id, such as t4 for a turn or c17 for a"
    " command. It means the row's own changes, but to `restore` and `read` the files just before"
    " it. A REF is such an id, a checkpoint (12, a name, latest~3), a change (v345) or a time"
    " (@10m). Paths are relative to the workspace's root. When a reply has a next_offset, pass it"
    " as offset for the rest."
)
MAX_CONTEXT_BUDGET = paging.MAX_TEXT // 4
_LOG_FIELDS = ("id", "name", "time", "trigger", "actors", "session", "summary", "changed", "tags")
_TURN_FIELDS = ("actor", "session", "prompt", "started", "ended", "back_to", "changed")
_FOUND_PER_PAGE = 50
_MOST_WARNINGS = 8

Ref = Annotated[str | int, Field(description="t4, c17, 12, a name, latest~3, v345 or @10m")]
Offset = Annotated[int, Field(ge=0, le=2**53, description="the last reply's next_offset")]
Limit = Annotated[int, Field(ge=1)]
Preview = Annotated[bool, Field(description="list the changes and make none")]
Paths = list[str] | None
Turn = Annotated[str | int | None, Field(description="such as t4, latest or latest~2")]

_own_plans: set[tuple[str, str | None]] = set()
"""The root and row of each restore and undo that this server made."""


def save(workspace: Workspace, name: str | None = None, message: str = "") -> Reply:
    """Make a checkpoint of the whole workspace. A named one is never dropped."""
    return dict(msgspec.to_builtins(workspace.save(name or None, message=message)))


def list_rows(
    workspace: Workspace,
    path: str | None = None,
    by: str | None = None,
    session: str | None = None,
    since: str | None = None,
    grep: str | None = None,
    turn: Turn = None,
    turns: bool = False,
    checkpoints: bool = False,
    destructive: bool = False,
    limit: Limit = 30,
    offset: Offset = 0,
) -> Reply:
    """List what was done, newest first: a row for each turn, command or save, with its steps.
    Filter by a path, an actor, a session, a time such as 2h, a turn, or text in prompts, messages
    and commands. With turns, checkpoints or destructive rows, list only those."""
    paths = [path] if path else []
    filters: dict[str, Any] = {"by": by, "session": session, "since": since, "turn": turn}
    filters |= {"grep": grep, "limit": offset + min(limit, 200) + 1}
    if checkpoints:
        found = {"checkpoints": [_some(it, _LOG_FIELDS) for it in workspace.log(paths, **filters)]}
    elif turns:
        listed = workspace.turns(paths, **filters)
        found = {"turns": [{"id": it.row} | _some(it, _TURN_FIELDS) for it in listed]}
    else:
        rows = workspace.timeline(paths, destructive=destructive, **filters).rows
        found = {"rows": list(map(_listed_row, rows))}
    reply = page(found, offset, limit)
    reply.pop("totals", None)  # The log was not read to its end.
    return reply


def _some(result: object, keys: tuple[str, ...]) -> Reply:
    return {key: getattr(result, key) for key in keys}


def _listed_row(row: Row) -> Reply:
    """A save is known only by its name and message."""
    keys = ("undone",) if row.kind in ("turn", "command") else ("name", "title")
    return row.in_brief(effects=True) | {"time": row.ended or row.started} | _some(row, keys)


def diff(
    workspace: Workspace,
    a: Ref | None = None,
    b: Ref | None = None,
    paths: Paths = None,
    turn: Turn = None,
    by: str | None = None,
    session: str | None = None,
    since: Ref | None = None,
    stat: bool = False,
    all: bool = False,
    offset: Offset = 0,
) -> Reply:
    """The patch from a (by default latest) to b (by default now); or only the edits of a row, an
    actor or a session. With stat, the files and their line counts. `all` includes git-ignored
    files."""
    own = session is not None
    compared = workspace.compare(
        a, b, paths or (), all=all, turn=turn, by=by, session=session, since=since, own=own
    )
    if stat:
        keys = ("path", "change", "old_path", "added", "removed")
        files = [_some(file, keys) for file in compared.files(stat=True)]
        reply = page({"files": files}, offset)
    else:
        pieces = compared.patch(binary=False, decode=True)
        reply = paging.text_page(paging.stretch(pieces, offset), offset)
    return (
        reply | {"notes": list(map(paging.readable, compared.notes))} if compared.notes else reply
    )


def history(
    workspace: Workspace,
    path: str = ".",
    deleted: bool = False,
    symbol: str | None = None,
    offset: Offset = 0,
) -> Reply:
    """Every version of a file, or of one function or class in it, newest first, with who made it.
    With deleted, the files under path that are gone, each with the last REF that has it."""
    return page({"versions": workspace.history(path, deleted=deleted, symbol=symbol)}, offset, 50)


def search(
    workspace: Workspace,
    text: str,
    path: str | None = None,
    ignore_case: bool = False,
    offset: Offset = 0,
) -> Reply:
    """The lines that have this exact text in any kept version, deleted files too, newest first.
    path is a file, a folder or a glob. `read` gives the file at a line's ref."""
    # No regular expressions: one that backtracks would hold the whole server.
    damaged: set[str] = set()
    found = workspace.search(
        text,
        *filter(None, [path]),
        ignore_case=ignore_case,
        limit=offset + _FOUND_PER_PAGE + 1,
        on_damage=damaged.add,
    )
    reply = page({"lines": found}, offset, _FOUND_PER_PAGE)
    reply.pop("totals", None)  # The history was not read to its end.
    return reply | {"damaged": paging.readable(name_some(sorted(damaged)))} if damaged else reply


def review(
    workspace: Workspace,
    paths: Paths = None,
    turn: Turn = None,
    by: str | None = None,
    offset: Offset = 0,
) -> Reply:
    """Agents' edits that are still in the files, and that the user has not yet reviewed: where
    each hunk is, and which turns made it. One with `folded` stands for a whole file, or for several
    places in it. Only the user can keep one."""
    hunks = []
    for file in workspace.review(paths or (), turn=turn, by=by):
        for hunk in file.hunks:
            listed = _some(hunk, ("actor", "row", "turn", "start", "lines"))
            listed["turns"] = [{"actor": t.actor, "row": t.row, "turn": t.turn} for t in hunk.turns]
            if not hunk.patch.startswith("@@"):
                listed["folded"] = hunk.patch.strip()
            hunks.append({"path": file.path, "change": file.change} | listed)
    return page({"hunks": hunks}, offset)


def read(workspace: Workspace, path: str, ref: Ref, offset: Offset = 0) -> Reply:
    """A text file as it was at a REF."""
    data = workspace.read(path, ref, offset=offset, length=paging.MAX_TEXT + 1)
    if lines.is_utf16(workspace.read(path, ref, length=2)):
        text = lines.as_text(workspace.read(path, ref, length=lines.MAX_TEXT_BYTES + 1))
        data = data if text is None else text[offset:]
    if b"\0" in data:
        raise BadInput(f"{path} is binary.", f"It can be copied from .checkpoints/{ref}/.")
    return paging.text_page(data, offset)


def restore(
    workspace: Workspace,
    ref: Ref,
    paths: Paths = None,
    dry_run: Preview = False,
    offset: Offset = 0,
) -> Reply:
    """Put the workspace, or some paths, back as at a REF. Later edits by anyone are reversed, but
    stay in the history: `undo` takes a restore back."""
    _check_paging(dry_run, offset)
    outcome = workspace.restore(ref, paths or (), dry_run=dry_run)
    _own_plans.add((workspace.root, outcome.row))
    return _outcome(outcome, dry_run, offset)


def undo(
    workspace: Workspace,
    ref: Ref | list[Ref] | None = None,
    paths: Paths = None,
    turn: Turn = None,
    by: str | None = None,
    session: str | None = None,
    since: Ref | None = None,
    dry_run: Preview = False,
    patch: Annotated[bool, Field(description="only preview, as a patch")] = False,
    skip_conflicts: bool = False,
    git: Annotated[bool, Field(description="also take back commits and new branches")] = False,
    offset: Offset = 0,
) -> Reply:
    """Reverse one or several rows, a checkpoint, a range A..B, or an actor's or session's changes,
    keeping other edits. With none of these, the last command, if it was yours. If there are
    conflicts, nothing is changed, unless skip_conflicts."""
    _check_paging(dry_run or patch, offset)
    asked: dict[str, Any] = {"ref": ref, "turn": turn, "by": by, "session": session, "since": since}
    if all(value in (None, []) for value in asked.values()):
        asked = {"expect": _own_last_step(workspace, paths or [])}
    outcome = workspace.undo(
        paths=paths or (),
        dry_run=dry_run or patch,
        patch=patch,
        skip_conflicts=skip_conflicts,
        git=git,
        **asked,
    )
    _own_plans.add((workspace.root, outcome.row))
    if outcome.patch is None:
        return _outcome(outcome, dry_run, offset)
    text = paging.text_page(paging.stretch([os.fsencode(outcome.patch)], offset), offset)
    warnings = [paging.readable(each[:500]) for each in outcome.warnings[:_MOST_WARNINGS]]
    return text | {"conflicts": len(outcome.conflicts), "warnings": warnings}


def redo(
    workspace: Workspace, dry_run: Preview = False, skip_conflicts: bool = False, offset: Offset = 0
) -> Reply:
    """Take back the last undo, if it was yours. Repeated, it takes back the one before."""
    _check_paging(dry_run, offset)
    last = workspace.last_undo()
    expect = _if_own(workspace, last, "undo") if last else ""
    outcome = workspace.redo(dry_run=dry_run, skip_conflicts=skip_conflicts, expect=expect)
    _own_plans.add((workspace.root, outcome.row))
    return _outcome(outcome, dry_run, offset)


def _own_last_step(workspace: Workspace, paths: list[str]) -> str:
    step = workspace.last_step(paths)
    return _if_own(workspace, step, "thing done") if step else ""


def _if_own(workspace: Workspace, step: Row, noun: str) -> str:
    if (workspace.root, step.id) in _own_plans or workspace.is_callers(step.id):
        return step.id
    who = step.actor
    if who == workspace.caller() != USER:
        who = f"another session of {who}"
    raise Refused(
        f"The last {noun} is by {who}, not by you: {step.id}, {step.title}. Nothing was changed.",
        "Say what to undo, with turn, by or ref.",
    )


def _check_paging(dry_run: bool, offset: int) -> None:
    if offset and not dry_run:
        raise BadInput("Only a dry run is paged.", "`diff` from `before` lists what was changed.")


def _outcome(outcome: object, dry_run: bool, offset: int) -> Reply:
    reply = page(outcome, offset)
    if not dry_run:
        reply["next_offset"] = None  # Asking again would act again.
    return reply


def explain(
    workspace: Workspace,
    a: Ref | None = None,
    b: Ref | None = None,
    paths: Paths = None,
    turn: Turn = None,
    by: str | None = None,
    session: str | None = None,
    since: Ref | None = None,
    offset: Offset = 0,
) -> Reply:
    """What a row, a checkpoint, the range from a to b (which may be `now`) or a session means:
    the symbols changed, the likely intent, and the callers and tests affected."""
    found = workspace.explain(
        a, b, paths=paths or (), turn=turn, by=by, session=session, since=since
    )
    return page(found, offset)


def deps(
    workspace: Workspace,
    path: str,
    at: Ref | None = None,
    symbol: str | None = None,
    offset: Offset = 0,
) -> Reply:
    """What a file or folder imports and what depends on it; with symbol, where that is used."""
    found = msgspec.structs.asdict(workspace.deps(path, at, symbol=symbol))
    del found["edges"]
    return page(found, offset)


def context(
    workspace: Workspace,
    query: str,
    budget: Annotated[int, Field(le=MAX_CONTEXT_BUDGET, description="tokens")] = MAX_CONTEXT_BUDGET,
) -> Reply:
    """The code, changes and past prompts that matter most for a question or task."""
    found = workspace.context(query, budget)
    files = [{"path": paging.readable(file.path), "score": file.score} for file in found.files]
    text = paging.readable(found.text[: paging.MAX_TEXT])
    return {"files": files, "text": text} | ({"notes": found.notes} if found.notes else {})


def bisect(workspace: Workspace, good: Ref, bad: Ref, command: list[str]) -> Reply:
    """Find the first checkpoint at which a command fails. The command, a program and its
    arguments, runs in a scratch copy with the user's rights and outside any sandbox."""
    return _outcome(workspace.bisect(str(good), str(bad), command), False, 0)


_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_ADDS = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)
_CHANGES_FILES = ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=False)
_RUNS_ANYTHING = ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=True)
TOOLS: dict[str, tuple[Callable[..., Reply], ToolAnnotations]] = {
    "save": (save, _ADDS),
    "list": (list_rows, _READS),
    "diff": (diff, _READS),
    "history": (history, _READS),
    "search": (search, _READS),
    "review": (review, _READS),
    "read": (read, _READS),
    "restore": (restore, _CHANGES_FILES),
    "undo": (undo, _CHANGES_FILES),
    "redo": (redo, _CHANGES_FILES),
    "explain": (explain, _READS),
    "deps": (deps, _READS),
    "context": (context, _READS),
    "bisect": (bisect, _RUNS_ANYTHING),
}


class _Host:
    """Lends the tools, which the SDK runs in threads, a workspace whose caches stay warm."""

    def __init__(self, directory: str) -> None:
        self._directory = directory
        self._idle: list[Workspace] = []

    def bind(self, tool: Callable[..., Reply]) -> Callable[..., CallToolResult]:
        @wraps(tool)
        def call(**arguments: Any) -> CallToolResult:
            try:
                reply = self._run(tool, arguments)
            except (CkptfsError, OSError, ValueError) as error:
                raise ToolError(paging.readable(str(error)[: paging.MAX_TEXT])) from error
            text = TextContent(type="text", text=paging.as_json(reply))
            return CallToolResult(content=[text], structured_content=reply)

        _, *parameters = inspect.signature(tool).parameters.values()
        call.__dict__["__signature__"] = inspect.Signature(parameters)
        call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return call

    def _run(self, tool: Callable[..., Reply], arguments: dict[str, Any]) -> Reply:
        FOR_A_MODEL.set(True)
        try:
            workspace = self._idle.pop()
        except IndexError:
            # Found only now, since an agent starts its servers whether or not anything is mounted.
            workspace = Workspace(Workspace(self._directory).root, checkout=self._directory)
        try:
            reply = tool(workspace, **from_the_root(workspace, arguments))
            return reply | {"stale": workspace.stale} if workspace.stale else reply
        finally:
            self._idle.append(workspace)


def serve(directory: str) -> None:
    server = MCPServer("ckptfs", instructions=INSTRUCTIONS, log_level="WARNING")
    host = _Host(directory)
    for name, (tool, annotations) in TOOLS.items():
        description = " ".join((tool.__doc__ or "").split())
        server.add_tool(host.bind(tool), name, description=description, annotations=annotations)
    trio.run(server.run_stdio_async)
