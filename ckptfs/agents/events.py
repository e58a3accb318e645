"""What agents send to a hook and take back from it. Like all of a hook, it must start fast."""

from __future__ import annotations

import os

from ckptfs.store.location import is_within
from ckptfs.store.subjects import subject_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_TEXT = 6000
"""Characters of a prompt or reply that are passed on; the transcript has the rest."""

_KINDS = {
    "sessionstart": "start",
    "sessionend": "end",
    "userpromptsubmit": "prompt",
    "beforeagent": "prompt",
    "beforesubmitprompt": "prompt",
    "stop": "turn",
    "afteragent": "turn",
    "precompact": "compact",
    "precompress": "compact",
    "pretooluse": "tool",
    "posttooluse": "tool done",
    "posttoolusefailure": "tool done",
    "aftertool": "tool done",
    "subagentstart": "task start",
    "subagentstop": "task end",
}
_KINDS_IN_SUBAGENT = {"prompt": "task start", "turn": "task end", "start": "", "end": ""}
_NOTIFICATIONS = ("<task-notification>", "<subagent_notification>")
_OVER = ("completed", "failed", "killed", "stopped")
_MOST_TASKS = 200
_LONGEST_ID = 100
_LONGEST_INPUT = 50_000
_PATCH = "*** Begin Patch"


class HookEvent:
    """`kind` is one of `_KINDS` or `notification`; or empty for one that needs nothing done."""

    def __init__(self, agent: str, payload: dict[str, Any]) -> None:
        def field(*names: str) -> str:
            values = (payload.get(name) for name in names)
            return next((value for value in values if value and isinstance(value, str)), "")

        self.borrowed = agent == "claude" and "cursor_version" in payload
        """Cursor also runs Claude Code's hooks."""
        self.agent = "cursor" if self.borrowed else agent
        self.kind = _KINDS.get(field("hook_event_name").lower(), "")
        self.session = _valid(field("conversation_id", "session_id")[:100])
        self.transcript = _valid(field("transcript_path")[:4096])
        roots = payload.get("workspace_roots")
        folders = [field("cwd"), *(roots if isinstance(roots, list) else [])]
        self.folders = [folder for folder in folders if folder and isinstance(folder, str)]
        if self.agent == "claude" and os.environ.get("CLAUDE_PROJECT_DIR"):
            # Its `cwd` follows the shell, which may have left the project.
            self.folders.append(os.environ["CLAUDE_PROJECT_DIR"])
        text = {
            "prompt": field("prompt"),
            "turn": field("last_assistant_message", "prompt_response"),
        }
        self.text = _valid(text.get(self.kind, "")[:MAX_TEXT])
        self.note = ""
        """The note is given to the model along with the prompt, or with the result of a tool."""
        self._name = field("hook_event_name")
        self.exchange = _valid(field("prompt_id", "turn_id")[:_LONGEST_ID])
        self.task = _valid(field("agent_id")[:_LONGEST_ID])
        if self.task:
            self.kind = _KINDS_IN_SUBAGENT.get(self.kind, self.kind)
        elif self.kind.startswith("task "):
            self.kind = ""
        elif self.kind == "prompt" and self.text.lstrip().startswith(_NOTIFICATIONS):
            self.kind = "notification"
            self.task = self.text.partition("<task-id>")[2].partition("<")[0][:_LONGEST_ID]
        given = payload.get("tool_input")
        self.subject = _subject(given)
        self.shell_command = self.arguments = ""
        if self.kind == "tool done" and isinstance(given, dict):
            self.shell_command = str(given.get("command") or "")[:_LONGEST_INPUT]
            if not self.shell_command or self.shell_command.startswith(_PATCH):
                self.shell_command, self.arguments = "", str(given)[:_LONGEST_INPUT]
        self.background = _background(payload.get("background_tasks"))

    def folder_in(self, root: str) -> str:
        """Where the agent is, as a path from a workspace's top."""
        real = map(os.path.realpath, self.folders or ["."])
        inside = (folder for folder in real if is_within(folder, root))
        return next(inside, root)[len(root) + 1 :]

    def proceed(self, notice: str = "") -> dict[str, Any] | None:
        """The answer that lets the agent go on, and shows the user `notice`."""
        if self.agent != "cursor":
            answer: dict[str, Any] = {"systemMessage": notice} if notice else {}
            if self.note:
                added = {"hookEventName": self._name, "additionalContext": self.note}
                answer["hookSpecificOutput"] = added
            return answer or None
        if self.kind in ("prompt", "notification"):
            return {"continue": True}
        if self.kind == "tool":
            return {}  # Cursor may block a tool if a hook prints nothing. This gives no verdict.
        if self.kind == "tool done":
            return {"additional_context": self.note} if self.note else None
        return {"additional_context": f"Tell the user: {notice}"} if notice else None

    @property
    def can_tell_user(self) -> bool:
        return self.kind == "start" or self.can_tell_agent

    @property
    def can_tell_agent(self) -> bool:
        return self.kind == "prompt" and self.agent != "cursor"

    def served(self, text: str) -> dict[str, Any]:
        """The answer that shows `text` in place of sending the prompt to the model."""
        if self.agent == "cursor":
            return {"continue": False, "user_message": text}
        return {"decision": "deny" if self.agent == "gemini" else "block", "reason": text}

    def command(self) -> str | None:
        """The arguments, if the prompt is `/checkpoint ...` or `/ckpt ...`."""
        if self.kind != "prompt":
            return None
        line = self.text.strip().partition("\n")[0]
        name, arguments = [*line.split(None, 1), "", ""][:2]
        if name[:1] not in ("/", "$") or name[1:].lower() not in ("ckpt", "checkpoint"):
            return None
        verb = "".join(arguments.lower().split()[:1])
        # The longer name may also be a command of the user's own.
        is_ours = name[1:] == "ckpt" or verb in ("", "save", "list", "restore", "delete")
        return arguments.strip() if is_ours else None


def _subject(tool_input: object) -> int:
    """Identify the command that a tool is to run, or the first file that it is to write."""
    given = tool_input if isinstance(tool_input, dict) else {}
    text = str(given.get("command") or "")
    path = given.get("file_path") or given.get("notebook_path")
    if text.startswith(_PATCH):
        path = text.partition(" File: ")[2].partition("\n")[0]
    return subject_of(str(path).rpartition("/")[2] if path else text)


def _background(tasks: object) -> list[tuple[str, bool, int]] | None:
    """Give the fields of a `hook_events.Task` for each task that is running."""
    if not isinstance(tasks, list):
        return None
    return [
        (
            _valid(str(task["id"])[:_LONGEST_ID]),
            "agent" in str(task.get("type")),
            _subject(task),
        )
        for task in tasks[:_MOST_TASKS]
        if isinstance(task, dict) and task.get("id") and task.get("status") not in _OVER
    ]


def _valid(text: str) -> str:
    return text.replace("\0", "").encode(errors="replace").decode()
