"""Transcripts attached to checkpoints, so that a growing one costs about its growth.

A transcript is the concatenation of its attachments in name order. Content is chunked, so storing
a longer copy would repeat its last chunk each time; small additions are attached on their own and
folded into the first part only now and then. Parts end at line ends.
"""

from ckptfs.model import Checkpoint
from ckptfs.store.content import MAX_CHUNK
from ckptfs.store.store import Store

ATTACHMENT = "conversation"
_MESSAGE = "message"
_MAX_PARTS = 32


def parts_of(store: Store, checkpoint: Checkpoint) -> list[bytes]:
    attached = store.checkpoints.attachments(checkpoint)
    return [attached[name] for name in sorted(attached) if name.startswith(ATTACHMENT)]


def read(store: Store, checkpoint: Checkpoint) -> bytes:
    return b"".join(map(store.content.read, parts_of(store, checkpoint)))


def write(store: Store, checkpoint: Checkpoint, data: bytes, earlier: Checkpoint | None) -> None:
    """Attach `data`, sharing the parts of an earlier checkpoint that it begins with."""
    parts: list[bytes] = []
    shared = 0
    for digest in parts_of(store, earlier) if earlier else ():
        part = store.content.read(digest)
        if not data.startswith(part, shared):
            break
        parts.append(digest)
        shared += len(part)
    if shared < len(data):
        if len(parts) == _MAX_PARTS or len(data) - shared > MAX_CHUNK:
            parts, shared = [], 0
        parts.append(store.content.put(data[shared:]))
    _detach(store, checkpoint)
    for number, digest in enumerate(parts):
        name = f"{ATTACHMENT}.{number:02}" if number else ATTACHMENT
        store.checkpoints.attach(checkpoint, name, digest)


def _detach(store: Store, checkpoint: Checkpoint) -> None:
    store.db.execute(
        "DELETE FROM attachments WHERE line = ? AND checkpoint = ? AND name GLOB ?",
        (checkpoint.line, checkpoint.id, ATTACHMENT + "*"),
    )


def drop(store: Store, checkpoint: Checkpoint, reason: str) -> None:
    """Let go of the transcript, and say why it is not kept. The hook's own message stays."""
    _detach(store, checkpoint)
    mark = checkpoint.details.get("conversation", {}) | {"not_kept": reason}
    checkpoint.details = checkpoint.details | {"conversation": mark}
    store.checkpoints.update(checkpoint)


def up_to(
    store: Store, line: int, last_id: int, session: str | None, limit: int
) -> list[Checkpoint]:
    """The newest checkpoints with a conversation: of one session, or with None of any."""
    rows = store.db.execute(
        "SELECT id FROM checkpoints WHERE line = :line AND id <= :last"
        " AND (session = :session OR :session IS NULL AND session != '')"
        " AND json_type(details, '$.conversation') = 'object' ORDER BY id DESC LIMIT :limit",
        {"line": line, "last": last_id, "session": session, "limit": limit},
    ).fetchall()
    return [found for (number,) in rows if (found := store.checkpoints.get(number, line))]


def read_message(store: Store, checkpoint: Checkpoint) -> str:
    """The prompt or reply that the hook was given; the transcript may not have it."""
    digest = store.checkpoints.attachments(checkpoint).get(_MESSAGE)
    return store.content.read(digest).decode(errors="replace") if digest else ""


def write_message(store: Store, checkpoint: Checkpoint, text: str) -> None:
    store.checkpoints.attach(checkpoint, _MESSAGE, store.content.put(text.encode()))
