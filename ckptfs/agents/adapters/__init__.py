"""One module per agent, each with the members of `Adapter`."""

from importlib import import_module
from typing import Protocol, cast

from ckptfs.agents import AGENTS
from ckptfs.agents.settings import Edit, Project
from ckptfs.agents.transcript import Said, SavedConversation


class Transcripts(Protocol):
    def messages(self, data: bytes) -> list[Said]:
        """The conversation as the agent would show it, without abandoned branches."""

    def fork(self, origin: SavedConversation) -> str:
        """Make a new session, leaving the original alone. Returns the command that resumes it."""


class Adapter(Transcripts, Protocol):
    START: str
    """Starts a session with the prompt that follows."""
    NEXT_STEP: str

    def edits(self, project: Project) -> list[Edit]:
        """What `setup` adds to the agent's settings."""


def adapter(agent: str) -> Adapter:
    return cast(Adapter, import_module(f"{__name__}.{agent}"))


def transcripts(agent: str) -> Transcripts:
    return cast(Transcripts, import_module(f"{__name__}.{agent if agent in AGENTS else 'plain'}"))
