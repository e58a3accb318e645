"""What `setup` has installed, so that `status` can miss it and `uninstall` can find it.

Each set-up has a small file in ckptfs's home, where no `git clean` reaches it.
"""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
import xxhash
from msgspec import Struct, structs

from ckptfs.store import location


class Connection(Struct):
    agent: str
    folder: bytes
    """This is the project's folder. It is empty for user-level settings."""
    hooks: bytes
    """This is the file that has the hooks, relative to `folder`."""
    program: bytes
    places: dict[str, bytes] = {}
    """For user-level settings, this is where the agent's variables pointed at the time."""

    @property
    def file(self) -> str:
        return os.fsdecode(os.path.join(self.folder, self.hooks))

    @property
    def command(self) -> str:
        where = f"-C {shlex.quote(os.fsdecode(self.folder))}" if self.folder else "--global"
        return f"ckptfs setup {self.agent} {where}"

    def fault(self) -> str | None:
        """Say why the hooks cannot run, if they cannot."""
        text = b""
        with suppress(OSError):
            text = Path(self.file).read_bytes()
        if f" hook {self.agent}".encode() not in text:
            return f"its hooks are gone from {self.file}"
        is_named = os.path.isabs(self.program) and self.program in text
        if is_named and not os.path.exists(self.program):
            return f"its hooks run {os.fsdecode(self.program)}, which is gone"
        return None


def _folder() -> Path:
    return Path(location.home(), "connections")


def _path(connection: Connection) -> Path:
    return (
        _folder() / f"{connection.agent}-{xxhash.xxh3_64_hexdigest(os.fsencode(connection.file))}"
    )


def remember(connection: Connection) -> None:
    os.makedirs(location.home(), mode=0o700, exist_ok=True)
    _folder().mkdir(exist_ok=True)
    _path(connection).write_bytes(msgspec.msgpack.encode(connection))


def forget(connection: Connection) -> None:
    _path(connection).unlink(missing_ok=True)
    with suppress(OSError):  # A folder stays while it holds anything.
        _folder().rmdir()
        _folder().parent.rmdir()


def every() -> list[Connection]:
    found = []
    for path in sorted(_folder().glob("*")):
        with suppress(OSError, msgspec.DecodeError):
            found.append(msgspec.msgpack.decode(path.read_bytes(), type=Connection))
    return found


def follow(old_root: str, root: str) -> None:
    """Note that a workspace's folder has moved, and its settings with it."""
    for each in every():
        if each.folder and location.is_within(folder := os.fsdecode(each.folder), old_root):
            remember(structs.replace(each, folder=os.fsencode(root + folder[len(old_root) :])))
            forget(each)


def bearing_on(root: str | None) -> list[Connection]:
    """List the user-level set-ups, and those of the projects that are still in a workspace."""
    return [
        each
        for each in every()
        if not each.folder
        or (
            root
            and location.is_within(os.fsdecode(each.folder), root)
            and os.path.isdir(each.folder)
        )
    ]


def warnings(root: str | None) -> Iterator[str]:
    """A project's hooks stand in for the user's there, and the user's stand in everywhere."""
    found = [(each, each.fault()) for each in bearing_on(root)]
    covering = (b"", os.fsencode(root or ""))
    for each, fault in found:
        stand_ins = covering[:1] if each.folder else covering
        if fault and not any(
            other.agent == each.agent and other.folder in stand_ins and not its_fault
            for other, its_fault in found
        ):
            yield (
                f"{each.agent} is no longer connected: {fault}. Its edits are kept, but not its"
                f" prompts. Run `{each.command}` again, or add --remove if you meant it."
            )
