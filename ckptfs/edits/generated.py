"""Files that a program writes, which nobody reviews hunk by hunk."""

import os
import re

from ckptfs.lines import Lines
from ckptfs.semantic.explain.roles import role_of

_NAME = re.compile(rb"(?:\.min\.(?:js|css)|\.(?:js|css)\.map|_pb2(?:_grpc)?\.pyi?|\.pb\.\w+)$")
_NOTICE = re.compile(
    rb"^\s*(?:#|//|/?\*|--|;|<!--).*(?:@generated\b|\bauto-?generated (?:by|file|from)\b"
    rb"|\bgenerated\b.*\bdo not (?:edit|modify)\b|\bdo not (?:edit|modify)\b.*\bgenerated\b)",
    re.IGNORECASE,
)
_HEAD_LINES, _HEAD_WIDTH = 5, 300


def is_generated(path: bytes, text: Lines) -> bool:
    """A lock file, a name that tools give, or a comment at the top that says so."""
    if role_of(os.fsdecode(path)) == "lock" or _NAME.search(path):
        return True
    return any(_NOTICE.match(line[:_HEAD_WIDTH]) for line in text[:_HEAD_LINES])
