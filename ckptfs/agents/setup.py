"""Installing and removing an agent's hooks, command and MCP entry. All is read before any write."""

import dataclasses
import json
import os
import re
import shutil
import sys
from contextlib import suppress

import tomlkit
from msgspec import Struct

from ckptfs.agents import AGENTS, adapters, connections, excludes, settings
from ckptfs.agents.connections import Connection
from ckptfs.agents.user_level import Places, moved, places_of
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


def setup(root: str, path: str, agent: str, *, remove: bool, dry_run: bool) -> SetupReport:
    """An agent reads the settings of the checkout that it runs in, so `path` chooses among them."""
    if not os.path.isdir(root):
        raise BadInput(f"{root} is not a folder.", "Run this in the project's folder.")
    asked = settings.Project(path, "")
    top = asked.git("rev-parse", "--show-toplevel")
    is_own = top and not asked.git("rev-parse", "--show-superproject-working-tree")
    folder = top if top and is_own and is_within(top, root) else root
    return setup_folder(folder, agent, remove=remove, dry_run=dry_run)


def setup_folder(folder: str, agent: str, *, remove: bool, dry_run: bool) -> SetupReport:
    report = SetupReport(_known(agent), [], [])
    project = settings.Project(folder, installed_program())
    edits = adapters.adapter(report.agent).edits(project)
    after = _apply(project, edits, {}, report, remove=remove, dry_run=dry_run)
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
    return report


def setup_for_user(
    agent: str, places: Places | None = None, *, remove: bool, dry_run: bool
) -> SetupReport:
    """Make a project's edits, but in the user's own files."""
    report = SetupReport(_known(agent), [], [])
    project, places = settings.Project("", installed_program()), places or places_of(report.agent)
    edits = [
        dataclasses.replace(edit, path=path)
        for edit in adapters.adapter(report.agent).edits(project)
        if (path := moved(edit.path, places))
    ]
    _apply(project, edits, places, report, remove=remove, dry_run=dry_run)
    return report


def drop_exclusions(folder: str, *, dry_run: bool) -> list[str]:
    """Take out the blocks of all agents, also those of removed worktrees. Return the file."""
    exclusion = excludes.without_any(settings.Project(folder, ""))
    if exclusion and not dry_run:
        _replace(exclusion.file, exclusion.data)
    return [exclusion.file] if exclusion else []


def _known(agent: str) -> str:
    if agent.lower() not in AGENTS:
        raise BadInput(f"{agent!r} is not a known agent.", f"Choose from {', '.join(AGENTS)}.")
    return agent.lower()


def _apply(
    project: settings.Project,
    edits: list[settings.Edit],
    places: Places,
    report: SetupReport,
    *,
    remove: bool,
    dry_run: bool,
) -> _Texts:
    """Change the files, and return their new texts. An adapter's first edit has the hooks."""
    before = {edit.path: _read(os.path.join(project.root, edit.path)) for edit in edits}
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
            top = next((to for to in places.values() if is_within(path, to)), project.root)
            _write(top, path, text)
    if not dry_run:
        _record(project, edits[0].path, places, report, remove)
        if not remove:
            report.notes.append(adapters.adapter(report.agent).NEXT_STEP)
    return after


def _record(
    project: settings.Project, hooks: str, places: Places, report: SetupReport, remove: bool
) -> None:
    folder, file, program = map(os.fsencode, (project.root, hooks, project.program))
    encoded = {start: os.fsencode(to) for start, to in places.items()}
    connection = Connection(report.agent, folder, file, program, encoded)
    try:
        (connections.forget if remove else connections.remember)(connection)
    except OSError as error:
        report.notes.append(f"`status` will not know of this change: {error.strerror}.")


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
    takes_out = remove or (isinstance(edit, settings.Entry) and edit.value is None)
    if takes_out and "ckptfs" not in old:
        return text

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
    """Folders that this empties are removed, up to `folder`. A user's new file is private."""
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
        _replace(named, text.encode(errors="backslashreplace"), is_private=os.path.isabs(path))
    except OSError as error:
        raise CkptfsError(
            f"Cannot write {path}: {error.strerror}.", "Correct that, then run this again."
        ) from error


def _replace(path: str, data: bytes, *, is_private: bool = False) -> None:
    target = os.path.realpath(path)
    os.makedirs(os.path.dirname(target), exist_ok=True)
    staged = f"{target}.{os.getpid()}.tmp"
    with open(staged, "wb") as file:
        if is_private:
            os.chmod(staged, 0o600)
        with suppress(FileNotFoundError):
            shutil.copymode(target, staged)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    os.replace(staged, target)
