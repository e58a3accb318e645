"""What frames hold, and reading and writing the part of a stream that comes before its chunks."""

import stat
from collections.abc import Iterator
from typing import Annotated, Literal, NamedTuple, TypeVar

import msgspec
from msgspec import Meta, Struct

from ckptfs.sharing.frames import Frame, FrameWriter, Kind, Malformed

MAX_CHECKPOINTS = 100_000
MAX_ITEMS = 2_000_000
MAX_RECORD_BYTES = 512 * 1024**2
MAX_CONTENT_BYTES = 32 * 1024**3
MAX_CHUNK_BYTES = 1024**2
MAX_PATH_BYTES = 4096
MAX_WORD = 1000
NAME_BYTES = 16
_ITEMS_PER_FRAME = 1000

Extra = Literal["commands", "conversation", "explanation", "git", "ignored"]
Name = Annotated[bytes, Meta(min_length=NAME_BYTES, max_length=NAME_BYTES)]
Uuid = Annotated[str, Meta(pattern=r"\A[0-9a-f]{32}\Z")]
Count = Annotated[int, Meta(ge=0, lt=2**62)]
Word = Annotated[str, Meta(max_length=MAX_WORD)]
Shape = TypeVar("Shape")


class Header(Struct, kw_only=True):
    origin: Uuid
    name: Word
    includes: list[Extra]
    parent: Word = ""
    """For a pushed object, the one whose last tree this one starts from."""
    variant: Annotated[str, Meta(pattern=r"\A[\w,-]{0,200}\Z")] = ""
    """What else sets it apart. It is no part of `includes`, whose words a reader must know."""


class Author(Struct, frozen=True, array_like=True):
    actor: Word
    session: Word = ""
    command: str = ""
    turn: Annotated[int, Meta(ge=0, lt=10**15)] | None = None
    """This is 0 for a command in no turn. A bundle of format 1 does not say."""


class Attachment(Struct, array_like=True):
    content: Name
    size: Count


class Mark(Struct, kw_only=True, omit_defaults=True):
    """A checkpoint, without its files."""

    id: Annotated[int, Meta(ge=1, lt=10**15)]
    uuid: Uuid
    time_ns: Count
    trigger: Word
    authors: Annotated[list[Author], Meta(min_length=1)]
    actors: list[Word] = []
    name: Word | None = None
    message: str = ""
    summary: str = ""
    session: Word = ""
    tags: list[Word] = []
    conversation: str = ""
    """JSON, as the agent's adapter stored it."""
    attachments: dict[Word, Attachment] = {}
    explanation: bytes = b""


class Item(Struct, array_like=True, gc=False):
    """What a path has become. Mode 0 removes it, with all that is below it."""

    path: bytes
    mode: Annotated[int, Meta(ge=0, le=0o177777)] = 0
    size: Count = 0
    mtime_ns: Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)] = 0
    content: Name | None = None
    not_kept: Word = ""
    identity: Count = 0
    """The same for the names of one file, and across a rename; 0 for none."""
    ignored: bool = False
    author: Count = 0

    @property
    def is_open_directory(self) -> bool:
        return stat.S_ISDIR(self.mode) and not self.not_kept


class Recipe(Struct, array_like=True):
    """The chunks of a content that has several."""

    content: Name
    chunks: bytes


class Delta(NamedTuple):
    mark: Mark
    items: list[Item]


class History(NamedTuple):
    header: Header
    steps: list[Delta]
    recipes: dict[bytes, bytes]


def split_names(joined: bytes) -> list[bytes]:
    return [joined[at : at + NAME_BYTES] for at in range(0, len(joined), NAME_BYTES)]


def contents_of(step: Delta) -> Iterator[tuple[bytes, int]]:
    """The name and size of each content that a step brings in."""
    yield from ((item.content, item.size) for item in step.items if item.content is not None)
    yield from ((each.content, each.size) for each in step.mark.attachments.values())


def decode(frame: Frame, shape: type[Shape]) -> Shape:
    try:
        return msgspec.msgpack.decode(frame.payload, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        what = frame.kind.name.lower()
        raise Malformed(f"its {what} record is invalid ({str(error)[:200]})") from None


def write_step(writer: FrameWriter, step: Delta) -> None:
    writer.write(Kind.CHECKPOINT, msgspec.msgpack.encode(step.mark))
    for start in range(0, len(step.items), _ITEMS_PER_FRAME):
        batch = step.items[start : start + _ITEMS_PER_FRAME]
        writer.write(Kind.ITEMS, msgspec.msgpack.encode(batch))


def write_history(writer: FrameWriter, history: History) -> None:
    writer.write(Kind.HEADER, msgspec.msgpack.encode(history.header))
    for step in history.steps:
        write_step(writer, step)
    for recipe in history.recipes.items():
        writer.write(Kind.RECIPE, msgspec.msgpack.encode(Recipe(*recipe)))


def read_history(frames: Iterator[Frame]) -> tuple[History, Frame]:
    """Gives also the frame that follows the records: the first chunk, or the end."""
    frame = next(frames)
    if frame.kind != Kind.HEADER:
        raise Malformed("it does not start with a header")
    history = History(decode(frame, Header), [], {})
    items = record_bytes = 0
    while (frame := next(frames)).kind not in (Kind.CHUNK, Kind.END):
        if frame.kind == Kind.CHECKPOINT:
            history.steps.append(Delta(decode(frame, Mark), []))
            items += len(history.steps[-1].mark.authors)
        elif frame.kind == Kind.ITEMS and history.steps:
            batch = decode(frame, list[Item])
            history.steps[-1].items.extend(batch)
            items += len(batch)
        elif frame.kind == Kind.RECIPE:
            recipe = decode(frame, Recipe)
            history.recipes[recipe.content] = recipe.chunks
        else:
            raise Malformed("its records are out of order")
        record_bytes += len(frame.payload)
        if limit := limit_passed(len(history.steps), items, record_bytes):
            raise Malformed(f"it is past the limit of {limit}", "Ask for it in several parts.")
    if not history.steps:
        raise Malformed("it holds no checkpoint")
    return history, frame


def limit_passed(checkpoints: int, items: int, record_bytes: int) -> str | None:
    if checkpoints > MAX_CHECKPOINTS:
        return f"{MAX_CHECKPOINTS:,} checkpoints"
    if items > MAX_ITEMS:
        return f"{MAX_ITEMS:,} entries"
    if record_bytes > MAX_RECORD_BYTES:
        return f"{MAX_RECORD_BYTES // 1024**2} MiB of records"
    return None
