"""Installing and removing an agent's hooks, command and MCP entry. All is read before any write."""

import json
import os
import re
import shutil
import sys
from contextlib import suppress

import tomlkit
from msgspec import Struct

from ckptfs.agents import AGENTS, adapters, excludes, settings
from ckptfs.errors import BadInput, CkptfsError
from ckptfs.store.location import is_within

MAX_SETTINGS_SIZE = 32 * 1024**2
_NOTHING_CHANGED = "Nothing was changed. Correct the file, then run this again."

_Texts = dict[str, str | None]
"""This maps each file's path to its text, or to None if it does not exist."""


class SettingsChange(Struct):
    path: str
    change: str


class SetupReport(Struct):
    agent: str
    changes: list[SettingsChange]
    notes: list[str]
    excluded: list[str] = []
    """The files that were put into git's `info/exclude`, or with `remove` taken out of it."""


def setup(folder: str, agent: str, *, remove: bool, dry_run: bool) -> SetupReport:
    if agent.lower() not in AGENTS:
        raise BadInput(f"{agent!r} is not a known agent.", f"Choose from {', '.join(AGENTS)}.")
    if not os.path.isdir(folder):
        raise BadInput(f"{folder} is not a folder.", "Run this in the project's folder.")
    report = SetupReport(agent.lower(), [], [])
    adapter = adapters.adapter(report.agent)
    project = settings.Project(folder, installed_program())
    edits = adapter.edits(project)
    before = {edit.path: _read(os.path.join(folder, edit.path)) for edit in edits}
    after = _edited(before, edits, remove)
    if not remove:
        report.notes += [
            f"{edit.path} is your own, so it was left as it is."
            for edit in edits
            if isinstance(edit, settings.File) and after[edit.path] != edit.text
        ]
    for path, text in after.items():
        if text == before[path]:
            continue
        change = "deleted" if text is None else "added" if before[path] is None else "modified"
        report.changes.append(SettingsChange(path, change))
        if not remove and change == "modified" and project.tracks(path):
            report.notes.append(f"git tracks {path}, which now names a path on this machine.")
        if not dry_run:
            _write(folder, path, text)
    # A file is ours if nothing else is in it, whichever run made it.
    ours = [
        path
        for path, rest in _edited(after, edits, remove=True).items()
        if rest is None and after[path] and not (os.path.isabs(path) or project.tracks(path))
    ]
    try:
        if exclusion := excludes.rewrite(project, report.agent, ours, remove=remove):
            if not dry_run:
                _replace(exclusion.file, exclusion.data)
            report.excluded = exclusion.paths
    except OSError as error:
        report.notes.append(f"git's info/exclude was left as it is: {error.strerror}.")
    if not remove and not dry_run:
        report.notes.append(adapter.NEXT_STEP)
    return report


def _edited(texts: _Texts, edits: list[settings.Edit], remove: bool) -> _Texts:
    texts = dict(texts)
    for edit in edits:
        text = texts[edit.path]
        if not isinstance(edit, settings.File):
            texts[edit.path] = _merged(edit, text, remove)
        elif text is None or settings.MARK in text:
            texts[edit.path] = None if remove else edit.text
    return texts


def installed_program() -> str:
    beside_python = os.path.dirname(sys.executable)
    found = shutil.which("ckptfs", path=beside_python) or shutil.which("ckptfs")
    return os.path.abspath(found) if found else "ckptfs"


def _read(path: str) -> str | None:
    try:
        if os.path.getsize(path) > MAX_SETTINGS_SIZE:
            raise BadInput(f"{path} is larger than 32 MiB.", _NOTHING_CHANGED)
        with open(path, encoding="utf-8-sig", newline="") as file:
            return file.read()
    except FileNotFoundError:
        return None
    except (OSError, UnicodeDecodeError) as error:
        raise BadInput(f"Cannot read {path}: {error}.", _NOTHING_CHANGED) from error


def _merged(edit: settings.Entry | settings.Hooks, text: str | None, remove: bool) -> str | None:
    """The file's new text; None once nothing is left in it."""
    is_toml = edit.path.endswith(".toml")
    old = text or ""

    def parse() -> settings.Document:
        return tomlkit.parse(old) if is_toml else json.loads(old if old.strip() else "{}")

    try:
        document = parse()
        if not isinstance(document, dict):
            raise settings.OddShape("it should hold an object")
        edit.apply(document, remove)
    except (
        ValueError,
        RecursionError,
        tomlkit.exceptions.TOMLKitError,
        settings.OddShape,
    ) as error:
        if isinstance(edit, settings.Entry) and edit.value is None and "ckptfs" not in old:
            return text
        comments = re.search(r"^\s*/[/*]", old, re.MULTILINE)
        cause = "it has comments, which a rewrite would lose" if comments else error
        raise BadInput(f"Cannot parse {edit.path}: {cause}.", _NOTHING_CHANGED) from error
    if document == parse():
        return text
    if is_toml:
        new = tomlkit.dumps(document).rstrip() + "\n"
    else:
        indent = re.search(r"^[ \t]+(?=\")", old, re.MULTILINE)
        new = json.dumps(document, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"
    if new.strip() in ("", "{}"):
        return None
    return re.sub(r"\r?\n", "\r\n", new) if "\r\n" in old else new


def _write(folder: str, path: str, text: str | None) -> None:
    named = os.path.join(folder, path)
    try:
        if text is None and not os.path.islink(named):
            os.unlink(named)
            with suppress(OSError):
                while is_within(named := os.path.dirname(named), folder) and named != folder:
                    os.rmdir(named)
            return
        if text is None:  # The link is the user's, so its target must stay readable.
            text = "{}\n" if path.endswith(".json") else ""
        _replace(named, text.encode(errors="backslashreplace"))
    except OSError as error:
        raise CkptfsError(
            f"Cannot write {path}: {error.strerror}.", "Correct that, then run this again."
        ) from error


def _replace(path: str, data: bytes) -> None:
    target = os.path.realpath(path)
    os.makedirs(os.path.dirname(target), exist_ok=True)
    staged = f"{target}.{os.getpid()}.tmp"
    with open(staged, "wb") as file:
        with suppress(FileNotFoundError):
            shutil.copymode(target, staged)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    os.replace(staged, target)
