"""Unpacking what a release stored. These archives are never made again."""

import hashlib
import os
import tarfile

from ckptfs.store import location
from tests.support import snapshot


def unpack(archive_path, directory):
    with tarfile.open(archive_path) as archive:
        archive.extraction_filter = lambda member, _: member  # `filter=` needs Python 3.11.4.
        archive.extractall(directory)


def give_store(folder, archive_path):
    directory = location.allocate(str(folder.root))
    unpack(archive_path, directory)
    location.attach(directory, str(folder.root))
    return directory


def fingerprint(root):
    return {
        path: [mode, None if data is None else hashlib.sha256(os.fsencode(data)).hexdigest()]
        for path, (mode, data) in snapshot(root).items()
    }
