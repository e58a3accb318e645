"""Finding a purged file's text where it was quoted: in commands, summaries and conversations."""

import json
import os
import re
from collections.abc import Iterable
from typing import Any

from ckptfs.store.steps import Steps, batches
from ckptfs.store.store import Store

MARK = "[purged]"
_READ_PER_VERSION = 64 * 1024
_MAX_QUOTES = 500
_MAX_QUOTE_LENGTH = 500
_COMMAND_PREFIX = 24


def _is_distinctive(text: str) -> bool:
    """Not a word such as `production`, which could stand anywhere by chance."""
    long_enough = len(text) >= (8 if re.search(r"[\d=]", text) else 16)
    return long_enough and len(text) <= _MAX_QUOTE_LENGTH


def quotes_from(beginnings: Iterable[bytes]) -> list[str]:
    """The lines of text files, and the values in lines like `KEY=value`; longest first."""
    found: set[str] = set()
    for data in beginnings:
        text = "" if b"\0" in data else data[:_READ_PER_VERSION].decode("utf-8-sig", "replace")
        for line in text.splitlines():
            value = re.split(r"[=:]", line, maxsplit=1)[-1].strip(" \t\"',;")
            found.update(filter(_is_distinctive, (line.strip(), value)))
            if len(found) >= _MAX_QUOTES:
                return sorted(found, key=len, reverse=True)
    return sorted(found, key=len, reverse=True)


def is_quoted_in(data: bytes, quotes: list[str]) -> Steps[bool]:
    for quote in quotes:
        for spelling in {quote, json.dumps(quote)[1:-1]}:
            if spelling.encode() in data:
                return True
        yield
    return False


class Scrubber:
    """Takes out quotes, and the arguments of commands that wrote the file and name it."""

    def __init__(self, quotes: list[str], commands: Iterable[str], paths: Iterable[bytes]) -> None:
        names = {os.path.basename(path).decode(errors="replace") for path in paths}
        self._commands = {c for c in commands if any(name in c for name in names)}
        # A summary may hold such a command cut short, in the middle of a secret.
        starts = {" ".join(command.split())[:_COMMAND_PREFIX] for command in self._commands}
        patterns = [re.escape(start).replace(r"\ ", r"\s+") + ".*" for start in starts]
        patterns += map(re.escape, quotes)
        self._pattern = re.compile("|".join(patterns) or "(?!)", re.DOTALL)
        self._quotes = re.compile("|".join(map(re.escape, quotes)) or "(?!)")

    def _command(self, command: str) -> str:
        if command in self._commands:
            program = command.split()[0]
            command = MARK if "=" in program else f"{program} {MARK}"
        return self._quotes.sub(MARK, command)

    def _value(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._pattern.sub(MARK, value)
        if isinstance(value, list):
            return [self._value(item) for item in value]
        if isinstance(value, dict):
            return {key: self._value(item) for key, item in value.items()}
        return value

    def _json(self, text: str) -> str:
        value = json.loads(text)
        return text if (clean := self._value(value)) == value else json.dumps(clean)

    def apply(self, store: Store) -> Steps[None]:
        for table, key, column, scrub in (
            ("checkpoints", "line, id", "summary", self._value),
            ("checkpoints", "line, id", "message", self._value),
            ("checkpoints", "line, id", "details", self._json),
            ("sessions", "id", "details", self._json),
            ("runs", "id", "command", self._command),
        ):
            marks = ", ".join("?" for _ in key.split(","))
            update = f"UPDATE {table} SET {column} = ? WHERE ({key}) = ({marks})"
            for rows in batches(store, table, key, column):
                for *row, text in rows:
                    if (clean := scrub(text)) != text:
                        store.db.execute(update, (clean, *row))
                yield
