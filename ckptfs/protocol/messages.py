"""What the recorder sends to the server."""

from msgspec import Struct, msgpack

from ckptfs.model import Attempt
from ckptfs.protocol.records import Place

MAX_MESSAGE = 128 * 1024


class _Message(Struct, array_like=True):
    pass


class Acknowledge(_Message, tag=0):
    """The spool is stored up to `position`, where each inode is skipped at a name, or is not."""

    position: int
    skipped: dict[int, Place | None]
    from_scratch: bool = False


class Seal(_Message, tag=1):
    """Write a `Barrier`. With `claim`, that thread's later changes belong to a new command."""

    token: int
    request: str
    claim: int = 0
    command: str | None = None
    new_segment: bool = False
    is_save: bool = False
    denied: list[Attempt] = []
    """The new command has refused these changes itself, because they are guarded."""


class Revalidate(_Message, tag=2):
    """Drop whatever the kernel has cached that no longer matches the files underneath."""

    token: int


class RefreshView(_Message, tag=3):
    """Checkpoints were added, and with `names_too` may have been renamed, deleted or rewritten."""

    token: int
    names_too: bool


Message = Acknowledge | Seal | Revalidate | RefreshView
encode = msgpack.Encoder().encode
decode = msgpack.Decoder(Message).decode
