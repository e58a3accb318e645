"""Taking a plan's steps, and taking them back.

All content is first written to staging folders in the workspace, so that each step is one atomic
call and no reader sees half a file. A new folder is filled there too, and one rename then takes all
of those steps. A step is counted before it is taken; rolling back reverses those that were counted,
where the path still is as the step left it.
"""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from ckptfs.errors import Damaged, Refused
from ckptfs.model import Progress, parent_of
from ckptfs.recorder.mount_views import mounted_later
from ckptfs.restore.busy import BusyFiles
from ckptfs.restore.folder import Folder, PrivateFolder
from ckptfs.restore.plan import Plan, PlanStep, batches
from ckptfs.restore.progress_log import ProgressLog
from ckptfs.restore.rolling_back import BuiltUpon
from ckptfs.restore.staging import Staging
from ckptfs.restore.together import BARRIER_TARGET
from ckptfs.store.contents import Contents
from ckptfs.store.location import is_within
from ckptfs.store.tree import Tree

CarryAttributes = Callable[[list[tuple[bytes, bytes]]], None]

# What a later edit can cause. Anything else, such as a full disk, is worth another try.
_EDITED_SINCE = {errno.ENOENT, errno.ENOTDIR, errno.ENOTEMPTY, errno.EACCES, errno.EPERM}
_WORTH_ASKING = 30
"""Asking this many files for their attributes takes as long as leaving it to the recorder."""


def busy_paths(folder: Folder, plan: Plan) -> dict[bytes, str]:
    """The files that the plan would replace, remove or move although they are in use or hidden."""
    files = BusyFiles(folder)
    paths = {plan.moved.get(s.path, s.path) for s in plan.steps if s.old and s.old.is_file}
    found = {path: reason for path in sorted(paths) if (reason := files.reason(path))}
    for point in mounted_later(folder.path):
        inner = os.path.relpath(point, folder.path)
        if any(is_within(os.fsdecode(step.path), inner) for step in plan.steps):
            found[os.fsencode(inner)] = "hidden by a file system that was mounted there later"
    return found


class Applier:
    def __init__(
        self, folder: Folder, progress: ProgressLog, contents: Contents, carry: CarryAttributes
    ) -> None:
        self._folder = folder
        self._progress = progress
        self._record = progress.record
        self._contents = contents
        self._carry = carry
        self._busy = BusyFiles(folder)
        self._staging = Staging(folder, self._record.stage, self._record.steps)
        self._staged: dict[int, bytes] = {}
        self.path = b"."
        """The path that is being worked on, so that an error can name it."""

    def apply(self, report: Progress) -> None:
        steps = self._record.steps
        for batch in self._stage_all(report):
            number = batch[0]
            step = steps[number]
            self.path = step.path
            if step.new and step.new.is_dir and not self._staged and self._staging.is_in(step.path):
                self._staging.clear(step.path)  # This step may make the folder read-only.
            with self._content_at_hand(number, step):
                if obstacle := self._obstacle(step):
                    raise Refused(f"{os.fsdecode(step.moved_from or step.path)} {obstacle}.")
                self._progress.note(batch.stop)
                self._take(number, step)
            for number in batch:
                report({"done": number + 1, "total": len(steps)})
        self._progress.commit()
        self._touch_moved()
        self._staging.clear_own()

    def _stage_all(self, report: Progress) -> list[range]:
        """Stage new content. Returns the steps' numbers, grouped by the call that takes them."""
        steps = self._record.steps
        calls: list[range] = []
        replaced = []
        for batch in batches(steps):
            if len(batch) > 1 and self._stage_folder(batch, report):
                calls.append(batch)
                continue
            for number in batch:
                step = steps[number]
                self.path = step.path
                if step.needs_content and (top := self._staging.folder_for(step.path)) is not None:
                    origin = self._record.moved.get(step.path, step.path)
                    replaced += self._stage(number, step, top, origin)
                calls.append(range(number, number + 1))
                report({"staged": number + 1})
        self._pass_on_attributes(replaced)
        return calls

    def _stage_folder(self, batch: range, report: Progress) -> bool:
        """Build a new folder with all that it holds, unless it has to be made in its place."""
        steps = self._record.steps
        self.path = path = steps[batch[0]].path
        if (staged := self._staging.name_for_folder(path, batch[0])) is None:
            return False
        self._staged[batch[0]] = staged
        with PrivateFolder(self._folder.path) as stage:
            for number in batch:
                self.path, _, new, *_ = steps[number]
                assert new is not None
                stage.create(staged + self.path[len(path) :], new, self._contents)
                report({"staged": number + 1})
        return True

    def _touch_moved(self) -> None:
        for path in self._record.moved:
            with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                self._folder.touch(path)

    def finish(self) -> None:
        """Finish a plan that was interrupted after its last step."""
        self._touch_moved()
        self._staging.clear_all()

    def roll_back(self, before: Tree, built_upon: BuiltUpon) -> list[bytes]:
        """Take the steps back. Returns the paths left because they changed again or are busy."""
        self._staging.clear_all()
        left = set()
        self._contents.add(BARRIER_TARGET)
        for number in reversed(range(self._progress.begun)):
            step = self._record.steps[number]
            try:
                is_back = not built_upon.must_stay(step) and self._take_back(number, step, before)
            except (OSError, Damaged) as error:
                if isinstance(error, OSError) and error.errno not in _EDITED_SINCE:
                    raise
                is_back = False
            if not is_back:
                built_upon.note_left(step)
                left.add(step.path)
            self._progress.note(number)
        self._staging.clear_all()
        return sorted(left)

    def _take_back(self, number: int, step: PlanStep, before: Tree) -> bool:
        if step.moved_from:
            if self._folder.stat(step.path) is None:
                return True
            back = PlanStep(step.moved_from, step.new, step.old, moved_from=step.path)
        elif self._folder.holds(step.path, step.old):
            return True
        else:
            back = PlanStep(step.path, step.new, step.old)
            if (old := step.old) and old.is_file:
                twins = (path for path in before.paths(old.node) if self._folder.holds(path, old))
                back = back._replace(link_to=next(twins, None))
        with self._content_at_hand(number, back):
            if self._obstacle(back):
                return False
            self._take(number, back)
        return True

    @contextmanager
    def _content_at_hand(self, number: int, step: PlanStep) -> Iterator[None]:
        """Stage what a step needs, unless that was done beforehand."""
        if number in self._staged or not (step.needs_content or step.link_to):
            yield
            return
        in_root = self._staging.is_on_root(step.path)
        directory = b"" if in_root else parent_of(step.path)
        is_own = not (in_root or self._staging.is_in(directory))
        try:
            if step.link_to:
                self._staged[number] = self._staging.name_in(directory, number)
            else:
                self._pass_on_attributes(self._stage(number, step, directory, step.path))
            yield
        finally:
            if is_own:  # A later step may move that folder, remove it or make it read-only.
                self._staging.clear(directory)

    def _stage(
        self, number: int, step: PlanStep, directory: bytes, origin: bytes
    ) -> list[tuple[bytes, bytes]]:
        """Stage one file. Returns the file that it replaces, if any, paired with the staged one."""
        assert step.new is not None
        staged = self._staged[number] = self._staging.name_in(directory, number)
        self._folder.create(staged, step.new, self._contents)
        old = self._folder.stat(origin) if step.old and step.new.is_file else None
        if old is None:
            return []
        if (old.st_uid, old.st_gid) != (os.geteuid(), os.getegid()):
            with suppress(PermissionError):
                self._folder.chown(staged, old)
                self._folder.chmod(staged, step.new.mode)
        return [(origin, staged)]

    def _pass_on_attributes(self, replaced: list[tuple[bytes, bytes]]) -> None:
        may_have = (self._folder.may_have_attributes(old) for old, _ in replaced)
        if len(replaced) > _WORTH_ASKING or any(may_have):
            self._carry(replaced)

    def _obstacle(self, step: PlanStep) -> str | None:
        holds = self._folder.holds
        if step.moved_from:
            unchanged = holds(step.path, None) and self._folder.stat(step.moved_from) is not None
        else:
            unchanged = holds(step.path, step.old)
        if not unchanged or (step.link_to and not holds(step.link_to, step.new)):
            return "was changed by another program meanwhile"
        if step.old and step.old.is_file:
            reason = self._busy.reason(step.moved_from or step.path)
            return reason and f"is {reason}"
        return None

    def _take(self, number: int, step: PlanStep) -> None:
        folder = self._folder
        path, old, new, moved_from, link_to = step
        if moved_from:
            folder.rename(moved_from, path)
        elif new is None:
            folder.remove(path, old is not None and old.is_dir)
        elif new.is_dir and old:
            folder.chmod(path, new.mode)
        elif new.is_dir and number not in self._staged:
            folder.create(path, new, self._contents)
        else:
            staged = self._staged.pop(number)
            if link_to:
                try:
                    folder.link(link_to, staged)
                except OSError as error:
                    if error.errno != errno.EXDEV:
                        raise
                    folder.create(staged, new, self._contents)  # A mount has come between them.
            folder.rename(staged, path)
