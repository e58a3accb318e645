"""Whether a thread has a file open, asked in a way that cannot make the server wait for itself."""

import os
import threading
from contextlib import suppress

_PATIENCE = 0.5


def has_open(thread: int, name: bytes) -> bool:
    """Only names are compared, because a `stat` of the file would be a request to the server.

    Another thread does the looking: /proc can block while the process waits for the server.
    """
    descriptors = b"/proc/%d/fd" % thread
    found = threading.Event()

    def look() -> None:
        with suppress(OSError):
            for descriptor in os.listdir(descriptors):
                with suppress(FileNotFoundError):
                    if os.path.basename(os.readlink(descriptors + b"/" + descriptor)) == name:
                        found.set()
                        return

    looking = threading.Thread(target=look, daemon=True)
    looking.start()
    looking.join(_PATIENCE)
    return found.is_set()
