"""The server process: the file system, and its ways of reaching the rest of ckptfs."""

import contextlib
import gc
import logging
import os
import socket
import subprocess
import tempfile
from typing import IO, Any

import trio

from ckptfs.attribution.identity import ACTOR_VARIABLE, SESSION_VARIABLE
from ckptfs.daemon import fusermount, persistence
from ckptfs.daemon.pins_and_notices import KeeperLink
from ckptfs.errors import CkptfsError
from ckptfs.model import Run, Trigger
from ckptfs.protocol import client, process
from ckptfs.server.server import Inheritance, Server
from ckptfs.store.location import Location
from ckptfs.store.store import Store

_PATIENCE = 600


class Services:
    def __init__(self, store: str, root: int) -> None:
        self._store = store
        self._root = root

    @property
    def _place(self) -> Location:
        return Location(process.path_of(self._root), self._store)

    def save(self, name: str) -> int:
        return int(client.request(self._place, "save", {"name": name}, timeout=_PATIENCE))

    def detach(self) -> bool:
        """Store the history and let go of the folder. Without the first, the mount stays."""
        place, request = self._place, {"trigger": Trigger.UNMOUNT, "if_changed": True}
        try:
            client.request(place, "save", request, timeout=_PATIENCE)
            fusermount.detach(place.root)
        except (CkptfsError, OSError) as error:
            logging.getLogger(__name__).warning("The emptied worktree stays mounted: %s", error)
            return False
        persistence.set_wanted(place, False)
        with contextlib.suppress(OSError):
            persistence.remove_unit(place, stop=False)
        return True

    def _run(self, module: str, *arguments: str, stdin: bytes, **options: Any) -> bytes:
        printed: bytes = subprocess.run(
            process.python(module, *arguments),
            input=stdin,
            cwd="/",
            timeout=_PATIENCE,
            check=True,
            start_new_session=True,  # It is a command of its own, and so has its own turn.
            **options,
        ).stdout
        return printed

    def render(self, ref: str, form: str) -> IO[bytes]:
        file = tempfile.TemporaryFile(dir=self._store)  # noqa: SIM115
        flag = "--patch" if form == "diff" else "--json"
        self._run("ckptfs", "-C", self._place.root, "show", ref, flag, stdin=b"", stdout=file)
        return file

    def answer(self, request: bytes, asker: Run) -> bytes:
        """What the bridge changes is the asker's doing, so guards hold for it."""
        env = process.environment() | {ACTOR_VARIABLE: asker.actor, SESSION_VARIABLE: asker.session}
        root = self._place.root
        return self._run("ckptfs.cli.bridge", root, stdin=request, stdout=subprocess.PIPE, env=env)


async def _serve(server: Server) -> None:
    await server.run()
    os._exit(0)  # Before trio closes the socket that a late signal would be written to.


def main() -> None:
    store, given = process.begin("server")
    names = "recorder", "flusher", "hooks", "pins", "notices"
    recorder, flusher, hooks, pins, notices = (socket.socket(fileno=given[name]) for name in names)
    inheritance = Inheritance(
        given["device"], given["root"], given["requests"], given["shared"], recorder, flusher,
        hooks, dict(given["pinned"]), given["mounted_tick"],
    )  # fmt: skip
    services = Services(store, given["root"])
    server = Server(Store(store), inheritance, KeeperLink(pins, notices), services)
    # A full collection over every known file would stall all requests, and they form no cycles.
    gc.freeze()
    gc.set_threshold(20_000, 20, 1000)
    trio.run(_serve, server)


if __name__ == "__main__":
    main()
