"""Hiding what looks like a secret in a command line or prompt, before it is stored."""

import re

MASK = "***"

_SECRET_WORD = (
    r"(?:passw(?:or)?d|passphrase|pass|pwd|secret|token|credentials?|auth|authorization|cookie"
    r"|(?:api|access|secret|private|license|encryption|signing|account|master)[-_]?key|[-_]key"
    r"|[-_]pat|signature|sig)s?"
)
_NAME = rf"(?<![\w.-])(?=[\w.-]{{1,80}}+(?![\w.-]))[\w.-]*?{_SECRET_WORD}(?:_(?!file|path|dir)\w+)?"
_VALUE = r"""(?P<secret>"[^"]*"?|'[^']*'?|[^\s"'&;|]+)"""
_CONTEXTS = [
    rf"{_NAME}={_VALUE}",
    rf"""{_NAME}\\?["']\s*:\s*{_VALUE}""",
    rf"(?<!\S)(?=-)(?!--no-){_NAME}[ \t]+(?!-){_VALUE}",
    rf"""{_NAME}:[ \t]+(?:(?:bearer|basic|token)[ \t]+)?(?P<secret>[^\s"']+)""",
    r"\bbearer[ \t]+(?P<secret>[\w.~+/=-]{8,})",
    r"://[^\s/:@]*:(?P<secret>[^\s/]+)@",
    r"""(?<!\S)(?:-u|--user)[ =]?["']?[^\s:"']+:(?!\d+\b|\$)(?P<secret>[^\s"']+)""",
    rf"\b(?:mysql\w*|mariadb\w*)\b[^;|&\n]{{0,200}}? (?-i:-p){_VALUE}",
    rf"\b(?:sshpass|login)\b[^;|&\n]{{0,200}}? -p ?{_VALUE}",
    rf"\b(?:config|configure|secrets?) set {_NAME}[ \t]+{_VALUE}",
]
_SHAPES = (
    r"(?P<secret>-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*-----|\Z)"
    r"|(?<![\w-])(?:(?:sk|pk|rk)[-_](?=[\w-]{0,80}\d)[\w-]{16,}|gh[pousr]_\w{20,}|github_pat_\w{20,}"
    r"|glpat-[\w-]{16,}|xox[a-z]-[\w-]{10,}|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}"
    r"|(?:npm|hf)_[A-Za-z0-9]{30,}|pypi-[\w-]{30,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*))"
)
_PATTERNS = [re.compile(_SHAPES), *(re.compile(p, re.IGNORECASE) for p in _CONTEXTS)]
_LONG_WORD = re.compile(r"(?<![\w+./-])[A-Za-z0-9+_-]{32,}+={0,2}(?![\w./])")
_CASE_CHANGE = re.compile(r"[a-z](?=[A-Z\d])|[A-Z](?=\d)|\d(?=[A-Za-z])")


def mask(text: str) -> str:
    for pattern in _PATTERNS:
        text = pattern.sub(_hide, text)
    return _LONG_WORD.sub(lambda word: MASK if _looks_random(word[0]) else word[0], text)


def _hide(match: re.Match[str]) -> str:
    start, end = match.span("secret")
    return match.string[match.start() : start] + MASK + match.string[end : match.end()]


def _looks_random(word: str) -> bool:
    """Commit hashes and UUIDs are of one case, and long names change case seldom."""
    mixed = word != word.lower() and word != word.upper()
    return mixed and len(_CASE_CHANGE.findall(word)) * 4 >= len(word)
