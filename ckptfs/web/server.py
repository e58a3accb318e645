"""Listening on the loopback interface until a signal comes."""

import os
import signal
import socket
import sys
import threading
import webbrowser
import zlib
from collections.abc import Callable
from contextlib import suppress

import hypercorn.trio
import trio
from hypercorn.config import Config

from ckptfs.errors import BadInput
from ckptfs.web.app import create_app
from ckptfs.web.guard import Guard

_ADDRESS = "127.0.0.1"
_OWN_PORTS = range(20000, 30000)
_LAST_PORT = 65535
_LONGEST_REQUEST = 64 * 1024
"""A comment travels in the address, where one of its characters may take twelve bytes."""


def serve(
    root: str,
    folder: str | None,
    announce: Callable[[str], None],
    *,
    port: int | None,
    open_browser: bool,
) -> None:
    listener = _listen(root, port)
    origin = f"http://{_ADDRESS}:{listener.getsockname()[1]}"
    os.chdir("/")  # Neither this nor a browser may stand in the workspace.
    # A request gives up the interpreter at each query, and analysis keeps it for a whole interval.
    sys.setswitchinterval(0.0005)
    guard = Guard(create_app(root, folder))
    config = Config()
    config.bind = [f"fd://{listener.detach()}"]
    config.loglevel = "WARNING"
    config.include_server_header = False
    config.graceful_timeout = 1
    config.h11_max_incomplete_size = _LONGEST_REQUEST

    async def run() -> None:
        with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:

            async def stopped() -> None:
                await anext(signals)

            announce(f"{origin}/?token={guard.token}")
            if open_browser:
                _open(f"{origin}/?ticket={guard.new_ticket()}")
            await hypercorn.trio.serve(guard, config, shutdown_trigger=stopped)  # type: ignore[arg-type]

    trio.run(run)


def _listen(root: str, port: int | None) -> socket.socket:
    """A workspace gets the same port each time if it can, so that bookmarks last."""
    if port is None:
        with suppress(OSError):
            own = _OWN_PORTS[zlib.crc32(os.fsencode(root)) % len(_OWN_PORTS)]
            return socket.create_server((_ADDRESS, own))
    elif port > _LAST_PORT:
        raise BadInput(f"There is no port {port}.", f"Give one up to {_LAST_PORT}.")
    try:
        return socket.create_server((_ADDRESS, port or 0))
    except OSError as error:
        raise BadInput(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}.",
            "Give another with --port, or leave that out.",
        ) from error


def _open(url: str) -> None:
    # Without a display, `webbrowser` would start a text browser in this terminal.
    if any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")):
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
