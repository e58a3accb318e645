"""`python -m ckptfs.edits.upkeep STORE`: prints the rows for `store.reviews.bring_up_to_date`."""

import sys

import msgspec

from ckptfs.edits.unreviewed import Unreviewed
from ckptfs.store import location
from ckptfs.store.store import Store


def main(directory: str) -> None:
    with Store(directory) as store, store.snapshot():
        unreviewed = Unreviewed(store, location.attached_root(directory) or "")
        unreviewed.open_files()
        sys.stdout.buffer.write(msgspec.msgpack.encode(unreviewed.to_store()))


if __name__ == "__main__":
    main(sys.argv[1])
