"""A process that reads, cuts and compresses files for the first copy. It writes nothing.

It is only a help: the recorder itself reads any file that it gives no answer for.
"""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
from itertools import groupby
from operator import itemgetter

from xxhash import xxh3_128_digest

from ckptfs.protocol import process
from ckptfs.protocol.records import inode_of
from ckptfs.store.content import cut
from ckptfs.store.packs import Packed, stored_form

Look = tuple[int, int, int, int]
"""A file's inode, size, mtime and ctime."""
Wanted = tuple[bytes, bytes, Look]
"""A folder's path, a name in it, and how that file looked when it was listed."""
_PIPE_SIZE = 1024**2


class Packer:
    """Take each answer before asking again, so that neither side waits on a full pipe."""

    def __init__(self, root: int) -> None:
        self._process = subprocess.Popen(
            process.python(__name__, str(root)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pipesize=_PIPE_SIZE,
            cwd="/",
            env=process.environment(),
            pass_fds=(root,),
            process_group=0,  # Ctrl-C is for the parent to handle.
        )

    def ask(self, files: list[Wanted]) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(pickle.dumps(files))
            self._process.stdin.flush()

    def answer(self) -> dict[Look, list[Packed]]:
        """Return the chunks of the files that still looked as listed once they were read."""
        assert self._process.stdout
        try:
            return dict(pickle.load(self._process.stdout))
        except (EOFError, pickle.UnpicklingError):
            return {}

    def close(self) -> None:
        self._process.kill()
        with contextlib.suppress(BrokenPipeError), self._process:
            pass
        self._process.wait()


def _pack(root: int, files: list[Wanted]) -> dict[Look, list[Packed]]:
    found = {}
    device = os.fstat(root).st_dev
    for path, group in groupby(files, itemgetter(0)):
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            folder = root
            # Name by name: a link that has taken a folder's place could lead into the mount.
            for name in filter(None, path.split(b"/")):
                folder = os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
                stack.callback(os.close, folder)
            for _, name, look in group:
                with contextlib.suppress(OSError):
                    data, st = _read(folder, name, look[1])
                    if look == (inode_of(st, device), len(data), st.st_mtime_ns, st.st_ctime_ns):
                        found[look] = [
                            (xxh3_128_digest(chunk), bytes(stored_form(chunk)), len(chunk))
                            for chunk in cut([data])
                        ]
    return found


def _read(folder: int, name: bytes, size: int) -> tuple[bytes, os.stat_result]:
    """A byte more than `size`, if the file has grown; and how it looks afterwards."""
    descriptor = os.open(name, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW, dir_fd=folder)
    try:
        return os.pread(descriptor, size + 1, 0), os.fstat(descriptor)
    finally:
        os.close(descriptor)


def _serve(root: int) -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            sys.stdout.buffer.write(pickle.dumps(_pack(root, pickle.load(sys.stdin.buffer))))
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
