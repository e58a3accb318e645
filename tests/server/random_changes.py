"""Random operations on a folder: `random_changes.py SEED STEPS`. It prints how each kind ended.

Run by an agent, it fails as soon as anything that `PATTERNS` guards differs from how it began.
Run by the person, it fails at any refusal.
"""

import collections
import contextlib
import ctypes
import errno
import json
import mmap
import os
import random
import stat
import struct
import sys
import time

PATTERNS = ["*.key", "vault/", "/a/b/f", "/node_modules/a/*", "!/node_modules/a/g"]
FOLDERS = ["a", "b", "vault", "node_modules"]
NAMES = [*FOLDERS, "f", "g", "h", "x.key"]
EVERYBODY_ALL = struct.pack("<I" + "HHi" * 3, 2, 1, 7, -1, 4, 7, -1, 32, 7, -1)
libc = ctypes.CDLL(None, use_errno=True)


def is_guarded(path, is_dir):
    """This says what `PATTERNS` mean, without the matcher that is under test."""
    parts = path.split("/")
    return (
        "x.key" in parts
        or "vault" in (parts if is_dir else parts[:-1])
        or parts[:3] == ["a", "b", "f"]
        or (parts[:2] == ["node_modules", "a"] and parts[2:3] not in ([], ["g"]))
    )


def entries(top, folder=""):
    for entry in sorted(os.scandir(os.path.join(top, folder)), key=lambda entry: entry.name):
        yield (path := os.path.join(folder, entry.name)), entry
        if entry.is_dir(follow_symlinks=False):
            yield from entries(top, path)


def guarded_state(top):
    state = {}
    for path, entry in entries(top):
        if is_guarded(path, entry.is_dir(follow_symlinks=False)):
            st = entry.stat(follow_symlinks=False)
            state[path] = [st.st_ino, st.st_mode, st.st_uid, st.st_mtime_ns]
            if stat.S_ISREG(st.st_mode):
                with open(entry.path, "rb") as file:
                    state[path] += [file.read(), os.listxattr(entry.path)]
    return state


@contextlib.contextmanager
def opened(path, flags):
    descriptor = os.open(path, flags | os.O_NONBLOCK)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def write(path, flags):
    with opened(path, os.O_WRONLY | flags) as descriptor:
        os.write(descriptor, random.randbytes(5))


def through_mapping(path):
    with opened(path, os.O_RDWR) as descriptor:
        if os.fstat(descriptor).st_size:
            with mmap.mmap(descriptor, 0) as pages:
                pages[0] ^= 1
                pages.flush()


def copy_range(source, target):
    with opened(source, os.O_RDONLY) as first, opened(target, os.O_WRONLY) as second:
        os.copy_file_range(first, second, 3)


def allocate(path):
    with opened(path, os.O_RDWR) as descriptor:
        os.posix_fallocate(descriptor, 0, 100)


def exchange(one, other):
    if libc.renameat2(-100, one.encode(), -100, other.encode(), 2):
        raise OSError(ctypes.get_errno(), "renameat2")


def operations(old, other, new, held):
    """`old` and `other` exist, and `new` may. Descriptors in `held` outlast their names."""
    either = random.choice([other, new])
    return {
        "overwrite": lambda: write(either, os.O_CREAT | os.O_TRUNC),
        "create": lambda: write(new, os.O_CREAT),
        "append": lambda: write(old, os.O_APPEND),
        "truncate": lambda: os.truncate(old, random.randrange(1, 9)),
        "map": lambda: through_mapping(old),
        "copy range": lambda: copy_range(old, other),
        "allocate": lambda: allocate(old),
        "hold": lambda: held.append(os.open(old, os.O_RDWR)),
        "write held": lambda: os.pwrite(random.choice(held), random.randbytes(2), 0),
        "chmod": lambda: os.chmod(old, 0o700 | random.randrange(0o100)),
        "touch": lambda: os.utime(old, (1, random.randrange(10**9))),
        "xattr": lambda: os.setxattr(old, "user.note", b"x"),
        "acl": lambda: os.setxattr(old, "system.posix_acl_access", EVERYBODY_ALL),
        "mkdir": lambda: os.mkdir(new),
        "symlink": lambda: os.symlink(os.path.abspath(old), new),
        "link": lambda: os.link(old, new, follow_symlinks=False),
        "remove": lambda: os.rmdir(old) if stat.S_ISDIR(os.lstat(old).st_mode) else os.unlink(old),
        "rename": lambda: os.rename(old, either),
        "rename again": lambda: os.rename(old, new),
        "exchange": lambda: exchange(old, other),
    }


def main(seed, steps):
    random.seed(seed)
    is_agent = "CKPTFS_ACTOR" in os.environ
    start, ends = guarded_state("."), collections.Counter()
    held = [os.open(os.devnull, os.O_RDWR)]
    for step in range(steps):
        found = list(entries("."))
        folders = ["", *(path for path, entry in found if entry.is_dir(follow_symlinks=False))]
        old, other = (random.choice(found)[0] for _ in range(2))
        new = os.path.join(random.choice(folders), random.choice(NAMES))
        name, operation = random.choice(list(operations(old, other, new, held).items()))
        end = "done"
        try:
            operation()
        except OSError as error:
            assert error.errno not in (errno.EIO, errno.ESTALE), (step, name, old, other, new)
            # The kernel itself says EPERM to a link to a folder.
            is_refusal = error.errno == errno.EPERM and not (name == "link" and old in folders)
            end = "refused" if is_refusal else "failed"
        ends[f"{name} {end}"] += 1
        assert is_agent or end != "refused", (step, name, old, other, new)
        # The kernel may show a refused write's bytes until it has been told to drop them.
        deadline = time.monotonic() + 20 if end == "refused" else 0
        while is_agent and guarded_state(".") != start:
            assert time.monotonic() < deadline, (step, name, old, other, new, end)
    print(json.dumps(ends))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
