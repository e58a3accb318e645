"""Answers one request from `.checkpoints/.ctl/`: `python -P -m ckptfs.cli.bridge ROOT`.

It runs outside the sandbox that asked, so it only reads this workspace's history, adds a
checkpoint, or undoes the asker's own commands. Its environment names the asker. The reply is a line
of JSON, `[exit code, standard error]`, then standard output.
"""

import io
import json
import os
import sys
from contextlib import closing, redirect_stderr, redirect_stdout
from typing import Any

from ckptfs.cli import dispatch, output, sandbox
from ckptfs.cli.command import DECLARED, Arguments, UsageError
from ckptfs.errors import BadInput, CkptfsError
from ckptfs.history.open_workspace import OpenWorkspace
from ckptfs.history.resolving import catch_up
from ckptfs.history.sessions import identify_caller, is_callers
from ckptfs.model import USER
from ckptfs.store import location
from ckptfs.store.row_ids import is_row_id

MAX_REQUEST = 1024**2
MAX_REPLY = 64 * 1024**2
_NOT_READING = {
    "save": ["conversation"],
    "status": ["all"],
    "undo": ["turn", "by", "session", "since", "command", "force"],
    "review": ["keep", "keep_all", "undo", "undo_all", "unkeep", "comment", "uncomment"],
}


class _Reply(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + len(data) > MAX_REPLY:
            raise BadInput("The output is larger than 64 MiB.", "Ask for fewer paths, or --stat.")
        return super().write(data)


def _parse(data: bytes, root: str) -> tuple[str, Arguments]:
    try:
        request = json.loads(data)
        name, *words = (word + "" for word in request["words"])
        sys.stdin = io.TextIOWrapper(io.BytesIO(request.get("input", "").encode()))
        directory = os.path.realpath(os.path.join(root, request.get("directory", ".")))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise BadInput('A request is JSON of at most 1 MiB: {"words": ["log"]}.') from None
    if name not in sandbox.BRIDGED:
        raise sandbox.refusal(f"`ckptfs {name[:64]}`")
    if not location.is_within(directory, root):
        raise sandbox.refusal("Another folder")
    _, arguments = dispatch.parse(name, words)
    arguments.directory = directory
    if location.find(directory).root != root:
        raise sandbox.refusal("Another workspace")
    for option in _NOT_READING.get(name, ()):
        if getattr(arguments, option):
            raise sandbox.refusal(f"`ckptfs {name} --{option.replace('_', '-')}`")
    if name == "sessions" and arguments.action != "list":
        raise sandbox.refusal(f"`ckptfs sessions {arguments.action}`")
    for ref in filter(None, (arguments.a, arguments.b) if name in ("diff", "explain") else ()):
        if "/" in ref or ref.startswith("..") or ".." in ref.partition("..")[2]:
            raise sandbox.refusal("Another workspace")
    if name == "undo" and not _are_own_rows(root, arguments.refs):
        raise sandbox.refusal("That undo")
    return name, arguments


def _are_own_rows(root: str, refs: list[str]) -> bool:
    with closing(OpenWorkspace(root)) as workspace:
        catch_up(workspace)
        is_agent = identify_caller(workspace).actor != USER
        are_rows = bool(refs) and all(is_row_id(workspace.store, ref) for ref in refs)
        return is_agent and are_rows and all(is_callers(workspace, ref) for ref in refs)


def _run(data: bytes, root: str) -> int:
    try:
        name, arguments = _parse(data, root)
        code = DECLARED[name].run(arguments) or 0
        sys.stdout.flush()
        return code
    except SystemExit as stop:
        return dispatch.USAGE if stop.code else 0
    except CkptfsError as error:
        output.error(error.cause, error.hint)
        return dispatch.USAGE if isinstance(error, UsageError) else dispatch.FAILED
    except (OSError, ValueError) as error:
        output.error(f"{error}.")
        return dispatch.FAILED


def answer(data: bytes, root: str) -> bytes:
    reply, errors = _Reply(), io.StringIO()
    printed = io.TextIOWrapper(reply, "utf-8", "surrogateescape", write_through=True)
    with redirect_stdout(printed), redirect_stderr(errors):
        code = _run(data, root)
    return json.dumps([code, errors.getvalue()]).encode() + b"\n" + reply.getvalue()


if __name__ == "__main__":
    sys.stdout.buffer.write(answer(sys.stdin.buffer.read(MAX_REQUEST), sys.argv[1]))
