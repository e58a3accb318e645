"""A request's parameters. Names that are not UTF-8 survive, as in `os.fsdecode`."""

from typing import Any
from urllib.parse import parse_qsl

from ckptfs.errors import BadInput

_SELECTION = ("ref", "turn", "command", "by", "session", "since")


class Query:
    def __init__(self, raw: bytes) -> None:
        self._values = dict(parse_qsl(raw.decode("latin-1"), errors="surrogateescape"))
        if any("\0" in value for value in self._values.values()):
            raise BadInput("A parameter holds a NUL character.")

    def path(self, key: str = "path") -> str | None:
        return self._values.get(key)

    def optional(self, key: str) -> str | None:
        value = self._values.get(key)
        return value and value.encode(errors="replace").decode()

    def text(self, key: str) -> str:
        return _required(key, self.optional(key))

    def selection(self) -> dict[str, Any]:
        """Return the query's selection as keyword arguments."""
        return {key: self.optional(key) for key in _SELECTION if key in self._values}

    def file(self) -> str:
        return _required("path", self.path())

    def flag(self, key: str) -> bool:
        return self._values.get(key) in ("1", "true")

    def number(self, key: str, default: int, most: int) -> int:
        text = self._values.get(key, str(default))
        if not (text.isdecimal() and len(text) <= len(str(most)) and int(text) <= most):
            raise BadInput(f"{key} must be a whole number, at most {most}.")
        return int(text)


def _required(key: str, value: str | None) -> str:
    if value is None:
        raise BadInput(f"The request lacks {key}.")
    return value
