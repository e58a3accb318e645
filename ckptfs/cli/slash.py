"""`/checkpoint` inside an agent. The prompt hook serves it, with no model and no shell."""

import os
import subprocess

from ckptfs.agents import hook, recording
from ckptfs.agents.asking import find_place
from ckptfs.agents.events import HookEvent
from ckptfs.attribution.identity import ACTOR_VARIABLE, AGENTS, SESSION_VARIABLE
from ckptfs.cli import output
from ckptfs.daemon import writer
from ckptfs.errors import CkptfsError
from ckptfs.model import USER
from ckptfs.protocol import process
from ckptfs.store.location import Location
from ckptfs.store.store import Store
from ckptfs.workspace import Workspace

USAGE = "Usage: /ckpt save [name] | list | restore <name> | delete <name>"
_LISTED = 20


def serve(event: HookEvent, arguments: str) -> str:
    verb, name = [*_unquoted(arguments).split(None, 1), "", ""][:2]
    verb, name = verb.lower(), _unquoted(name)
    try:
        place = find_place(event)
        folder = os.path.join(place.root, event.folder_in(place.root))
        if verb == "save":
            return _save(event, place, name)
        if verb == "list" and not name:
            return _list(place, folder)
        if name and not name.startswith("-"):
            if verb == "restore":
                return _restore(folder, name)
            if verb == "delete":
                return _run(folder, "delete", name)
    except (CkptfsError, OSError) as error:
        return output.safe(error, keep="\n")
    return USAGE


def _unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1] if len(text) > 1 and text[0] + text[-1] in ('""', "''", "“”") else text


def _run(folder: str, *words: str) -> str:
    """The person typed this, so it runs as `user`, in no session, though the agent started it."""
    sessions = {
        name for it in AGENTS.values() for name in (it.session_variable, it.worker_variable)
    }
    dropped = {*sessions, SESSION_VARIABLE}
    environment = {name: value for name, value in os.environ.items() if name not in dropped}
    done = subprocess.run(
        process.python("ckptfs", "-C", folder, *words),
        env=environment | {ACTOR_VARIABLE: USER},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    return os.fsdecode(done.stdout).rstrip()


def _save(event: HookEvent, place: Location, name: str) -> str:
    if name:
        with Store(place.store) as store:
            store.checkpoints.check_name_is_free(name)
    report = hook.report(event, place, hook.sender(event)) | {"text": ""}
    then = (recording.record, {"report": report})
    number = writer.save(place, name=name or None, session=report["session"], then=then)
    return f"Saved checkpoint {number}{output.safe(f' ({name})') if name else ''}."


def _list(place: Location, folder: str) -> str:
    """The newest checkpoints, and the named ones however old."""
    with Store(place.store) as store:
        older = store.checkpoints.ids_and_names()[:-_LISTED]
    named = [output.safe(f"{name} ({number})") for number, name in reversed(older) if name]
    more = f"\nOlder, named: {', '.join(named[:100])}" if named else ""
    return _run(folder, "log", "-n", str(_LISTED)) + more


def _restore(folder: str, name: str) -> str:
    with Workspace(folder) as workspace:
        ref = workspace.pin(name)
        try:
            workspace.conversation(ref)
        except CkptfsError as error:
            return f"{_run(folder, 'restore', ref)}\n{output.safe(error.cause)}"
    return _run(folder, "restore", ref, "--conversation")
