"""Real mounts for tests and trials."""

import contextlib
import json
import os
import signal
import stat
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ckptfs.daemon import mounting, writer
from ckptfs.protocol import client, process
from ckptfs.store import location, versions
from ckptfs.store.store import Store

BIN = os.path.dirname(sys.executable)
GIT_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "Test"), ("EMAIL", "test@example.invalid"))
}
# The command's parent exits first, so nothing that launched the suite is among its ancestors.
_DETACH = r"""
(while kill -0 $$ 2>/dev/null; do sleep 0.001; done
 "$@" <"$0/in" >"$0/out" 2>"$0/err"; echo $?) &
"""


def clean_environment(**extra):
    kept = {key: os.environ[key] for key in ("HOME", "CKPTFS_HOME")}
    path = f"{BIN}:/usr/local/bin:/usr/bin:/bin"
    return kept | GIT_IDENTITY | {"PATH": path, "LANG": "C.UTF-8"} | extra


def _launch(argv, cwd, environment, files, timeout):
    (files / "detach").write_text(_DETACH.replace('"$0/', f'"{files}/'))
    launcher = subprocess.Popen(
        ["/bin/sh", files / "detach", *argv],
        cwd=cwd,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        start_new_session=True,
    )
    launcher.wait()
    try:
        return int(launcher.communicate(timeout=timeout)[0] or -1)
    except BaseException:
        os.killpg(launcher.pid, signal.SIGKILL)
        raise


def run_detached(argv, cwd, env=None, check=True, input="", timeout=100, launch=_launch):
    with tempfile.TemporaryDirectory() as scratch:
        files = Path(scratch)
        (files / "in").write_bytes(os.fsencode(input))
        environment = clean_environment(**(env or {}))
        code = launch(list(map(os.fspath, argv)), cwd, environment, files, timeout)
        out, err = (os.fsdecode((files / name).read_bytes()) for name in ("out", "err"))
    assert not (check and code), f"{argv} exited with {code}:\n{out}{err}"
    return subprocess.CompletedProcess(argv, code, out, err)


def wait_for(predicate, timeout=30):
    deadline = time.monotonic() + timeout
    while not (result := predicate()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


def snapshot(path, *, times=False):
    """Every kept kind of entry below a folder, as {relative path: (mode, bytes or target)}."""
    found = {}
    for directory, folders, files in os.walk(path):
        for name in folders + files:
            full = os.path.join(directory, name)
            st = os.lstat(full)
            if stat.S_ISDIR(st.st_mode):
                entry = (st.st_mode, None)
            elif stat.S_ISLNK(st.st_mode):
                entry = (st.st_mode, os.readlink(full))
            elif stat.S_ISREG(st.st_mode):
                entry = (st.st_mode, Path(full).read_bytes(), *([st.st_mtime_ns] * times))
            else:
                continue
            found[os.path.relpath(full, path)] = entry
    return found


class Folder:
    """A workspace under test."""

    preloaded = None
    """If this is set, `ckptfs` is forked from it, unless it is given an environment."""

    def __init__(self, root):
        self.root = Path(root)
        self.root.mkdir(parents=True, exist_ok=True)

    @property
    def place(self):
        return location.find(self.root)

    def mount(self, *, wait=True, **options):
        mounting.mount(str(self.root), **options)
        if wait:
            self.sync()
        return self

    def unmount(self, *, force=False):
        mounting.unmount(self.place, force=force)

    def sh(self, script, actor=None, env=None, check=True, **options):
        env = (env or {}) | ({"CKPTFS_ACTOR": actor} if actor else {})
        return run_detached(["bash", "-ec", script], self.root, env, check, **options)

    def ckptfs(self, *args, check=True, env=None, actor=None, session=None, **options):
        cwd = options.pop("cwd", self.root)
        if self.preloaded and not env:
            options["launch"] = self.preloaded.run
        who = {"CKPTFS_ACTOR": actor, "CKPTFS_SESSION": session}
        env = (env or {}) | {name: value for name, value in who.items() if value}
        return run_detached([f"{BIN}/ckptfs", *map(str, args)], cwd, env, check, **options)

    def json(self, *args, check=True, **options):
        return json.loads(self.ckptfs("--json", *args, check=check, **options).stdout)

    def save(self, name=None, **options):
        return writer.save(self.place, name=name, **options)

    def sync(self, **options):
        return writer.sync(self.place, **options)

    def status(self):
        return client.request(self.place, "status")

    def store(self):
        return Store(self.place.store)

    def configure(self, **settings):
        from ckptfs import config

        if not any(place.root == str(self.root) for place in location.known()):
            Store.create(str(self.root))
        for key, value in settings.items():
            config.update(self.place.store, key, value)
        return self

    def repo(self):
        """A git repository with `a` committed as `v1`."""
        self.sh("git init -q -b main; echo v1 >a; git add a; git commit -qm first")
        return self

    def checkpoint(self, ref):
        return self.root / ".checkpoints" / str(ref)

    def versions(self, path):
        """Each recoverable version's bytes, oldest first, read through `.checkpoints`."""
        self.sync()

        def read(version):
            path = self.checkpoint(f"v{version.change}") / os.fsdecode(version.path)
            try:
                return path.read_bytes()
            except PermissionError:  # It, or its folder, had a mode that admits only root.
                return store.content.read(version.entry.content)

        with self.store() as store:
            found = reversed(versions.versions(store, os.fsencode(path)))
            return [read(version) for version in found if version.entry and version.entry.content]

    def kill(self, *roles):
        """SIGKILL the named background processes, and return their ids."""
        pids = [process.read_pids(self.place.store)[role] for role in roles]
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return pids

    @contextlib.contextmanager
    def paused(self, role):
        pid = process.read_pids(self.place.store)[role]
        os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)

    def log_text(self):
        path = Path(self.place.store) / process.LOG_NAME
        return path.read_text(errors="replace") if path.exists() else ""


def unmount_all_below(path):
    for place in location.mounts():
        if location.is_within(place.root, str(path)):
            mounting.unmount(place, force=True)
