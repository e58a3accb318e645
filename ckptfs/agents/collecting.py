"""A prompt's hook fetches the comments that wait for its agent. It must start fast."""

from __future__ import annotations

import os

from ckptfs.errors import CkptfsError
from ckptfs.protocol import client
from ckptfs.store import location

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ckptfs.attribution.identity import Identity

# These are spelt out, since importing them would take longer than the whole hook.
DUE = "ckptfs.agents.comments:due"
REMOVE = "ckptfs.store.comments:remove"
NONE_WAITING = "cache/no-comments"
_PATIENCE = 0.7


def collect_comments(place: location.Location, me: Identity, folder: str) -> str:
    """Comments are removed only once the hook has them, so a slow recorder loses none."""
    if os.path.exists(os.path.join(place.store, NONE_WAITING)):
        return ""
    text = ""
    try:
        text, ids = _perform(place, DUE, session=me.session, actor=me.actor, folder=folder)
        if ids:
            _perform(place, REMOVE, ids=ids)
    except (CkptfsError, OSError):
        pass  # The recorder carries out a removal that was sent, however late.
    return text


def _perform(place: location.Location, name: str, **arguments: object) -> Any:
    request = {"name": name, "arguments": arguments}
    return client.request(place, "perform", request, timeout=_PATIENCE, progress=client.give_up)
