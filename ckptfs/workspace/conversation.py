"""`show --conversation` and `show --handoff`."""

from ckptfs.agents.resuming import Conversation
from ckptfs.history import conversations
from ckptfs.workspace.base import Base


class ConversationMixin(Base):
    def conversation(self, ref: str | int = "latest") -> Conversation:
        """Return the messages, tool calls and results up to a checkpoint."""
        return conversations.conversation(self._open, ref)

    def handoff(self, ref: str | int = "latest", budget: int | None = None) -> str:
        """Write a Markdown briefing of at most `budget` tokens, for starting a new session."""
        return conversations.briefing(self._open, ref, budget)
