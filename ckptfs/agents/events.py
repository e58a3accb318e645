"""What agents send to a hook and take back from it. Like all of a hook, it must start fast."""

from __future__ import annotations

import os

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
}


class HookEvent:
    """`kind` is start, end, prompt, turn or compact; or empty for one that needs nothing done."""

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
        """The note is given to the model along with the prompt."""
        self._name = field("hook_event_name")
        if field("agent_id") and self.kind != "compact":
            self.kind = ""  # A subagent works within its parent's turn.

    def proceed(self, notice: str = "") -> dict[str, Any] | None:
        """The answer that lets the agent go on, and shows the user `notice`."""
        if self.agent != "cursor":
            answer: dict[str, Any] = {"systemMessage": notice} if notice else {}
            if self.note:
                added = {"hookEventName": self._name, "additionalContext": self.note}
                answer["hookSpecificOutput"] = added
            return answer or None
        if self.kind == "prompt":
            return {"continue": True}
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


def _valid(text: str) -> str:
    return text.replace("\0", "").encode(errors="replace").decode()
