"""Who is asking, at the other end of a socket or in this process: the person, or an agent."""

import fcntl
import os
import shlex
import socket
import struct
from collections.abc import Sequence
from typing import NamedTuple

from ckptfs.attribution.identity import Agents, Identity, identify
from ckptfs.config import WatchedConfig
from ckptfs.errors import Refused
from ckptfs.model import USER
from ckptfs.protocol import client
from ckptfs.store import location

_CREDENTIALS = struct.Struct("iII")


class Peer(NamedTuple):
    store: str
    pid: int
    may_write: bool
    """Whether it has shown that it can write to the store, which a sandbox's commands cannot."""

    @property
    def identity(self) -> Identity:
        config = WatchedConfig(self.store).current
        return identify(self.pid, known=Agents(config.agent_programs, config.agent_markers))

    def require_person(self, what: str, words: Sequence[str], *, in_root: bool = True) -> None:
        """Refuse anybody else, and name the command with which the person can do it."""
        actor = self.identity.actor
        if actor == USER and self.may_write:
            return
        who = (
            "A command that may not write to the store" if actor == USER else f"An agent ({actor})"
        )
        place = ["-C", location.attached_root(self.store)] if in_root else []
        command = shlex.join(["ckptfs", *place, *words])
        raise Refused(
            f"{who} cannot {what}. Nothing was changed.",
            f"Ask the user to run this in a terminal of theirs: {command}",
        )


def this_process(store: str) -> Peer:
    proofs = client.proof_of_writing(store)
    return Peer(store, os.getpid(), _take_proof(store, proofs))


def at_other_end(connection: socket.socket, store: str, proofs: list[int]) -> Peer:
    return Peer(store, _credentials(connection)[0], _take_proof(store, proofs))


def is_own_user(connection: socket.socket) -> bool:
    return _credentials(connection)[1] == os.geteuid()


def _credentials(connection: socket.socket) -> tuple[int, ...]:
    data = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    return _CREDENTIALS.unpack(data)


def _take_proof(store: str, descriptors: list[int]) -> bool:
    """Say whether a descriptor is the store's lock file, open for writing. Each is closed."""
    try:
        return any(
            fcntl.fcntl(each, fcntl.F_GETFL) & os.O_WRONLY
            and os.path.samestat(os.fstat(each), os.stat(os.path.join(store, "lock")))
            for each in descriptors
        )
    finally:
        for each in descriptors:
            os.close(each)
