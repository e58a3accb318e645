"""The two questions: does each file open its diff, and does each control do what it showed?"""

import random
from collections import Counter
from typing import NamedTuple

from ckptfs import Workspace
from tests.trials.views.servers import Refusal
from tests.trials.views.shown import files_of_patch, is_in_git, promised, text_files


class Control(NamedTuple):
    kind: str
    action: str
    options: dict
    button: tuple
    """The page's view, its parameters, the part of it, and the label that lead to the preview."""


def _undo_row(kind, selection, **ways):
    return Control(kind, "undo", selection | ways, ("work", selection, ".actions", "Undo…"))


def _row_controls(row, files):
    selection = row["selection"]
    yield _undo_row("undo a row", selection)
    yield _undo_row("undo, skipping conflicts", selection, skip_conflicts=True)
    yield _undo_row("undo with markers", selection, markers=True)
    button = "work", selection, ".actions", "Restore to before…"
    yield Control("restore to before a row", "restore", {"ref": row["back_to"]}, button)
    for file in files:
        is_deleted = str(file["change"] == "deleted").lower()
        button = "work", selection, f'[data-place="{is_deleted} {file["path"]}"]', "Undo"
        yield Control("undo one file", "undo", selection | {"paths": file["undo_paths"]}, button)


def _version_controls(server, paths):
    for file in paths:
        for version in server.ask("history", path=file):
            if version["size"] is not None:
                options = {"ref": version["ref"], "path": version["path"], "file": file}
                place = {"path": file, "at": version["ref"]}
                button = "file", place, ".toolbar", "Restore this version…"
                yield Control("restore a version", "restore_version", options, button)


def _deleted_controls(server):
    for gone in server.ask("deleted")["files"]:
        button = "deleted", {}, f'[data-place="{gone["path"]}"]', "Restore…"
        options = {"ref": gone["ref"], "paths": [gone["path"]]}
        yield Control("bring back a deleted file", "restore", options, button)


def _hunk_controls(server):
    for file in server.ask("review")["files"]:
        for hunk in file["hunks"]:
            button = "review", {}, f'[data-place="{hunk["id"]}"]', "Undo…"
            yield Control("undo a hunk", "review_undo", {"ids": [hunk["id"]]}, button)


class Checks:
    def __init__(self, folder, server, front_ends):
        self._folder, self._server, self._front_ends = folder, server, front_ends
        self.done = Counter()
        self.faults = []

    def _compare(self, what, found, expected):
        if found != expected:
            keys = [key for key in {*found, *expected} if found.get(key, 0) != expected.get(key, 0)]
            sides = [{key: side.get(key, "absent") for key in keys} for side in (found, expected)]
            self.faults.append("{}\n  found:    {}\n  expected: {}".format(what, *sides))

    def _rows(self):
        top = self._server.ask("timeline", limit=500)["rows"]
        every = [each for row in top for each in (row, *row["steps"])]
        return [row for row in every if row["selection"] and "ref" not in row["selection"]]

    def run(self, seed, each_kind):
        controls = []
        for row in self._rows():
            files = self._server.ask("work", **row["selection"])["files"]
            self._check_row(row, files)
            controls += _row_controls(row, files)
        paths = [path for path in text_files(self._folder.root) if path.endswith(".py")]
        controls += _version_controls(self._server, paths)
        chance = random.Random(seed)
        # These come first, and are listed anew each time, as any control changes their lists.
        for front in self._front_ends:
            for list_them in (_hunk_controls, _deleted_controls) * each_kind:
                if listed := list(list_them(self._server)):
                    self._check_control(front, chance.choice(listed))
        for front in self._front_ends:
            chance.shuffle(controls)
            applied = Counter()
            for control in controls:
                if applied[control.kind] < each_kind:
                    applied[control.kind] += self._check_control(front, control)

    def _check_row(self, row, files):
        def diff(*words):
            return files_of_patch(self._folder.ckptfs("diff", row["id"], *words).stdout)

        expected = diff()
        if ignored := [file["path"] for file in files if file["ignored"]]:
            expected |= diff("--", *ignored)
        for front in self._front_ends:
            found = front.opened(row, expected)
            self._compare(f"{front.name} opens other diffs for {row['id']}", found, expected)
            self.done["diffs"] += len(found)
        with Workspace(self._folder.root) as workspace:
            for ends, lines in expected.items():
                patch = b"".join(workspace.changes(row["id"], [ends[1] or ends[0]]).patch())
                alone = files_of_patch(patch.decode()).get(ends)
                self._compare(f"a file of {row['id']} differs alone", {ends: alone}, {ends: lines})
        listed = [file for file in files if not file["ignored"] and file["type"] != "directory"]
        counts = {kind: row["counts"][kind] for kind in ("added", "modified", "deleted", "renamed")}
        kinds = Counter(file["change"] for file in listed)
        commands = [each["command"] for each in row["steps"] or [row]]
        self._compare(f"{row['id']} counts other files: {commands}", +Counter(counts), kinds)
        self.done["rows"] += 1

    def _check_control(self, front, control, take_back=True):
        """Returns whether the control changed anything. What it did is then taken back."""
        root, what = self._folder.root, f"{front.name}: {control.kind}, {control.options}"
        before = text_files(root)
        try:
            previewed = front.previewed(control)
        except Refusal:
            previewed = None
        self._compare(f"{what}: the preview changes files", text_files(root), before)
        if previewed is None:
            self.done["controls that offered nothing"] += 1
            return False
        shown, confirm = previewed
        row = confirm()
        after = text_files(root)
        shown = {ends: it for ends, it in shown.items() if not is_in_git(ends[0] or ends[1])}
        expected = promised(before, shown)
        # A binary file's diff shows no lines.
        expected |= {new: None for _, new in shown if after.get(new, []) is None}
        self._compare(f"{what}: it does not do what it showed", after, expected)
        self.done[control.kind] += 1
        if take_back:
            self._check_control(front, _undo_row("take back", {"command": row}), False)
            self._compare(f"{what}: it is not taken back", text_files(root), before)
        return True
