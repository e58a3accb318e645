"""How a hook names what a tool is about to do, so that the recorder can recognise it later."""

from zlib import crc32

_COMPARED = 200


def subject_of(text: str) -> int:
    """Reduce a command or a file's name to a number, so that purge has no text to remove."""
    return crc32(" ".join(text[:_COMPARED].split()).encode(errors="replace"))
