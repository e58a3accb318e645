"""Errors that users see. Each names its cause and, where there is one, the next step."""


class CkptfsError(Exception):
    """A refusal or failure; the command line prints it and exits 1."""

    def __init__(self, cause: str, hint: str = "") -> None:
        super().__init__(cause, hint)
        self.cause = cause
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.cause}\n{self.hint}" if self.hint else self.cause


class BadInput(CkptfsError):
    """An argument, setting or file that cannot be used as given."""


class NotFound(CkptfsError):
    """No such workspace, checkpoint, session or path."""


class NotMounted(CkptfsError):
    """The action needs a running mount."""


class Refused(CkptfsError):
    """The action could lose or harm something, so nothing was changed."""


class Damaged(CkptfsError):
    """Stored history does not match its checksum, or is missing."""
