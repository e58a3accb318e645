"""Preview, then confirm. An agent may work on meanwhile, and what was not shown is not done."""

from collections.abc import Callable

from msgspec.structs import asdict

from ckptfs.errors import Refused
from ckptfs.restore.outcome import Outcome, fingerprint


def preview_or_confirm(
    action: Callable[[], Outcome], preview: Outcome, plan: str | None
) -> dict[str, object]:
    """Without a `plan`, return the preview and its plan. With one that still holds, act."""
    if plan is None:
        return asdict(preview) | {"plan": fingerprint(preview)}
    if plan != fingerprint(preview):
        raise Refused(
            "The workspace has changed since the preview. Nothing was done.",
            "Check a new preview, then confirm again.",
        )
    return asdict(action())
