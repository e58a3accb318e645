"""The offsets at which a listing goes on.

An offset depends on the name alone, so that a listing survives changes to its directory. It has 31
bits, as on ext4 for a 32-bit program: the kernel shares one cached listing among all programs.
"""

from collections.abc import Iterable

from xxhash import xxh3_64_intdigest

FIRST_OFFSET = 3
"""This follows `.` and `..`, and belongs to `.checkpoints`."""
_LOWEST = 2**26
"""The offsets below this are left to the numbers of checkpoints."""
_RANGE = 2**31 - 2 * _LOWEST


def with_offsets(names: Iterable[bytes], shifted: dict[bytes, int]) -> list[tuple[int, bytes]]:
    """Sort names by their offsets. Of two with the same one, the second takes the next.

    `shifted` remembers such names for the directory's next listing, when the first may be gone.
    """
    listing = sorted(
        [(shifted.get(name) or _LOWEST + xxh3_64_intdigest(name) % _RANGE, name) for name in names]
    )
    earlier, last = shifted.copy(), 0
    shifted.clear()
    for index, (offset, name) in enumerate(listing):
        last = offset if offset > last else last + 1
        if last != offset or name in earlier:
            listing[index], shifted[name] = (last, name), last
    return listing
