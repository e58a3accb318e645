"""What to call a command, where its command line would tell a reader nothing."""

from ckptfs.attribution.command_lines import editor_of, host_kind
from ckptfs.model import OUTSIDE

_HOST_TITLES = {"shell": "typed in a shell", "agent": "edited with its own tools"}


def title_of(command: str, actor: str | None = None) -> str:
    """The name of a shell, an agent or an editor's process does not say what it did."""
    if actor == OUTSIDE:
        return "changed behind the mount"
    if editor := editor_of(command):
        return f"edited in {editor}"
    return _HOST_TITLES.get(host_kind(command)) or " ".join(command.split()) or "edited"
