"""Putting the extension into editors, and taking it out, through their own commands."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from ckptfs.agents.setup import SettingsChange, SetupReport, installed_program
from ckptfs.editor import NAME, vsix
from ckptfs.errors import BadInput, CkptfsError, NotFound

EDITORS = ("code", "code-insiders", "code-oss", "codium", "cursor", "windsurf", "code-server")
_PATIENCE = 120
_BY_HAND = (
    "`ckptfs setup vscode -o ckptfs.vsix` writes a file for the editor's"
    ' "Extensions: Install from VSIX".'
)


def write(path: str, *, dry_run: bool) -> SetupReport:
    if not path.lower().endswith(".vsix"):
        raise BadInput(f"{path} does not end in .vsix, as editors require.", "Give ckptfs.vsix.")
    change = SettingsChange(path, "modified" if os.path.exists(path) else "added")
    if dry_run:
        return SetupReport(NAME, [change], [])
    Path(path).write_bytes(vsix.build(installed_program()))
    return SetupReport(NAME, [change], ['Choose it in "Extensions: Install from VSIX".'])


def install(*, remove: bool, dry_run: bool) -> SetupReport:
    """An editor that fails is named in the notes, unless every editor fails."""
    editors = {os.path.realpath(found): found for found in filter(None, map(shutil.which, EDITORS))}
    if not editors:
        raise NotFound(
            f"No editor is on the PATH: none of {', '.join(EDITORS)}.",
            "Run this in the editor's own terminal." + ("" if remove else f" Or {_BY_HAND}"),
        )
    report = SetupReport(NAME, [], [])
    for editor in editors.values():
        try:
            if change := _change(editor, remove, dry_run):
                report.changes.append(SettingsChange(editor, change))
        except CkptfsError as error:
            report.notes.append(error.cause)
    if len(report.notes) == len(editors):
        hint = "Uninstall ckptfs in the editor's Extensions view." if remove else _BY_HAND
        raise CkptfsError("\n".join(report.notes), hint)
    if report.changes and not dry_run:
        done = "removed" if remove else "installed"
        report.notes.append(f'The extension is {done}. In open windows, run "Reload Window".')
    return report


def _change(editor: str, remove: bool, dry_run: bool) -> str | None:
    is_installed = vsix.IDENTIFIER in _run(editor, "--list-extensions").split()
    if remove:
        if is_installed and not dry_run:
            _run(editor, "--uninstall-extension", vsix.IDENTIFIER)
        return "deleted" if is_installed else None
    if not dry_run:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "ckptfs.vsix")
            path.write_bytes(vsix.build(installed_program()))
            _run(editor, "--install-extension", str(path), "--force")
    return "modified" if is_installed else "added"


def _run(*command: str) -> str:
    failed = f"`{' '.join(command[:2])}` failed"
    try:
        done = subprocess.run(
            command,
            cwd="/",
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_PATIENCE,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CkptfsError(f"{failed}: {error}") from error
    if done.returncode:
        said = " ".join((done.stderr or done.stdout).split())[:300]
        raise CkptfsError(f"{failed}: {said or f'exit code {done.returncode}.'}")
    return done.stdout
