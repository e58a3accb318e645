"""Acting on an agent's event. The agent is waiting, so the recorder does the work afterwards."""

from __future__ import annotations

import json
import os
import time

from ckptfs.agents.asking import find_place, news
from ckptfs.agents.collecting import collect_comments
from ckptfs.agents.events import HookEvent
from ckptfs.attribution.identity import Identity, callers, clean_name, identify
from ckptfs.errors import CkptfsError, Damaged, NotFound, NotMounted
from ckptfs.protocol import client
from ckptfs.store import location

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# By name, since importing them would take longer than the whole hook.
RECORD = "ckptfs.agents.recording:record"
CLOSE = "ckptfs.agents.recording:close"
NOTE = "ckptfs.agents.reminders:note"
_PATIENCE = 2.0
_STATUS_PATIENCE = 0.25
_NOTE_PATIENCE = 1.0
_NOTICE_LIFE = 7 * 86400
_SHELLS = (b"sh", b"bash", b"dash", b"zsh", b"fish")


def sender(event: HookEvent) -> Identity:
    me = identify(os.getpid(), agent=event.agent, session=event.session)
    return me._replace(session=me.session or event.agent)


def report(event: HookEvent, place: location.Location, me: Identity) -> dict[str, Any]:
    """The fields of a `recording.HookReport`."""
    path = event.transcript and os.path.abspath(os.path.expanduser(event.transcript))
    is_file = os.path.isfile(path)
    if handed_over := is_file and event.agent == "opencode":
        from shutil import copyfile

        path = copyfile(path, os.path.join(place.store, f"conversation-{os.urandom(8).hex()}"))
    return {
        "agent": event.agent,
        "actor": me.actor,
        "session": me.session,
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
        me = sender(event)
        if event.can_tell_agent:
            comments = collect_comments(place, me, event.folder_in(place.root))
            notes = news(event, place), _note(event, place, me), comments
            event.note = "\n\n".join(filter(None, notes))
        elif event.kind == "turn" and event.agent != "cursor":  # Cursor has no way to show it.
            notice = news(event, place)  # Later, this would wait for the transcript to be stored.
        send(event, place, me)
    except (CkptfsError, OSError) as error:
        cause = getattr(error, "cause", f"{error}.")
        return notice or _once(event, "failed", f"a hook failed: {cause} See `ckptfs status`.")
    return notice


def send(event: HookEvent, place: location.Location, me: Identity) -> None:
    """Have the server put the event among the changes, where the recorder will find it."""
    told = {
        "kind": event.kind,
        "actor": me.actor,
        "session": me.session,
        "thread": me.thread or me.session,
        "process": me.process,
        "task": event.task,
        "exchange": event.exchange,
        "subject": event.subject,
        "background": event.background,
    }
    save: dict[str, Any] = {"event": told}
    if is_save := event.kind in ("prompt", "turn", "compact"):
        details = {"actor": me.actor}
        if folder := event.folder_in(place.root):
            details["folder"] = folder
        save |= {"trigger": event.kind, "session": me.session, "details": details}
    if is_save or event.kind == "end":
        save["then"] = [RECORD if is_save else CLOSE, {"report": report(event, place, me)}]
    message = {
        "request": json.dumps({"save": save}),
        "callers": callers(os.getpid(), me.process),
        "is_save": is_save,
    }
    try:  # noqa: SIM105 - contextlib is slow to import
        client.tell_server(place, message, _PATIENCE)
    except TimeoutError:
        pass  # The event is with the server, which is busy or being replaced.


def _note(event: HookEvent, place: location.Location, me: Identity) -> str:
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
    asked = {
        "session": me.session,
        "actor": me.actor,
        "told": int(told) if told.isdigit() else None,
    }
    try:
        request = {"name": NOTE, "arguments": asked}
        text, until = client.request(
            place, "perform", request, timeout=_NOTE_PATIENCE, progress=client.give_up
        )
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
