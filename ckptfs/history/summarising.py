"""The process that stores the summaries of large commands and turns before the log asks for them.

The recorder starts it after a checkpoint that follows many changes.
"""

import json
import os
import sys

from ckptfs.history.command_log import CommandLog
from ckptfs.store import location
from ckptfs.store.store import Store


def main(directory: str, after: int) -> None:
    with Store(directory) as store, store.snapshot():
        log = CommandLog(store, location.attached_root(directory) or "")
        log.summaries.forget_old()
        log.destruction.forget_old()
        commands = list(log.newest_first(after, store.journal.head.change, lambda run: True))
        for command in commands:
            log.destruction.of(command.part)
        for turn in {command.turn.id for command in commands if command.turn}:
            log.summaries.of(*(command.part for command in log.mattering_in(turn)))


if __name__ == "__main__":
    os.nice(10)
    main(sys.argv[1], json.loads(sys.argv[2]))
