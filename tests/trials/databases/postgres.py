"""A Postgres cluster whose server listens only on a socket in the trial's own folder."""

import contextlib
import hashlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

from tests.support import run_detached, snapshot, wait_for

# Postgres refuses to run as root.
_AS_A_USER = (
    ["unshare", "--user", "--map-user=1000", "--map-group=1000"] if not os.geteuid() else []
)
_SETTINGS = "-c listen_addresses= -c shared_buffers=1MB -c dynamic_shared_memory_type=mmap"
_DIGEST = "select md5(coalesce(string_agg(id || x, '' order by id), '')) from t"
_CREATE = "create table t(id serial primary key, x text); create index on t(x)"
_INSERT = "insert into t(x) select md5(random()::text) from generate_series(1, 2000)"
_WORK = [
    _INSERT,
    f"{_INSERT}; checkpoint",
    "update t set x = md5(x) where id % 3 = 0",
    f"truncate t; {_INSERT}",
    f"drop table t; {_CREATE}; {_INSERT}",
]


def program(name):
    """Debian keeps the server's programs off the PATH."""
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}")) or [shutil.which(name)]
    assert found[-1], "scripts/test installs Postgres"
    return str(found[-1])


class Server:
    """`data` is the cluster's folder. The socket and the log go into `outside`."""

    def __init__(self, data, outside):
        self._data, self._outside = data, outside
        self.is_running = False

    def _run(self, name, *arguments, actor=None, **options):
        command = [*_AS_A_USER, program(name), *arguments]
        return run_detached(command, "/", {"CKPTFS_ACTOR": actor} if actor else {}, **options)

    def create(self):
        self._run("initdb", "--no-sync", "--wal-segsize=1", "-Atrust", "-Ua", "-D", self._data)
        tables = f"create extension amcheck; {_CREATE}\n"
        self._run("postgres", "--single", "-F", "-D", self._data, "postgres", input=tables)

    def start(self, actor=None, more=""):
        options = ["-l", self._outside / "log", "-o", f"{_SETTINGS} -k {self._outside} {more}"]
        done = self._run("pg_ctl", "start", "-D", self._data, *options, actor=actor, check=False)
        self.is_running = done.returncode == 0
        return self.is_running

    def stop(self, mode):
        if mode == "SIGKILL":
            self._kill()
        else:
            self._run("pg_ctl", "stop", "-D", self._data, "-m", mode)
        self.is_running = False

    def _kill(self):
        lines = (self._data / "postmaster.pid").read_text().splitlines()
        main = int(lines[0])
        os.kill(main, signal.SIGSTOP)
        pids = [main, *map(int, Path(f"/proc/{main}/task/{main}/children").read_text().split())]
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        wait_for(lambda: not any(os.path.exists(f"/proc/{pid}") for pid in pids))
        subprocess.run(["ipcrm", "-m", lines[6].split()[1]], check=True)

    def ask(self, *statements):
        commands = (f"--command={statement}" for statement in statements)
        options = ["-h", self._outside, "-Ua", "-Atq", "-vON_ERROR_STOP=1"]
        return self._run("psql", *options, *commands, "postgres").stdout.strip()

    def state(self):
        self._run("pg_amcheck", "-h", self._outside, "-Ua", "--heapallindexed", "postgres")
        return self.ask(_DIGEST)


class Postgres:
    name = "pgdata"

    def __init__(self, folder, scratch, rng):
        self._data, self._scratch, self._rng = folder.root / self.name, scratch, rng
        self._server = server = Server(self._data, scratch)
        server.create()
        self._states = [hashlib.md5(b"").hexdigest()]

    def _log(self):
        return (self._scratch / "log").read_text()[-2000:]

    @property
    def is_running(self):
        return self._server.is_running

    def write(self, actor):
        server = self._server
        if not (server.is_running or server.start(actor)):
            assert (self._data / "PG_VERSION").is_symlink(), self._log()
            return "cannot start it"
        work = self._rng.choice(_WORK)
        self._states.append(server.ask(work, _DIGEST))
        return f"{work}; {self.stop()}" if self._rng.random() < 0.6 else work

    def stop(self):
        mode = self._rng.choice(["fast", "immediate", "SIGKILL"])
        if self.is_running:
            self._server.stop(mode)
        return f"the server stops: {mode}"

    def some_file(self):
        return f"{self.name}/{self._rng.choice(['base', 'global/pg_control', 'pg_wal'])}"

    def files(self):
        return snapshot(self._data)

    def states(self):
        return self._states

    def state(self):
        """A copy is started where possible, so that looking repairs nothing."""
        if self.is_running:
            return self._server.state()
        copy = self._scratch / "copy"
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(self._data, copy, symlinks=True)
        server = Server(copy, self._scratch)
        assert server.start(more="-c fsync=off"), self._log()
        try:
            return server.state()
        finally:
            server.stop("immediate")
