"""Which of git's objects a tree has lost, as opposed to packed anew."""

import re
from collections.abc import Iterable

from ckptfs.git.state import GitDir
from ckptfs.model import Entry

OBJECT_FILE = re.compile(rb"objects/(?:(?P<loose>[0-9a-f]{2}/[0-9a-f]{38,})|pack/\w+-\w+\.\w+)")
LARGE_FILE = re.compile(rb"(?:^|/)(?P<system>lfs|annex)/objects/\w+/\w+/[^/]+(?:/[^/]+)?\Z")
"""Where Git LFS and git-annex keep the content that commits only point to."""
_IDS_AT = 8 + 256 * 4


def _packed_ids(git_dir: GitDir, index: bytes) -> set[bytes]:
    """Read the ids in a pack from its index file, which is of version 2."""
    data, size = git_dir.read(index), git_dir.files.hash_bytes
    end = min(len(data), _IDS_AT + size * int.from_bytes(data[_IDS_AT - 4 : _IDS_AT]))
    return {data[at : at + size] for at in range(_IDS_AT, end, size)}


def loose_name(object_id: bytes) -> bytes:
    return b"objects/%s/%s" % (object_id[:2], object_id[2:])


def lost_objects(then: GitDir, now: GitDir, files: Iterable[bytes]) -> dict[bytes, set[bytes]]:
    """The loose objects and packs among `files` that are gone, with the ids lost with each."""
    gone = {}
    for file in files:
        found = OBJECT_FILE.fullmatch(file)
        if found and found["loose"] and then.get(file) and not now.get(file):
            gone[file] = {bytes.fromhex(found["loose"].replace(b"/", b"").decode())}
        elif found and file.endswith((b".pack", b".idx")):
            stem = file.rpartition(b".")[0]
            if _has_pack(then, stem) and not _has_pack(now, stem):
                gone[stem + b".pack"] = _packed_ids(then, stem + b".idx")
    missing = set().union(*gone.values())
    for file, _ in now.walk(b"objects/pack") if missing else ():
        if file.endswith(b".idx") and _has_pack(now, file.removesuffix(b".idx")):
            missing -= _packed_ids(now, file)
    missing = {each for each in missing if not now.get(loose_name(each.hex().encode()))}
    return {file: ids & missing for file, ids in gone.items() if not ids.isdisjoint(missing)}


def lost_large_files(then: GitDir, now: GitDir, files: Iterable[bytes]) -> dict[bytes, Entry]:
    """The content of Git LFS and git-annex among `files` that is gone."""
    found = ((file, then.get(file)) for file in sorted(files) if LARGE_FILE.match(file))
    return {file: old for file, old in found if old and not old.is_dir and not now.get(file)}


def _has_pack(git_dir: GitDir, stem: bytes) -> bool:
    return bool(git_dir.get(stem + b".pack") and git_dir.get(stem + b".idx"))
