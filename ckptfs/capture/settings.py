"""The settings, for a process that outlives edits to them."""

import os

from ckptfs import config
from ckptfs.errors import CkptfsError


class WatchedConfig:
    def __init__(self, store: str) -> None:
        self.current = config.Config()
        self.problem = ""
        """Why the file is being ignored, in which case the last good settings hold."""
        self._store = store
        self._path = config.config_path(store)
        self._seen: tuple[int, ...] = ()
        self.reload()

    def reload(self) -> bool:
        """True if the settings changed."""
        try:
            st = os.stat(self._path)
            seen: tuple[int, ...] = (st.st_ino, st.st_size, st.st_mtime_ns)
        except OSError:
            seen = ()
        if seen == self._seen:
            return False
        self._seen, before = seen, self.current
        try:
            self.current, self.problem = config.load(self._store), ""
        except CkptfsError as error:
            self.problem = error.cause
        return self.current != before
