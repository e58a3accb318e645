"""Which store belongs to which folder. Imports next to nothing: hooks start through it."""

import os

from ckptfs.errors import NotFound

KIND = "fuse.ckptfs"
_ROOT_FILE = "root"


class Location:
    """A workspace folder and its store, both as absolute paths."""

    __slots__ = ("root", "store")

    def __init__(self, root: str, store: str) -> None:
        self.root = root
        self.store = store

    def __repr__(self) -> str:
        return f"Location({self.root!r}, {self.store!r})"

    @property
    def mounted(self) -> bool:
        """Whether the kernel lists the mount; its processes may still be dead."""
        return any(mount.store == self.store for mount in mounts())


def home() -> str:
    data = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    return os.path.realpath(os.environ.get("CKPTFS_HOME") or os.path.join(data, "ckptfs"))


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def current_directory() -> str:
    try:
        return os.getcwd()
    except OSError:  # The folder was deleted, or its mount was detached.
        return os.environ.get("PWD", "/")


def absolute(path: "str | os.PathLike[str]") -> str:
    return os.path.realpath(os.path.join(current_directory(), path))


def _unescape(field: bytes) -> str:
    first, *rest = field.split(b"\\")
    return os.fsdecode(first + b"".join(bytes([int(part[:3], 8)]) + part[3:] for part in rest))


class Mount:
    """One line of `mountinfo`: the folder `top` of a file system is shown at `point`."""

    __slots__ = ("_own", "device", "id", "is_writable", "kind", "parent", "point", "source", "top")

    def __init__(self, line: bytes) -> None:
        fields = line.split(b" ")
        self.id, self.parent, self.device = int(fields[0]), int(fields[1]), fields[2].decode()
        self.top, self.point = _unescape(fields[3]), _unescape(fields[4])
        self.is_writable = fields[5].startswith(b"rw")
        self.kind, self.source = _unescape(fields[-3]), _unescape(fields[-2])
        self._own = fields[-1]

    @property
    def owner(self) -> tuple[int, int]:
        """The user and the group that made a FUSE mount."""
        options = dict(option.partition(b"=")[::2] for option in self._own.split(b","))
        return int(options[b"user_id"]), int(options[b"group_id"])

    def may_bar_us(self) -> bool:
        return b"allow_other" not in self._own and self.owner != (os.geteuid(), os.getegid())


def mount_table(pid: str = "self", containing: bytes = b"") -> list[Mount]:
    """The mounts that a process sees. Anyone may read this of any process."""
    with open(f"/proc/{pid}/mountinfo", "rb") as table:
        return [Mount(line) for line in table if containing in line]


def mounts_within(folder: str) -> list[Mount]:
    """What is mounted at a folder or below it. The other lines of the table are not parsed."""
    escaped = b"".join(
        b"\\%03o" % byte if byte in b" \t\n\\" else bytes([byte]) for byte in os.fsencode(folder)
    )
    return [row for row in mount_table(containing=escaped) if is_within(row.point, folder)]


def mount_id(descriptor: int) -> int:
    with open(f"/proc/self/fdinfo/{descriptor}", "rb") as info:
        return int(info.read().partition(b"mnt_id:")[2].split()[0])


def mount_rows() -> list[Mount]:
    return [row for row in mount_table(containing=f" - {KIND} ".encode()) if row.top == "/"]


def mounts() -> list[Location]:
    """Every ckptfs mount. Its source is its store, which holds even after a parent is renamed."""
    return [Location(row.point, row.source) for row in mount_rows()]


def attached_root(store: str) -> str:
    with open(os.path.join(store, _ROOT_FILE), "rb") as file:
        return os.fsdecode(file.read())


def known() -> list[Location]:
    """Every store in the home, with the folder that it was last attached to."""
    stores = os.path.join(home(), "stores")
    found = []
    for name in sorted(os.listdir(stores)) if os.path.isdir(stores) else ():
        store = os.path.join(stores, name)
        try:
            found.append(Location(attached_root(store), store))
        except (FileNotFoundError, NotADirectoryError):
            continue
    return found


def find(path: "str | os.PathLike[str]" = ".") -> Location:
    """The workspace that holds `path`: a mounted one first, else the innermost known one."""
    target = absolute(path)
    for listing in (mounts, known):
        around = [place for place in listing() if is_within(target, place.root)]
        if around:
            return max(around, key=lambda place: len(place.root))
    raise NotFound(
        f"{target} is not in a ckptfs workspace.",
        "Run `ckptfs mount` in the folder to protect, or name a workspace with -C DIR.",
    )


def is_in_workspace(path: str) -> bool:
    try:
        find(path)
    except NotFound:
        return False
    return True


def attach(store: str, root: str) -> Location:
    """Record, atomically, that `store` belongs to `root`."""
    path = os.path.join(store, _ROOT_FILE)
    with open(path + ".new", "wb") as file:
        file.write(os.fsencode(root))
        file.flush()
        os.fsync(file.fileno())
    os.replace(path + ".new", path)
    sync_directory(store)
    return Location(root, store)


def allocate(root: str) -> str:
    """Make an empty, private folder for a new store of `root`."""
    stores = os.path.join(home(), "stores")
    os.makedirs(home(), mode=0o700, exist_ok=True)
    os.makedirs(stores, mode=0o700, exist_ok=True)
    label = "".join(c if c.isascii() and c.isalnum() else "-" for c in os.path.basename(root))
    store = os.path.join(stores, f"{label[:32]}-{os.urandom(4).hex()}")
    os.mkdir(store, 0o700)
    sync_directory(stores)
    return store


def sync_directory(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
