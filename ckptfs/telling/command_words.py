"""Which losses a command line spells out, so that whoever typed it need not be told of them.

The words never decide what is destructive. They only spare an agent news that it has already.
"""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import translate
from itertools import groupby, pairwise

from ckptfs.edits.losses import Kind, Loss

_REMOVERS = {"rm", "unlink", "rmdir", "shred", "trash", "trash-put", "rimraf", "mv", "-delete"}
_WRITERS = {"tee", "truncate", "dd", "sponge", "patch"}
_COPIERS = {"cp", "ln", "rsync", "scp"}
_EDITORS = {"sed", "perl"}
_BEFORE_OUTPUT = {">", ">|", "&>", ">>", "-o", "-O", "--output", "--out", "--outfile"}
_SEPARATORS = set("();|&\n")
_INLINE_PROGRAM = re.compile(
    r"\b(?:python[\d.]*|node|ruby|perl|php|deno|(?:ba|z)?sh) +(?:-\w*[cer] |- *<<|<<)|apply_patch"
)
_GIT = r"\bgit\b[^;&|\n]*\b"
_DEEDS = [
    ("the tag", _GIT + "tag"),
    ("from the branch", _GIT + "(?:reset|branch|update-ref)"),
    ("the branch", _GIT + "(?:branch|update-ref)"),
    ("stash", _GIT + "stash +(?:drop|clear)"),
    ("pruned", _GIT + "(?:gc|prune|repack|maintenance)"),
    ("reflog", _GIT + "(?:reflog|gc)"),
    (
        "hook",
        r"(?i)\.git/hooks|hookspath|\b(?:husky|lefthook)\b|\b(?:pre-commit|lfs) +(?:un)?install",
    ),
]
"""Each pair is a part of a sentence about git, and the words that announce such a thing."""
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


class CommandWords:
    def __init__(self, line: str, root: str) -> None:
        self._line = line
        operands = [_from_root(each, root) for word in _targets(line) for each in _expanded(word)]
        self._names = set(operands)
        patterns = (
            translate(name).removesuffix(r"\Z") if name != "." else ".*" for name in operands
        )
        self._covering = re.compile(f"(?:^|/)(?:{'|'.join(patterns) or '(?!)'})(?:/|$)")
        self._is_inline = bool(_INLINE_PROGRAM.search(line))

    def names(self, loss: Loss) -> bool:
        """Whether the line says in so many words that this very thing is to go."""
        deed = loss.deed or ("hook" if loss.kind is Kind.HOOK else "")
        if announcing := next((words for part, words in _DEEDS if part in deed), None):
            return bool(re.search(announcing, self._line))
        parts = os.fsdecode(loss.path).split("/")
        if self._is_inline and parts[-1] in self._line:
            return True
        # The line may have changed folder first, so any end of the path will do.
        return any("/".join(parts[at:]) in self._names for at in range(len(parts)))

    def covers(self, loss: Loss) -> bool:
        """Whether the line names a folder or a pattern that holds the lost file."""
        return bool(self._covering.search(os.fsdecode(loss.path)))


def _words(line: str) -> list[str]:
    reader = shlex.shlex(line.replace("\\\n", ""), posix=True, punctuation_chars="();<>|&\n")
    reader.whitespace, reader.whitespace_split, reader.commenters = " \t\r", True, ""
    words = []
    with suppress(ValueError):  # A here-document, or the cut of a long line, leaves a quote open.
        for word in reader:
            words.append(word)
    return words


def _targets(line: str) -> Iterator[str]:
    """Yield the words that a line's programs are known to delete or to write over."""
    words = _words(line)
    yield from (word for before, word in pairwise(words) if before in _BEFORE_OUTPUT)
    for _, group in groupby(words, lambda word: set(word) <= _SEPARATORS):
        command = list(group)
        starts = (at for at in range(len(command)) if _changes_files(command, at))
        if (start := next(starts, None)) is None:
            continue
        program = os.path.basename(command[start])
        given = command[1:] if "find" in command else command[start + 1 :]
        operands = [word.removeprefix("of=") for word in given if not word.startswith("-")]
        if "xargs" in command or not operands or any("$" in word for word in operands):
            yield from words  # The names come from another part of the line.
        elif program in _COPIERS:
            yield operands[-1]
            yield from (os.path.join(operands[-1], os.path.basename(each)) for each in operands)
        else:
            yield from operands


def _changes_files(command: list[str], at: int) -> bool:
    program = os.path.basename(command[at])
    if program in _EDITORS:
        return any(re.match(r"-\w*i|--in-place", word) for word in command[at:])
    return program in _REMOVERS | _WRITERS | _COPIERS


def _expanded(word: str) -> list[str]:
    """Expand the first pair of braces, as in `src/{a,b}.py`."""
    found = _BRACES.search(word)
    choices = found[1].split(",") if found else [""]
    return [_BRACES.sub(choice.replace("\\", ""), word, count=1) for choice in choices]


def _from_root(word: str, root: str) -> str:
    path = os.path.normpath(os.path.expanduser(word)).removeprefix(root + "/")
    return re.sub(r"^(?:\.\./|\$\{?\w+\}?/)+", "", path)
