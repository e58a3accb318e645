"""Acting on an agent's event. The agent is waiting, so the recorder does the work afterwards."""

from __future__ import annotations

import os
import time

from ckptfs.agents.events import HookEvent
from ckptfs.attribution.identity import clean_name, identify
from ckptfs.errors import CkptfsError, Damaged, NotFound, NotMounted
from ckptfs.protocol import client
from ckptfs.store import location

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# By name, since importing them would take longer than the whole hook.
START = "ckptfs.store.sessions:start"
RECORD = "ckptfs.agents.recording:record"
CLOSE = "ckptfs.agents.recording:close"
NOTE = "ckptfs.agents.reminders:note"
_PATIENCE = 2.0
_STATUS_PATIENCE = 0.25
_NOTE_PATIENCE = 1.0
_NOTICE_LIFE = 7 * 86400
_SHELLS = (b"sh", b"bash", b"dash", b"zsh", b"fish")


def find_place(event: HookEvent) -> location.Location:
    *first, last = event.folders or ["."]
    for folder in first:
        try:
            return location.find(folder)
        except NotFound:
            continue
    return location.find(last)


def is_duplicate(event: HookEvent) -> bool:
    """Whether Cursor will send this event to its own hook too."""
    for folder in event.folders if event.borrowed else ():
        try:
            with open(os.path.join(folder, ".cursor", "hooks.json"), "rb") as file:
                if b" hook cursor" in file.read():
                    return True
        except OSError:
            continue
    return False


def report(event: HookEvent, place: location.Location) -> dict[str, Any]:
    """The fields of a `recording.HookReport`."""
    me = identify(os.getpid(), agent=event.agent, session=event.session)
    path = event.transcript and os.path.abspath(os.path.expanduser(event.transcript))
    is_file = os.path.isfile(path)
    if handed_over := is_file and event.agent == "opencode":
        from shutil import copyfile

        path = copyfile(path, os.path.join(place.store, f"conversation-{os.urandom(8).hex()}"))
    return {
        "agent": event.agent,
        "actor": me.actor,
        "session": me.session or event.agent,
        "process": me.process,
        "own_session": clean_name(event.session),
        "text": event.text,
        "transcript": path,
        "seen": os.path.getsize(path) if is_file else 0,
        "handed_over": handed_over,
    }


def handle(event: HookEvent) -> str:
    """Returns what the user should be told, if anything. It may also set `event.note`."""
    try:
        place = find_place(event)
        client.check_store(place)
        if not client.is_running(place.store):
            raise NotMounted(f"{place.root} is not mounted.")
    except Damaged as error:
        return _once(event, "damaged", f"this folder is not protected. {error.cause} {error.hint}")
    except (NotFound, NotMounted):
        advice = f"Quit, and start the agent with `ckptfs run -- {event.agent}`."
        if event.agent == "cursor":
            advice = "Run `ckptfs mount` there, then reopen it."
        return _once(event, "unmounted", f"this folder is not protected. {advice}")
    notice = _warning(event, place) if event.can_tell_user else ""
    try:
        fields = report(event, place)
        if event.can_tell_agent:
            event.note = _note(event, place, fields)
        _send(event, place, fields)
    except (CkptfsError, OSError) as error:
        cause = getattr(error, "cause", f"{error}.")
        return notice or _once(event, "failed", f"a hook failed: {cause} See `ckptfs status`.")
    return notice


def _send(event: HookEvent, place: location.Location, fields: dict[str, Any]) -> None:
    arguments: dict[str, Any]
    if event.kind == "start":
        started = {key: fields[key] for key in ("actor", "session", "process")}
        verb, arguments = "perform", {"name": START, "arguments": started}
    elif event.kind == "end":
        verb, arguments = "perform", {"name": CLOSE, "arguments": {"report": fields}}
    else:
        verb = "save"
        arguments = {"trigger": event.kind, "session": fields["session"], "wait": False}
        arguments["details"] = {"actor": fields["actor"]}
        arguments["then"] = [RECORD, {"report": fields}]
    try:  # noqa: SIM105 - contextlib is slow to import
        client.request(place, verb, arguments, timeout=_PATIENCE)
    except TimeoutError:
        pass  # The request is with the recorder, which is busy.


def _note(event: HookEvent, place: location.Location, fields: dict[str, Any]) -> str:
    """Every plan makes and removes a file in the store's folder. Until then, nobody is asked."""
    stamp = str(os.stat(place.store).st_mtime_ns)
    path = _told(event, f"plans-{os.path.basename(place.store)[-20:]}")
    try:
        with open(path) as file:
            seen, _, told = file.read().partition(" ")
    except FileNotFoundError:
        seen = told = ""
    if seen == stamp:
        return ""
    asked = {key: fields[key] for key in ("session", "actor")}
    asked["told"] = int(told) if told.isdigit() else None
    try:
        request = {"name": NOTE, "arguments": asked}
        text, until = client.request(place, "perform", request, timeout=_NOTE_PATIENCE)
        _make_told_folder()
        with open(path, "w") as file:
            file.write(f"{stamp} {until}")
    except (CkptfsError, OSError):
        return ""  # It is told at the prompt after.
    return str(text)


def _warning(event: HookEvent, place: location.Location) -> str:
    if _is_underneath(place):
        return _once(
            event,
            "underneath",
            f"{event.agent} is running underneath the mount, so its edits are not protected."
            " Quit, run `cd .`, and start it again.",
        )
    try:
        status = client.request(place, "status", timeout=_STATUS_PATIENCE)
    except (CkptfsError, OSError):
        return ""
    if problems := status["problems"]:
        return _once(event, "problem", f"this folder is not protected. {problems[0]}")
    return ""


def _is_underneath(place: location.Location) -> bool:
    """Whether this process, or the agent that started it through a shell, predates the mount."""
    device = os.stat(place.root).st_dev
    process = "/proc/self"
    try:
        while True:
            is_inside = location.is_within(os.readlink(f"{process}/cwd"), place.root)
            if is_inside and os.stat(f"{process}/cwd").st_dev != device:
                return True
            with open(f"{process}/stat", "rb") as file:
                name, _, rest = file.read().partition(b"(")[2].rpartition(b")")
            if process != "/proc/self" and name not in _SHELLS:
                return False
            process = f"/proc/{int(rest.split()[1])}"
    except OSError:
        return False


def _once(event: HookEvent, topic: str, text: str) -> str:
    """`text`, the first time that a session meets `topic`."""
    if not event.can_tell_user:
        return ""
    _make_told_folder()
    try:
        os.close(os.open(_told(event, topic), os.O_CREAT | os.O_EXCL, 0o600))
    except FileExistsError:
        return ""
    return f"ckptfs: {text}"


def _told(event: HookEvent, topic: str) -> str:
    """The file that says what a session has been told of a topic."""
    name = f"{event.agent}-{topic}-{event.session.encode().hex()[:200]}"
    return os.path.join(location.home(), "told", name)


def _make_told_folder() -> None:
    folder = os.path.join(location.home(), "told")
    os.makedirs(location.home(), mode=0o700, exist_ok=True)
    os.makedirs(folder, mode=0o700, exist_ok=True)
    for entry in os.scandir(folder):
        if entry.stat().st_mtime < time.time() - _NOTICE_LIFE:
            os.unlink(entry.path)
