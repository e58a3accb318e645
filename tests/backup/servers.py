"""Servers for restic repositories, all on loopback."""

import socket
import subprocess
from contextlib import contextmanager, suppress

from tests.support import wait_for


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True
    return False


@contextmanager
def rest_server(folder, port, *options):
    """rclone speaks restic's REST protocol, and has the same `--append-only` as rest-server."""
    folder.mkdir(exist_ok=True)
    command = ["rclone", "serve", "restic", "--addr", f"127.0.0.1:{port}", "--config", "/dev/null"]
    server = subprocess.Popen([*command, *options, folder], stderr=subprocess.DEVNULL)
    try:
        wait_for(lambda: _is_listening(port))
        yield server
    finally:
        server.kill()
        server.wait()
