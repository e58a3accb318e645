"""`history`, `blame` and `search`."""

from collections.abc import Callable
from functools import partial

from ckptfs.analysis import on_demand
from ckptfs.history import blame, file_versions, search
from ckptfs.history.blame import BlamedLine
from ckptfs.history.open_workspace import Path
from ckptfs.history.results import FileVersion
from ckptfs.history.search import FoundLine
from ckptfs.workspace.base import Base


class HistoryMixin(Base):
    def history(
        self,
        path: str | None = None,
        *,
        deleted: bool = False,
        all: bool = False,
        folders: bool = False,
        symbol: str | None = None,
        limit: int | None = None,
        at: str | int | None = None,
    ) -> list[FileVersion]:
        """List a file's versions, newest first; with `symbol`, those in which the symbol changed.

        Where several files have had the path, `at` picks the one that had it at that REF.

        With `deleted`, the files that are gone, each with the last REF that has it. `path` may then
        be a folder, a bare name or a glob; `all` adds `.git`, and editors' temporary files.
        `folders` adds each folder that one command deleted, just before its files.
        """
        return file_versions.history(
            self._open,
            path,
            deleted=deleted,
            all=all,
            folders=folders,
            symbol=symbol,
            limit=limit,
            at=at,
            follow=partial(on_demand.follow_symbol, self._open),
        )

    def blame(self, path: Path, *, at: str | int | None = None) -> list[BlamedLine]:
        """List each line of a text file, now or at a REF, with who last wrote it."""
        return blame.blame(self._open, path, at=at)

    def search(
        self,
        text: str,
        *paths: Path,
        regex: bool = False,
        ignore_case: bool = False,
        all: bool = False,
        limit: int | None = None,
        on_damage: Callable[[str], None] | None = None,
    ) -> list[FoundLine]:
        """Find the lines that have `text` in any kept version, newest first, once for each file.

        `paths` are files, folders, bare names or globs. `all` adds git-ignored files and `.git`.
        A damaged version raises `Damaged`, unless there is an `on_damage` to be told its path.
        """
        return search.search(
            self._open,
            text,
            paths,
            regex=regex,
            ignore_case=ignore_case,
            all=all,
            limit=limit,
            on_damage=on_damage,
        )
