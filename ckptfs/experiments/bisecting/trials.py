"""Running a command against one state after another, away from the workspace."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from ckptfs.errors import NotFound
from ckptfs.experiments.scratch import Scratch, Wanted, kept_entries, remove_tree
from ckptfs.ignore.classifier import Classifier
from ckptfs.model import NotKept, PathClass, Point, ancestors, is_under
from ckptfs.store.location import Location
from ckptfs.store.store import Store
from ckptfs.store.tree import Tree

_LAUNCHER = os.path.join(os.path.dirname(__file__), "launcher.py")
_TAIL_BYTES = 4000
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")


class Trial(NamedTuple):
    exit_code: int
    output: str
    """The end of what it printed."""
    not_started: str
    """Why, if the command could not be run."""


class Bench:
    def __init__(
        self, place: Location, store: Store, folder: str, within: bytes, current: Sequence[bytes]
    ) -> None:
        """`within` is where commands run. `current` paths are as they are now in every state."""
        self._root = place.root
        self._store = store
        self._folder = folder
        self._within = os.fsdecode(within)
        self._scratch = Scratch(store, os.path.join(folder, "copy", os.path.basename(place.root)))
        self._current = current
        self._now = store.tree()
        for path in current:
            if (entry := self._now.get(path)) is None or entry.not_kept:
                raise NotFound(f"{os.fsdecode(path)} is not kept now.", "Check --current's path.")
        self._skipped = [p for p, e in self._now.not_kept() if e.not_kept == NotKept.SKIPPED]
        self.warnings: list[str] = []
        self._isolated: bool | None = None

    def run(self, point: Point, command: Sequence[str]) -> Trial:
        with self._store.snapshot():
            tree = self._store.tree(point)
            wanted = self._wanted(tree)
            lent = self._lent(tree, wanted)
            self._scratch.become(wanted, set(filter(self._can_stay, lent)))
        folders = [os.fsdecode(path) for path in lent if self._is_real_folder(path)]
        if self._isolated is not False:
            for path in folders:
                os.makedirs(os.path.join(self._scratch.directory, path), exist_ok=True)
        if self._isolated is None:
            self._choose_isolation(folders)
        for path in map(os.fsdecode, lent):
            self._copy_in(path)
        return self._launch(command, folders if self._isolated else None)

    def _wanted(self, tree: Tree) -> dict[bytes, Wanted]:
        # Ignored files are mostly built from the others, so they must not look newer.
        classifier = Classifier.of_tree(tree, self._root)
        wanted = {
            path: Wanted(tree, entry, classifier.classify(path, entry.is_dir) == PathClass.NORMAL)
            for path, entry in kept_entries(tree, lambda path, _: not self._is_current(path))
        }
        above = {parent for path in self._current for parent in ancestors(path)}
        for path, entry in kept_entries(self._now, lambda p, _: p in above or self._is_current(p)):
            if path not in above or path not in wanted or not wanted[path].entry.is_dir:
                wanted[path] = Wanted(self._now, entry)
        return wanted

    def _is_current(self, path: bytes) -> bool:
        return any(is_under(path, top) for top in self._current)

    def _lent(self, tree: Tree, wanted: dict[bytes, Wanted]) -> list[bytes]:
        """What the history lacks, and the workspace has."""
        lacking = {path for path, entry in tree.not_kept() if entry.not_kept != NotKept.SPECIAL}
        return [
            path
            for path in sorted(lacking.union(self._skipped) - wanted.keys())
            for parent, name in [os.path.split(path)]
            if (not parent or (parent in wanted and wanted[parent].entry.is_dir))
            # Bytecode is matched to its source by size and second, so it could be stale.
            and name != b"__pycache__"
            and os.path.lexists(os.path.join(os.fsencode(self._root), path))
        ]

    def _can_stay(self, path: bytes) -> bool:
        """Copies of lent paths can be large, so they are not made again without need."""
        if self._is_real_folder(path):
            return self._isolated is False
        try:
            real, copy = (
                os.lstat(os.path.join(os.fsencode(top), path))
                for top in (self._root, self._scratch.directory)
            )
        except OSError:
            return False
        return (real.st_size, real.st_mtime_ns) == (copy.st_size, copy.st_mtime_ns)

    def _is_real_folder(self, path: bytes) -> bool:
        real = os.path.join(os.fsencode(self._root), path)
        return os.path.isdir(real) and not os.path.islink(real)

    def _choose_isolation(self, folders: list[str]) -> None:
        probe = self._launch([], folders)
        self._isolated = probe.exit_code == 0
        if not self._isolated:
            for path in folders:
                remove_tree(os.path.join(self._scratch.directory, path))
            self.warnings.append(
                f"This system gives no private mounts ({probe.not_started}), so skipped folders"
                " were copied. Absolute paths into the workspace, as in an editable install, led"
                " to the live files."
            )

    def _copy_in(self, path: str) -> None:
        source, target = os.path.join(self._root, path), os.path.join(self._scratch.directory, path)
        if os.path.lexists(target):
            return
        try:
            if self._is_real_folder(os.fsencode(path)):
                shutil.copytree(source, target, symlinks=True)
            else:
                shutil.copy2(source, target, follow_symlinks=False)
        except OSError:
            if (warning := f"{path} could not be copied in full.") not in self.warnings:
                self.warnings.append(warning)

    def _launch(self, command: Sequence[str], overlays: list[str] | None) -> Trial:
        layers, order, failure, log = (
            os.path.join(self._folder, name) for name in ("layers", "order", "failure", "log")
        )
        copy = self._scratch.directory
        directory = os.path.normpath(
            os.path.join(copy if overlays is None else self._root, self._within)
        )
        isolate = {"root": self._root, "copy": copy, "layers": layers, "lent": overlays}
        with open(order, "w") as file:
            json.dump(
                {
                    "command": list(command),
                    "directory": directory,
                    "environment": _environment(directory),
                    "isolate": None if overlays is None else isolate,
                    "failure": failure,
                },
                file,
            )
        with open(log, "w+b") as printed, open(failure, "w+") as reason:
            code = _run_alone([sys.executable, "-I", "-S", _LAUNCHER, order], printed.fileno())
            printed.seek(max(printed.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            trial = Trial(code, _as_shown(printed.read().decode(errors="replace")), reason.read())
        remove_tree(layers)
        return trial


def _as_shown(printed: str) -> str:
    """Leave out colours and links, and the text that a progress bar has written over."""
    lines = _ESCAPES.sub("", printed).split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)


def _environment(directory: str) -> dict[str, str]:
    aimed_elsewhere = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "OLDPWD")
    return {k: v for k, v in os.environ.items() if k not in aimed_elsewhere} | {"PWD": directory}


def _run_alone(arguments: list[str], output: int) -> int:
    """Whatever it leaves running is ended, so that it cannot sway the next run."""
    process = subprocess.Popen(
        arguments,
        cwd="/",
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        start_new_session=True,
    )
    try:
        # Not reaped yet, so its id cannot have gone to another process group.
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        code = process.wait()
    return code if code >= 0 else 128 - code
