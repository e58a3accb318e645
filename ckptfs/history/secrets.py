"""Masking text that is about to leave: the values of private env files, and well-known tokens."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from xxhash import xxh3_128_digest

from ckptfs.attribution.masking import MASK, is_secret_name, token_patterns
from ckptfs.errors import Damaged
from ckptfs.ignore.privacy import Privacy
from ckptfs.model import Point
from ckptfs.store import versions
from ckptfs.store.store import Store

_ENV_FILE = re.compile(rb"(?i)(?:^|/)(?:(?:[^/]*\.)?(?:flask)?env(?:rc)?(?:[-._~][^/]*)?)$")
_CODE = (b".py", b".pyc", b".js", b".mjs", b".cjs", b".ts", b".map", b".rb", b".go", b".html")
_LARGEST_FILE = 1024**2
_SETTING = re.compile(
    r"""^[ \t#]*(?:export[ \t]+)?([A-Za-z_][\w.-]*)[ \t]*(?:=|: )[ \t]*"""
    r"""(?:"((?:\\.|[^"\\])*)"|'([^']*)'|(.*))""",
    re.MULTILINE,
)
_URL_PASSWORD = re.compile(r"://[^\s/:@]*:([^\s/]+)@")
_SHORTEST_PASSWORD = 4
_SHORTEST_VALUE = 8
# A key, a role and a type are the transcript's own, even where a password is `user`.
_JSON_STRING = re.compile(
    rb'"(?:role|type)": ?"\w+"|(?P<text>"(?>(?:[^"\\]++|\\.)*)")(?P<is_key>\s*:)?', re.DOTALL
)
_STARTS_A_WORD = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"


class Secrets:
    def __init__(self, store: Store, root: str) -> None:
        self._store = store
        self._root = root
        self._clean_lines: set[bytes] = set()
        self.masked: set[str] = set()
        """Each distinct secret that has been masked."""

    def mask(self, text: str) -> str:
        for clue, pattern in self._values if text else ():
            if clue in text:
                text = pattern.sub(self._hide, text)
        for pattern in token_patterns():
            text = pattern.sub(self._hide, text)
        return self._mask_cut(text) if text.endswith("…") else text

    def mask_json_lines(self, data: bytes) -> bytes:
        """Only strings change, so that it stays the JSON that it was."""
        lines = data.split(b"\n")
        for at, line in enumerate(lines):
            # A growing transcript brings the same lines again and again.
            if (digest := xxh3_128_digest(line)) not in self._clean_lines:
                lines[at] = _JSON_STRING.sub(self._mask_string, line)
                if lines[at] == line:
                    self._clean_lines.add(digest)
        return b"\n".join(lines)

    def _mask_string(self, match: re.Match[bytes]) -> bytes:
        if not match["text"] or (match["is_key"] and match["text"][1:-1].isalpha()):
            return match[0]
        source = match["text"].decode(errors="surrogateescape")
        try:
            text = json.loads(source, strict=False)
        except ValueError:
            return self.mask(source).encode(errors="surrogateescape") + (match["is_key"] or b"")
        masked = self.mask(text)
        return (
            match[0] if masked == text else json.dumps(masked).encode() + (match["is_key"] or b"")
        )

    def _hide(self, match: re.Match[str]) -> str:
        if match["secret"] != MASK:
            self.masked.add(match["secret"])
        start, end = match.span("secret")
        return match.string[match.start() : start] + MASK + match.string[end : match.end()]

    def _mask_cut(self, text: str) -> str:
        """A summary or a command may have been cut in the middle of a value."""
        for value, _ in self._values:
            start = text.rfind(value[:_SHORTEST_VALUE])
            if len(value) > _SHORTEST_VALUE and start >= 0 and value.startswith(text[start:-1]):
                self.masked.add(value)
                return f"{text[:start]}{MASK}…"
        return text

    @cached_property
    def _values(self) -> list[tuple[str, re.Pattern[str]]]:
        """The longest first, as one may hold another."""
        found = {
            form
            for text in self._env_files()
            for key, value in _settings(text.decode(errors="replace"))
            for form in _forms(key, value)
        }
        ordered = sorted(found, key=lambda form: (-len(form[0]), form))
        return [(value, re.compile(pattern)) for value, pattern in ordered]

    def _env_files(self) -> set[bytes]:
        """Every version: a conversation may quote one that is long gone."""
        store, found = self._store, set()
        with store.snapshot():
            today = Privacy(store, self._root)
            for path, point, node in versions.named_like(store, "%env%"):
                if _is_env_file(path) and self._is_private(today, path, point):
                    for content in versions.contents_of(store, node, _LARGEST_FILE):
                        with suppress(Damaged):
                            found.add(store.content.read(content))
            for path, entry in store.tree().not_kept():
                if _is_env_file(path) and not entry.is_dir:
                    found.add(_read_live(os.path.join(self._root, os.fsdecode(path))))
        return found

    def _is_private(self, today: Privacy, path: bytes, point: Point) -> bool:
        return bool(today.reason_of(path) or today.at(self._store.tree(point)).reason_of(path))


def _is_env_file(path: bytes) -> bool:
    return bool(_ENV_FILE.search(path)) and not path.endswith(_CODE)


def _read_live(path: str) -> bytes:
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return file.read(_LARGEST_FILE)
    return b""


def _settings(text: str) -> Iterator[tuple[str, str]]:
    for key, double, single, bare in _SETTING.findall(text.lstrip("\ufeff").replace("\r", "")):
        value = double or single or re.sub(r"(?:^|\s)#.*", "", bare)
        yield from ((key, line.strip()) for line in re.split(r"\n|\\n", value) if line.strip())
        yield from (("PASSWORD", password) for password in _URL_PASSWORD.findall(value))


def _forms(key: str, value: str) -> Iterator[tuple[str, str]]:
    """How a value may be written, each with the pattern that finds it.

    One such as `true` or `localhost` is masked only after its key, or no sentence would survive.
    """
    if len(value) >= _SHORTEST_VALUE and not (value.isalpha() and value.islower()):
        before = after = ""
    elif is_secret_name(key) and len(value) >= _SHORTEST_PASSWORD:
        before, after = _STARTS_A_WORD, r"(?![A-Za-z0-9])"
    else:
        before, after = rf"""{_STARTS_A_WORD}{re.escape(key)}[\\"']* ?[=:][ \\"']*""", r"(?!\w)"
    # A tool's arguments and results are often JSON within the transcript's JSON.
    for written in {value, *(json.dumps(value, ensure_ascii=way)[1:-1] for way in (True, False))}:
        yield written, f"{before}(?P<secret>{re.escape(written)}){after}"
