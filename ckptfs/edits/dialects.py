"""Spellings that one language's formatter changes, and that would be an edit in any other file.

`3.10` and `3.1` are one number in JavaScript, but two versions in a list of requirements.
"""

import re

STRING = rb"""(?<!\w)[rRbBfFuU]{0,2}(?:"(?!"")(?:\\.|[^"\\\n])*"|'(?!'')(?:\\.|[^'\\\n])*')"""

_Rule = tuple[bytes, bytes]
"""A pattern, and what takes its place."""

_BARE_POINTS: list[_Rule] = [
    (rb"(?<![\w.)\]])\.(?=\d)", b"0."),
    (rb"(?<![\w.])(\d+)\.(?![\w.])", rb"\1.0"),
    (rb"(?<=\d[eE])\+(?=\d)", b""),
]
_TRAILING_ZEROS: list[_Rule] = [
    (rb"(?<![\w.])(\d+\.\d*?)0+(?![\d.])", rb"\1"),
    (rb"(?<![\w.])(\d+)\.(?![\d.])", rb"\1"),
]
_PYTHON: list[_Rule] = [*_BARE_POINTS, (rb"(\bclass\s+\w+)\s*\(\s*\)", rb"\1")]
_JAVASCRIPT: list[_Rule] = [
    *_BARE_POINTS,
    *_TRAILING_ZEROS,
    (rb"(\bnew\s+[\w$.]+)\s*\(\s*\)(?!\s*[.(\[])", rb"\1"),
    (rb"([=:(<]\s*)\|(?![|=])", rb"\1"),  # A wrapped union of types starts with a bar.
    (rb"\}\(\)\)", b"})()"),  # A function that is called at once is bracketed either way.
]
_PYTHON_FILE = re.compile(rb"\.py[iw]?$")
_LANGUAGES = [
    (_PYTHON_FILE, _PYTHON),
    (re.compile(rb"\.(?:[cm]?[jt]sx?|vue|svelte)$"), _JAVASCRIPT),
    (re.compile(rb"\.(?:s?css|less)$"), _BARE_POINTS + _TRAILING_ZEROS),
]
_STRING_PREFIX: _Rule = (rb"""(?<![\w\\%"'])[rRbBfFuU]{1,2}(?=["'])""", b"")
_MAY_BE_RESPELT = re.compile(rb"""[.+]\d|\.(?<=\d\.)|["'](?<=[rRbBfFuU].)""")
_STRINGS_IN_A_ROW = re.compile(rb"(\"{3}|'{3})|%s(?:\s*%s)*" % (STRING, STRING))


def _applied(rules: list[_Rule], text: bytes) -> bytes:
    for pattern, replacement in rules:
        text = re.sub(pattern, replacement, text)
    return text


def loosely_spelt(text: bytes) -> bytes:
    """Spell numbers and the starts of strings in a way that no language's formatter changes."""
    if _MAY_BE_RESPELT.search(text):
        return _applied([*_BARE_POINTS, *_TRAILING_ZEROS, _STRING_PREFIX], text)
    return text


def _as_one_string(strings: re.Match[bytes]) -> bytes:
    """Python joins strings that follow each other, and so does its formatter."""
    if triple_quote := strings[1]:
        return triple_quote
    parts = [re.split(rb"[\"']", each, maxsplit=1) for each in re.findall(STRING, strings[0])]
    prefix = bytes(sorted({letter for start, _ in parts for letter in start.lower()} - set(b"u")))
    text = b"".join(rest[:-1] for _, rest in parts)
    return b'%s"%s"' % (prefix, re.sub(rb"""(\\\\)|\\?["']""", lambda m: m[1] or b"'", text))


def normalised(path: bytes, text: bytes) -> bytes:
    """Choose one spelling wherever the file's language has several. Strings keep their text."""
    if _PYTHON_FILE.search(path):
        text = _STRINGS_IN_A_ROW.sub(_as_one_string, text)
    for name, rules in _LANGUAGES:
        if name.search(path):
            parts = re.split(b"(%s)" % STRING, text)
            parts[::2] = [_applied(rules, code) for code in parts[::2]]
            return b"".join(parts)
    return text
