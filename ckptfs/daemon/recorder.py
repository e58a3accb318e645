"""The recorder process."""

import logging
import os
import signal
import socket
import sys

from ckptfs.operations import BEFORE_DROPPING, OPERATIONS, TELLER
from ckptfs.protocol import counters, process
from ckptfs.recorder.control import Control
from ckptfs.recorder.loop import Loop
from ckptfs.store.store import Store

_LOCK_PATIENCE = 600


def main() -> None:
    directory, given = process.begin("recorder")
    # It ends when the server does, so that a signal to all of them loses nothing.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.setswitchinterval(0.001)
    with Store(directory, write=True, patience=_LOCK_PATIENCE) as store:
        store.plain_root = given["root"]
        channel = socket.socket(fileno=given["server"])
        shared = counters.attach(given["shared"])
        loop = Loop(store, given["root"], channel, shared, OPERATIONS, BEFORE_DROPPING)
        listener = socket.socket(fileno=given["listener"])
        Control(loop, listener, given.get("version"), TELLER(store)).start()
        try:
            loop.run()
        except Exception:
            logging.exception("The recorder failed")
            os._exit(1)
    os._exit(0)


if __name__ == "__main__":
    main()
