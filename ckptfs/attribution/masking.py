"""Hiding what looks like a secret in a command line or prompt, before it is stored."""

import re
from functools import cache

MASK = "***"

_SECRET_WORD = (
    r"(?:passw(?:or)?d|passphrase|pass|pwd|secrets?|token|credentials?|auth(?:orization)?|cookie"
    r"|(?:api|access|secret|private|license|encryption|signing|account|master|[-_])key"
    r"|[-_]pat|signature|sig)"
)
_NAME = rf"(?<![\w.-])[\w.-]{{0,80}}?{_SECRET_WORD}(?:_(?!file|path|dir)\w+)?"
_BARE = r"""(?:\\.|[^\s"'&;|])"""
_VALUE = rf"""(?P<secret>(?>(?=["'])(?:"(?:\\.|[^"])*"?|'[^']*'?|{_BARE})+|{_BARE}+))"""
_REST_OF_QUOTE = r"(?P<secret>(?>(?:\\.|(?!(?P=quote)).)+))"
_SAME_COMMAND = r"\b[^;|&\n]{0,200}?"
_NAMED = (
    rf"""(?P<quote>["']){_NAME}={_REST_OF_QUOTE}""",
    rf"{_NAME}={_VALUE}",
    rf"""{_NAME}\\?["']\s*:\s*(?P<secret>\\?"[^"]*"?|'[^']*'?|[^\s,}}]+)""",
    rf"(?<!\S)(?=-)(?!--no-){_NAME}[ \t]+(?![-<]){_VALUE}",
    rf"""(?!auth:){_NAME}:(?!\*\*\*)[ \t]*(?:(?:bearer|basic|token)[ \t]+)?(?P<secret>[^\s"']+)""",
    rf"\b(?:config|configure|secrets?) set \S{{0,80}}?{_NAME}[ \t]+{_VALUE}",
)
_TOKENS = (
    r"(?P<secret>-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?)(?:-----END [A-Z ]*-----|\Z))",
    r"(?:(?<![\w-])|(?<=\\[nrt]))(?P<secret>(?:sk|pk|rk)[-_](?=[\w-]{0,80}\d)[\w-]{16,}"
    r"|(?:gh[pousr]|github_pat)_\w{20,}|glpat-[\w-]{16,}|xox[a-z]-[\w-]{10,}"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}|AGE-SECRET-KEY-\w{50,}"
    r"|(?:npm|hf|whsec)_[A-Za-z0-9]{30,}|pypi-[\w-]{30,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)",
)
_SHAPES = (
    r"\b[Bb]earer[ \t]+(?P<secret>[\w.~+/=-]{8,})",
    r"""(?<!\S)(?:-u|--user)[ =]?["']?[^\s:"']+:(?!\d+\b|\$)(?P<secret>[^\s"']+)""",
    rf"\b(?:mysql|mariadb)\w*{_SAME_COMMAND} -p{_VALUE}",
    rf"\b(?:sshpass|login){_SAME_COMMAND} -p ?{_VALUE}",
    r"://[^\s/:@]*:(?P<secret>[^\s/]+)@",
    rf"\bsecrets? set{_SAME_COMMAND} (?:-b ?|--body[ =]){_VALUE}",
    *_TOKENS,
)
# A command that takes a secret on its standard input.
_TAKES_SECRET = (
    r"(?:\b(?:secrets?|env|credentials?|kv|versions|pass|gopass|secret-tool|keyring|auth)[ :]"
    r"(?:set|put|add|create|import|insert|store|approve|login)\b"
    r"|\bcreate secret\b|\b(?:ch|ht|smb)?passwd\b(?<!/etc/passwd)|\bsudo (?:-\w+ )*-[a-z]*S"
    r"|--with-(?:token|api-key)|--[\w-]*(?:pass\w*|token|secret|key)-(?:stdin|fd)\b"
    r"|\bencrypt_string\b|\bput-secret-value\b|\bcryptsetup\b)"
)
_WORDS = r"""(?>(?:\\.|"(?>(?:\\.|[^"\\])*)"|'[^']*+'|[ \t]++(?![|<>;&])|[^\s"'|<>;&\\])+)"""
_FEEDS = (
    rf"\b(?:echo|printf)(?: -[neE]+\b)*[ \t]+(?P<secret>{_WORDS})",
    rf"<<<[ \t]*{_VALUE}",
    r"""<<-?[ \t]*["']?(?P<end>\w+)[^\n]*\n(?P<secret>(?s:.*?))(?=\n\s*(?P=end)\b|\Z)""",
)
_END_OF_PIPE = r";|&&|\|\||(?<![|\\])\n"
_REACH = 1000
# Most command lines hold none of these, and each new process waits while its line is masked.
_CLUE = re.compile(r"pass|pwd|secret|token|cred|auth|cookie|key|[-_]pat|sig")
_LONG_WORD = re.compile(r"(?<![\w+./-])[A-Za-z0-9+_-]{32,}+={0,2}(?![\w./])")
_CASE_CHANGE = re.compile(r"[a-z](?=[A-Z\d])|[A-Z](?=\d)|\d(?=[A-Za-z])")


def mask(text: str) -> str:
    text = mask_input(text)
    for pattern in _compiled(_SHAPES, re.NOFLAG):
        text = pattern.sub(_hide, text)
    if _CLUE.search(text.lower()):
        for pattern in _compiled(_NAMED, re.IGNORECASE):
            text = pattern.sub(_hide, text)
    return _LONG_WORD.sub(lambda word: MASK if _looks_random(word[0]) else word[0], text)


def mask_input(text: str) -> str:
    """Hide what is piped or redirected into a command that sets a secret."""
    if ("|" in text or "<<" in text) and re.search(_TAKES_SECRET, text):
        for pattern in _compiled(_FEEDS, re.NOFLAG):
            text = pattern.sub(lambda fed: _hide(fed) if _is_taken(fed) else fed[0], text)
    return text


def _is_taken(fed: re.Match[str]) -> bool:
    """Whether the command that gets this input, or one further down its pipe, takes a secret."""
    text, end = fed.string, fed.end()
    is_redirection = fed[0].startswith("<<")
    start = fed.start() if is_redirection else end
    after = re.split(_END_OF_PIPE, text[start : start + _REACH])[0]
    if is_redirection:
        after = re.split(_END_OF_PIPE, text[max(start - _REACH, 0) : start])[-1] + after
    return (is_redirection or "|" in after) and bool(re.search(_TAKES_SECRET, after))


def token_patterns() -> list[re.Pattern[str]]:
    """Return the patterns that are safe to use on code and prose. Each has a group `secret`."""
    return _compiled(_TOKENS, re.NOFLAG)


def is_secret_name(name: str) -> bool:
    return bool(re.fullmatch(_NAME, name, re.IGNORECASE))


@cache
def _compiled(patterns: tuple[str, ...], flags: re.RegexFlag) -> list[re.Pattern[str]]:
    return [re.compile(pattern, flags) for pattern in patterns]


def _hide(match: re.Match[str]) -> str:
    start, end = match.span("secret")
    return match.string[match.start() : start] + MASK + match.string[end : match.end()]


def _looks_random(word: str) -> bool:
    """Commit hashes and UUIDs are of one case, and long names change case seldom."""
    mixed = word != word.lower() and word != word.upper()
    return mixed and len(_CASE_CHANGE.findall(word)) * 4 >= len(word)
