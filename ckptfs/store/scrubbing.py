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
MAX_QUOTE_BYTES = 12 * _MAX_QUOTE_LENGTH
"""JSON spells one character in up to twelve bytes."""
_COMMAND_PREFIX = 24
_MOST_SOUGHT_ONE_BY_ONE = 40
_WORDS_ONLY = bytes(byte if bytes([byte]).isalnum() else ord(" ") for byte in range(256))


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


class QuoteFinder:
    """Tells whether bytes hold any of the quotes, as it is or as JSON spells it."""

    def __init__(self, quotes: list[str]) -> None:
        spellings = {each.encode() for quote in quotes for each in (quote, json.dumps(quote)[1:-1])}
        self._one_by_one: list[bytes] = []
        self._by_word: dict[bytes, list[bytes]] = {}
        for spelling in spellings:
            if any(other in spelling for other in spellings if other != spelling):
                continue
            # A pass for each of hundreds of lines would be slow, so those are looked up by a word.
            # The first and the last word could be part of a longer one where they are found.
            inner = re.split(rb" +", spelling.translate(_WORDS_ONLY))[1:-1]
            if inner and len(spellings) > _MOST_SOUGHT_ONE_BY_ONE:
                self._by_word.setdefault(max(inner, key=len), []).append(spelling)
            else:
                self._one_by_one.append(spelling)

    def is_in(self, data: bytes) -> bool:
        words = data.translate(_WORDS_ONLY).split() if self._by_word else []
        likely = [each for word in self._by_word.keys() & words for each in self._by_word[word]]
        return any(spelling in data for spelling in (*self._one_by_one, *likely))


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
            ("comments", "id", "text", self._value),
            ("comments", "id", "patch", self._value),
            ("runs", "id", "command", self._command),
        ):
            marks = ", ".join("?" for _ in key.split(","))
            update = f"UPDATE {table} SET {column} = ? WHERE ({key}) = ({marks})"
            for rows in batches(store, table, key, column):
                for *row, text in rows:
                    if (clean := scrub(text)) != text:
                        store.db.execute(update, (clean, *row))
                yield
