"""Seeded daily work under a small limit, with retention's promises checked at each gc."""

import random
import shutil
import time

import pytest

from ckptfs import Workspace
from ckptfs.config import MIB
from ckptfs.store import location
from tests.store.history import DAY, HOUR
from tests.store.months import Project

LIMIT = 5_000_000
DAYS = 96
DAYS_BETWEEN_GC = 8
HUGE_DELETION = 39
SOURCES = [f"src/{name}.py" for name in "abcd"]


class Simulation:
    def __init__(self, folder, monkeypatch, seed):
        self.rng = random.Random(seed)
        # Each edit has a line of its own, so that none conflicts with undoing another.
        self.lines = {path: [b"line %d\n" % n for n in range(4 * DAYS)] for path in SOURCES}
        self.without_agent = {path: list(lines) for path, lines in self.lines.items()}
        files = {path: b"".join(lines) for path, lines in self.lines.items()}
        files |= {".gitignore": b"dist/\nbuild/\n*.log\n", "dev.log": b""}
        self.project = Project(folder, monkeypatch, files, max_store_size=LIMIT)
        self.versions = []
        """Each small version: when it was written, its change, its path and its bytes."""
        self.turns = {}
        self.deleted = {}
        """When the agent deleted each of the person's notes, and its text."""

    def edit(self, path, line, text):
        self.lines[path][line] = text
        return {path: b"".join(self.lines[path])}

    def record(self, files, **who):
        change = self.project.command(files, **who)
        small = {path: data for path, data in files.items() if data and len(data) < MIB}
        self.versions += [(time.time_ns(), change, *item) for item in small.items()]

    def live(self, day):
        project, rng = self.project, self.rng
        path, note = rng.choice(SOURCES), f"notes/{day}.md"
        self.without_agent[path][4 * day] = b"mine %d\n" % day
        self.record(self.edit(path, 4 * day, b"mine %d\n" % day) | {note: b"note %d\n" % day})

        prompted_ns, session = time.time_ns(), f"week {day // 7}"
        number = project.hook("prompt", f"day {day}", session)
        path = rng.choice(SOURCES)
        files = self.edit(path, 4 * day + 2, b"agent %d\n" % day)
        if rng.random() < 0.3:
            files[note] = None
            self.deleted[note] = prompted_ns, b"note %d\n" % day
        self.turns[number] = prompted_ns, set(files)
        self.record(files | {"dist/app": rng.randbytes(MIB)}, actor="claude", session=session)
        project.hook("turn", f"day {day}", session)

        log, versions = project.read("dev.log")[-300_000:], []
        for _ in range(3):
            versions.append({"dev.log": (log := log + rng.randbytes(5000))})
        project.command(*versions)
        if day == HUGE_DELETION:
            build = {f"build/{n}.o": rng.randbytes(MIB) for n in range(7)}
            project.command(build)
            project.save("risky")
            project.command(dict.fromkeys(build))
        project.save()

    def check_room(self, day, report):
        pins = [warning for warning in report.warnings if "never dropped" in warning]
        if day == HUGE_DELETION:
            assert "7.0 MiB of build/" in pins[0]
        else:
            assert self.project.stored_bytes() <= LIMIT and not pins

    def check_versions(self):
        workspace, now = self.project.workspace, time.time_ns()
        for written_ns, change, path, data in self.versions:
            if now - written_ns < 30 * DAY:
                assert workspace.read(path, f"v{change}") == data
        gone = {version.path: version.ref for version in workspace.history(deleted=True)}
        for path, (deleted_ns, data) in self.deleted.items():
            if now - deleted_ns < 90 * DAY:
                assert workspace.read(path, gone[path]) == data

    def check_turns(self):
        listed, now = self.project.turns(), time.time_ns()
        assert {n for n, (ns, _) in self.turns.items() if now - ns < 30 * DAY} <= listed.keys()
        for number in listed:
            outcome = self.project.workspace.undo(turn=number, dry_run=True)
            changed = {change.path for change in outcome.changes}
            assert not outcome.conflicts
            assert {path for path in changed if not path.startswith("dist")} == self.turns[number][
                1
            ]

    def check_hunks(self, scratch):
        """Undoes all that `review` lists, in a copy of the workspace and its store."""
        self.project.workspace.close()
        copy = shutil.copytree(self.project.root, scratch)
        store = shutil.copytree(
            self.project.place.store, location.allocate(str(copy)), dirs_exist_ok=True
        )
        location.attach(store, str(copy))
        with Workspace(copy) as workspace:
            workspace.review_undo([hunk.id for file in workspace.review() for hunk in file.hunks])
        for path, lines in self.without_agent.items():
            assert (copy / path).read_bytes() == b"".join(lines)
        for path, (deleted_ns, data) in self.deleted.items():
            if time.time_ns() - deleted_ns < 90 * DAY:
                assert (copy / path).read_bytes() == data
        shutil.rmtree(store)
        shutil.rmtree(copy)


@pytest.mark.timeout(300)
def test_ninety_days_under_a_small_limit(folder, monkeypatch, tmp_path):
    simulation = Simulation(folder, monkeypatch, seed=1)
    project = simulation.project
    for day in range(DAYS):
        simulation.live(day)
        project.wait(simulation.rng.randrange(HOUR, 20 * HOUR))
        if day % DAYS_BETWEEN_GC == DAYS_BETWEEN_GC - 1:
            simulation.check_room(day, project.workspace.gc())
            simulation.check_versions()
            simulation.check_turns()
            simulation.check_hunks(tmp_path / "copy")
        project.wait((day + 1) * DAY - project.skipped_ns)
    assert len(project.turns()) <= 31
    assert project.workspace.verify().ok
