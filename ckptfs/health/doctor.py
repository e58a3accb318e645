"""What `doctor` looks at."""

import os
import platform
import shutil
import sqlite3
import stat
from collections.abc import Callable, Iterator
from importlib import import_module

from ckptfs import config
from ckptfs.agents import connections
from ckptfs.daemon.admission import check_admitted
from ckptfs.daemon.fusermount import check_fuse
from ckptfs.errors import CkptfsError, NotFound, Refused
from ckptfs.health import disks, trial_mount
from ckptfs.health.status import status as status_of
from ckptfs.history.open_workspace import OpenWorkspace
from ckptfs.history.results import Check
from ckptfs.protocol import client, process
from ckptfs.store import location
from ckptfs.store.store import Store
from ckptfs.version import VERSION
from ckptfs.wording import plural

_COMPILED_LIBRARIES = (
    "pyfuse3",
    "lz4.block",
    "xxhash",
    "pyfastcdc",
    "ckptfs.libgit",
    "tree_sitter",
)


def checks(workspace: OpenWorkspace) -> Iterator[Check]:
    system = f"ckptfs {VERSION}, {platform.system()} {platform.release()}"
    system += f", Python {platform.python_version()}"
    yield Check("system", True, f"{system}, SQLite {sqlite3.sqlite_version}")
    yield _check("libraries", _libraries)
    yield (fuse := _check("fuse", _fuse))
    if fuse.ok:
        yield _check("mount", trial_mount.run)
    yield _check("home", _home)
    if unsafe := disks.warning(location.home()):
        yield Check("warning", True, unsafe)
    try:
        place = location.find(workspace.path)
    except NotFound as error:
        yield Check("workspace", True, error.cause, error.hint)
        yield _agents(None)
        yield from (Check("warning", True, warning) for warning in connections.warnings(None))
        return
    yield _check("workspace", lambda: _workspace(place.root))
    settings = _check("settings", lambda: _settings(place.store))
    store = _check("store", lambda: _store(place))
    yield from (settings, store, _agents(place.root))
    if store.ok:
        status = status_of(workspace)
        pids = ", ".join(f"{name} {pid}" for name, pid in status.pids.items())
        yield Check("protection", status.protected, " ".join(status.problems) or pids)
        for warning in status.warnings[len(status.problems) :]:
            yield Check("warning", True, warning)
    yield Check("log", True, os.path.join(place.store, process.LOG_NAME))


def _check(name: str, look: Callable[[], str]) -> Check:
    try:
        return Check(name, True, look())
    except CkptfsError as error:
        return Check(name, False, error.cause, error.hint)
    except (OSError, sqlite3.Error) as error:
        return Check(name, False, str(error))


def _agents(root: str | None) -> Check:
    connected = [
        f"{each.agent} ({os.fsdecode(each.folder) or 'global'})"
        for each in connections.bearing_on(root)
        if not each.fault()
    ]
    return Check("agents", True, ", ".join(connected) or "none is known to be connected")


def _libraries() -> str:
    for name in _COMPILED_LIBRARIES:
        try:
            import_module(name)
        except Exception as error:
            raise Refused(f"{name} does not load: {error}.", "Install ckptfs again.") from None
    return "all load"


def _fuse() -> str:
    check_fuse()
    return f"/dev/fuse and {shutil.which('fusermount3')}"


def _home() -> str:
    home = nearest = location.home()
    while not os.path.exists(nearest):
        nearest = os.path.dirname(nearest)
    if not (os.path.isdir(nearest) and os.access(nearest, os.W_OK)):
        raise Refused(f"{home} cannot be written.", "Set CKPTFS_HOME to a folder of your own.")
    return f"{home}, {shutil.disk_usage(nearest).free / config.GIB:.1f} GiB free"


def _workspace(root: str) -> str:
    check_admitted(root)
    return root


def _settings(store: str) -> str:
    config.load(store)
    return config.config_path(store)


def _store(place: location.Location) -> str:
    client.check_store(place)
    directory = place.store
    if os.stat(directory).st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        raise Refused(f"Other users can reach {directory}.", "Run `chmod 700` on it.")
    with Store(directory) as store:
        count = len(store.checkpoints.ids_and_names())
    return f"{directory}, {plural(count, 'checkpoint')}"
