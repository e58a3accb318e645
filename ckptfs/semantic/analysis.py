"""The way in to analysis: parsed files and indexes, over a cache that may vanish at any time."""

import contextlib
import glob
import hashlib
import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from typing import Self

from ckptfs.errors import CkptfsError
from ckptfs.semantic import cache, collecting
from ckptfs.semantic.context.index import TextIndex
from ckptfs.semantic.parsed import ParsedFiles
from ckptfs.semantic.project import SCHEMA, Project
from ckptfs.semantic.source import Source
from ckptfs.semantic.structure import Structure

_UNUSED_SECONDS = 7 * 86400


class _Databases:
    def __init__(self, shared: str, folder: str) -> None:
        self.folder = folder
        self.parsed = ParsedFiles(shared)
        self.graph = cache.Database(folder, "graph", SCHEMA)
        self.readers: list[sqlite3.Connection] = []
        self.text: TextIndex | None = None

    def open_text(self) -> TextIndex:
        self.text = self.text or TextIndex(self.folder)
        return self.text

    def close(self) -> None:
        for db in (self.parsed.db, self.graph.db, *self.readers):
            db.close()
        if self.text is not None:
            self.text.db.close()


class Analysis:
    """Use it from one thread at a time. Any number of processes may share `cache_dir`.

    Each `project` has indexes of its own, and all share the parsed files.
    """

    def __init__(self, cache_dir: str, project: bytes = b"") -> None:
        self._cache_dir = cache_dir
        self.name = (
            f"project-{hashlib.blake2b(project, digest_size=8).hexdigest()}" if project else ""
        )
        self.progress: cache.Progress = lambda counts: None
        """Told counts of files while an index is brought up to date."""
        self._open: _Databases | None = None
        self._scratch: tempfile.TemporaryDirectory[str] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if self._open is not None:
            self._open.parsed.flush()
            self._open.close()
            self._open = None
        if self._scratch is not None:
            self._scratch.cleanup()
            self._scratch = None

    @property
    def _databases(self) -> _Databases:
        if self._open is None or self._open.parsed.is_gone or self._open.graph.is_gone:
            shared = cache.folder_in(self._cache_dir)
            folder = os.path.join(shared, self.name)
            try:
                # Not `makedirs`: a store that was removed must not come back as an empty folder.
                for directory in (self._cache_dir, shared, folder):
                    with contextlib.suppress(FileExistsError):
                        os.mkdir(directory, 0o700)
                if not os.access(folder, os.W_OK):
                    raise PermissionError(folder)
                self._open = _Databases(shared, folder)
            except (OSError, sqlite3.OperationalError):
                # A sandbox may let us read the store but not write beside it.
                self._scratch = tempfile.TemporaryDirectory(prefix="ckptfs-")
                self._open = _Databases(self._scratch.name, self._scratch.name)
        return self._open

    def structure(self, source: Source, path: str, content: bytes) -> Structure:
        with self._explaining_failures():
            return self._databases.parsed.get(source, path, content)

    def is_ready_for(self, source: Source) -> bool:
        """Return False if `project` would first have to index a large tree, which takes a while."""
        with self._explaining_failures():
            return bool(self._databases.graph.state) or not source.is_large

    def want_text_index(self) -> bool:
        """Have the background keep both indexes, however large. True once they are built."""
        with self._explaining_failures():
            return bool(self._databases.open_text().state and self._databases.graph.state)

    @property
    def is_text_index_wanted(self) -> bool:
        return os.path.exists(os.path.join(self._databases.folder, "text.db"))

    def follow(self, source: Source) -> None:
        """Move the index to this tree, at the cost of what differs."""
        with self._explaining_failures():
            databases = self._databases
            graph = databases.graph
            if graph.state != source.state:
                with graph.exclusive(), self._reading(databases, source) as project:
                    if graph.state != source.state:
                        with graph.writing() as db:
                            project.save(db, self.progress)
                            graph.describe(source.state)

    def text_index(self, source: Source) -> TextIndex:
        """The index of words, moved to this tree at the cost of what differs."""
        with self._explaining_failures():
            databases = self._databases
            index = databases.open_text()
            with collecting.paused():
                index.follow(source, databases.parsed, self.progress)
            return index

    def prune(self, source: Source) -> None:
        """Drop the oldest parsed versions that this tree lacks, and caches that are out of use."""
        databases = self._databases
        databases.parsed.prune(source.files().items())
        for folder in glob.glob(os.path.join(glob.escape(self._cache_dir), "analysis-*")):
            if folder != cache.folder_in(self._cache_dir):
                shutil.rmtree(folder, ignore_errors=True)
        shared = cache.folder_in(self._cache_dir)
        for folder in glob.glob(os.path.join(glob.escape(shared), "project-*")):
            if os.stat(folder).st_mtime < time.time() - _UNUSED_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)

    @contextlib.contextmanager
    def project(self, source: Source) -> Iterator[Project]:
        """Any tree, at the cost of how it differs from the indexed one."""
        with self._explaining_failures():
            databases = self._databases
            if not databases.graph.state:
                self.follow(source)
            with self._reading(databases, source) as project:
                yield project

    @contextlib.contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            cause = f"Cannot use the cache in {self._cache_dir}: {error}."
            if type(error) is sqlite3.DatabaseError:
                shutil.rmtree(cache.folder_in(self._cache_dir), ignore_errors=True)
                raise CkptfsError(cause, "It has been emptied; try again.") from error
            if type(error) is sqlite3.OperationalError:
                raise CkptfsError(cause, "Check the free space, then try again.") from error
            raise

    @contextlib.contextmanager
    def _reading(self, databases: _Databases, source: Source) -> Iterator[Project]:
        db = databases.readers.pop() if databases.readers else databases.graph.connect()
        try:
            with collecting.paused():
                yield Project(db, databases.parsed, source)
        finally:
            db.rollback()
            databases.readers.append(db)
            databases.parsed.flush()
