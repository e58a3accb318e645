"""What `context` returns."""

from msgspec import Struct


class Episode(Struct):
    """A checkpoint, or the changes since the latest one."""

    ref: str
    time: str
    actors: list[str]
    paths: list[str]
    message: str = ""
    prompt: str = ""


class Passage(Struct):
    name: str
    """The symbol's name is empty for lines outside any symbol."""
    kind: str
    line: int
    end_line: int


class RankedFile(Struct):
    path: str
    score: float
    reasons: list[str]
    symbols: list[Passage] = []


class Context(Struct):
    files: list[RankedFile]
    changes: list[Episode]
    prompts: list[Episode]
    text: str
    tokens: int
    """An estimate for `text`."""
    notes: list[str] = []
