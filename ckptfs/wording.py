"""Phrases that messages share. `ckptfs save` imports this, so it imports next to nothing."""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable


def plural(number: int, noun: str, nouns: str = "") -> str:
    """Put a number before its noun, as in `1 file` and `2,000 files`."""
    return f"{number:,} {noun if number == 1 else nouns or noun + 's'}"


def and_more(count: int) -> str:
    return f"and {count:,} more"


def name_some(items: "Iterable[object]", limit: int = 5) -> str:
    """Such as `a, b and 3 more`."""
    names = [os.fsdecode(item) if isinstance(item, bytes) else str(item) for item in items]
    rest = f" {and_more(len(names) - limit)}" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest
