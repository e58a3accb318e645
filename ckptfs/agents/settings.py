"""The kinds of addition that `setup` makes to an agent's files, each of which it can take back."""

import os
import re
import shlex
from collections.abc import MutableMapping
from dataclasses import dataclass, field
from typing import Any

from ckptfs.git.program import Git

COMMANDS = ("checkpoint", "ckpt")
MARK = "Written by `ckptfs setup`."
DESCRIPTION = "Checkpoints of files and conversation: save [name], list, restore name, delete name"
FALLBACK = (
    "The ckptfs hook serves this command, which takes save [name], list, restore <name> or"
    " delete <name>. If you are reading this, it did not. To save, list or restore, use the tools"
    " of the ckptfs MCP server; otherwise tell the user how the command is used, and that"
    " `ckptfs setup` installs the hook."
)

Document = MutableMapping[str, Any]


class OddShape(Exception):
    """A settings file holds another type than the agent documents at this key."""


@dataclass
class Project:
    root: str
    """This is empty for the user's own settings, which hold in every folder."""
    program: str
    """The path of `ckptfs`. An agent started from a desktop may not have it on its PATH."""

    @property
    def flags(self) -> list[str]:
        return [] if self.root else ["--global"]

    def hook(self, agent: str) -> str:
        """Some agents block on any failure, even that of a program since uninstalled."""
        return f"{shlex.join([self.program, 'hook', agent, *self.flags])} 2>/dev/null || true"

    @property
    def server(self) -> dict[str, Any]:
        return {"command": self.program, "args": ["mcp", *self.flags]}

    def tracks(self, path: str) -> bool:
        return bool(self.root and self.git("ls-files", "--error-unmatch", "--", path))

    def git(self, *words: str) -> str | None:
        """What git prints, or None if it fails or is not installed."""
        printed = Git(self.root).output_if_any(*words)
        return None if printed is None else os.fsdecode(printed).removesuffix("\n")


@dataclass
class File:
    """A whole file of ours, known by `MARK`."""

    path: str
    text: str


@dataclass
class Entry:
    """The key `ckptfs` in a nested table. With no value, it must not be there."""

    path: str
    keys: list[str]
    value: dict[str, Any] | None
    defaults: dict[str, Any] = field(default_factory=dict)
    """These values are set only where the user has not chosen one."""

    def apply(self, document: Document, remove: bool) -> None:
        tables = [document]
        for key in self.keys:
            tables.append(_member(tables[-1], key, {}))
        if remove or self.value is None:
            if "ckptfs" in tables[-1]:
                del tables[-1]["ckptfs"]
                for table, key in reversed(list(zip(tables, self.keys, strict=False))):
                    if not table[key]:
                        del table[key]
            return
        for key in self.keys:
            document.setdefault(key, {})
            document = document[key]
        # What the user has added to the entry, such as its environment, stays.
        present = _member(document, "ckptfs", {})
        unset = {key: to for key, to in self.defaults.items() if key not in present}
        if unset or any(present.get(key) != to for key, to in self.value.items()):
            document["ckptfs"] = {**present, **self.value, **unset}


@dataclass
class Hooks:
    """The settings get one item in the list of each event under `hooks`."""

    path: str
    agent: str
    items: dict[str, dict[str, Any]]
    required: dict[str, Any] = field(default_factory=dict)

    def apply(self, document: Document, remove: bool) -> None:
        events = _member(document, "hooks", {})
        for event, ours in self.items.items():
            present = _member(events, event, [])
            if not remove and ours in present:
                continue
            wanted = self._without_ours(present) + ([] if remove else [ours])
            if wanted:
                events[event] = wanted
            elif present:
                del events[event]
                if not events:
                    del document["hooks"]
                    if document == self.required:
                        document.clear()
        if not remove:
            document.update({key: to for key, to in self.required.items() if key not in document})
            document["hooks"] = events

    def _without_ours(self, items: list[Any]) -> list[Any]:
        others = []
        for item in items:
            if isinstance(item, dict):
                if re.search(rf"ckptfs'? hook {self.agent}\b", str(item.get("command"))):
                    continue
                if group := _member(item, "hooks", []):
                    item = item | {"hooks": self._without_ours(group)}
                    if not item["hooks"]:
                        continue
            others.append(item)
        return others


Edit = File | Entry | Hooks


def _member(table: Document, key: str, empty: Any) -> Any:
    value = table.get(key, empty)
    if not isinstance(value, list if empty == [] else MutableMapping):
        raise OddShape(f"{key!r} should be {'a list' if empty == [] else 'an object'}")
    return value


TURN_TIMEOUTS = {
    "SessionStart": 10, "UserPromptSubmit": 120, "Stop": 10, "PreCompact": 10, "SessionEnd": 3,
    "PreToolUse": 10, "SubagentStart": 10, "SubagentStop": 10,
}  # fmt: skip
"""These are the events of Claude Code and Codex, each with the seconds that its hook may take."""


def grouped_hooks(
    command: str, timeouts: dict[str, int], tools: str = ""
) -> dict[str, dict[str, Any]]:
    groups: dict[str, dict[str, Any]] = {
        event: {"hooks": [{"type": "command", "command": command, "timeout": timeout}]}
        for event, timeout in timeouts.items()
    }
    if tools:
        groups["PreToolUse"]["matcher"] = tools
    return groups


def skills(folder: str) -> list[File]:
    return [
        File(
            os.path.join(folder, name, "SKILL.md"),
            f'---\n# {MARK}\nname: {name}\ndescription: "{DESCRIPTION}"\n'
            f"disable-model-invocation: true\n---\n{FALLBACK}\n",
        )
        for name in COMMANDS
    ]
