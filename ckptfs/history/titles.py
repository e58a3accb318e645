"""What to call a command, where its command line would tell a reader nothing."""

from ckptfs.attribution.command_lines import editor_of, host_kind
from ckptfs.model import OUTSIDE, Run

_HOST_TITLES = {"shell": "typed in a shell", "agent": "edited with its own tools"}


def title_of(command: str, actor: str | None = None) -> str:
    """The name of a shell, an agent or an editor's process does not say what it did."""
    if actor == OUTSIDE:
        return "changed behind the mount"
    if editor := editor_of(command):
        return f"edited in {editor}"
    return _HOST_TITLES.get(host_kind(command)) or " ".join(command.split()) or "edited"


def shortened(text: str, most: int = 60) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def describe_run(run: Run) -> str:
    title = title_of(run.command)
    if run.command and title != " ".join(run.command.split()):
        return f"{title}, by {run.actor}"
    return f"`{shortened(title, 200)}` by {run.actor}" if run.command else f"changes by {run.actor}"
