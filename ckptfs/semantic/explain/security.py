"""Signs that a change is about security. These are rules, as there are too few examples to fit."""

import re
from collections.abc import Sequence

from ckptfs.semantic.explain.edits import Edit
from ckptfs.semantic.explain.wording import MAX_TEXT

_TERMS = re.compile(
    r"""\b(cve-\d[\d-]+|ghsa-[\w-]+|exploit(able)?|xss|ssrf|redos|xxe|cross.site.(scripting|request)
    |(sql|command|shell|code|html|script|header|crlf|log|template).injection|injection.attacks?
    |(path|directory).traversal|zip.?slip|prototype.pollution|open.redirects?|timing.attacks?
    |denial.of.service|remote.code.execution|privilege.escalation|(buffer|heap).overflow
    |auth\w*.bypass|csrf.(attacks?|protection)|insecure.(deseriali[sz]ation|random\w*)
    |security.(fix|issue|hole|bug|flaw|risk|patch|problem|alert|vulnerability|hardening)s?
    |(fix|improve|tighten|harden).security(?![-_.\w]|.(scheme|header|group))
    |(fix|patch|upgrade|update|bump|remove|resolve|address|close)\w*\ (\S+\ ){0,3}vulnerab\w+
    |hard.?coded.(secret|password|credential|api.key)s?
    |(secret|password|credential)s?.leak\w*|leak\w*.(secret|password|credential)s?)\b""",
    re.VERBOSE,
)
# What it means, the words of which one must leave the code, and what must come in their place.
_SWAPS = [
    ("a command no longer runs through a shell", ("shell=True", "os.system("), r"subprocess\."),
    (
        "unsafe loading is replaced",
        ("yaml.load(", "pickle.loads(", " eval("),
        r"safe_load|literal_eval|(?i:json)\.(loads|parse)",
    ),
    ("text is no longer inserted as HTML", ("innerHTML",), r"textContent|[sS]anitize|[eE]scape"),
    ("a weak hash is replaced", ("md5", "sha1"), r"bcrypt|scrypt|argon2|pbkdf2"),
    (
        "secrets are compared in constant time",
        ("==", "!=", ".equals("),
        r"compare_digest|timingSafeEqual|ConstantTimeCompare",
    ),
    (
        "random values are now unguessable",
        ("Math.random", "random."),
        r"secrets\.|crypto\.(random|getRandom)",
    ),
    (
        "a query takes parameters in place of pasted text",
        ('f"SELECT', "f'SELECT", "`SELECT", "= '\" +", "='\" +", "'%s'"),
        r"""\bWHERE\b.*(\?|\$1|=\s?%s|=\s?:\w)""",
    ),
]


def named_in(message: str) -> str | None:
    found = _TERMS.search(message[:MAX_TEXT].lower())
    return found[0] if found else None


def hardening(edits: Sequence[Edit]) -> str | None:
    """An unsafe construct that gives way to its safe counterpart within one hunk."""
    for edit in edits:
        for hunk in edit.hunks if edit.role == "code" else ():
            if not (hunk.removed and hunk.added):
                continue
            old, new = "\n".join(hunk.removed), "\n".join(hunk.added)
            for meaning, unsafe, safe in _SWAPS:
                if any(word in old and word not in new for word in unsafe) and re.search(safe, new):
                    return f"{meaning} in {edit.path}"
    return None
