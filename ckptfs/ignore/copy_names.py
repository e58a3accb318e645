"""The names under which editors, tools and people keep a copy of a file beside it."""

import re
from collections.abc import Iterator

from ckptfs.model import join


def _forms(*patterns: bytes) -> list[re.Pattern[bytes]]:
    return [re.compile(pattern, re.DOTALL | re.IGNORECASE) for pattern in patterns]


# In each form the groups, joined, are the name of the original.
_WORKING_FORMS = _forms(
    rb"(\..+)\.(?:sw[a-px]|swpx|un~|kate-swp)",  # vim, nano and kate
    rb"(.+)\.(?:sw[n-p]|crswap|vsctmp)",  # vim with a folder for them, Chromium and VS Code
    rb"(.+)\.tmp\.\d[\d.a-f]*",  # Claude Code and other programs that save by a rename
    rb"#(.+)#",  # emacs
    rb"\.#(.+)",
    rb"(.+)___jb_[a-z]+___",  # JetBrains
    rb"\.~lock\.(.+)#",  # LibreOffice
    rb"(.+?)\.?\w{6}\.bck",  # helix
    # In a folder for undo files or backups, vim and emacs spell out the whole path.
    # Neither `%name%.py` nor the URL-encoded `%C3%A9%C3%A9` is such a name.
    rb"%(?![0-9a-f]{2}%)[^%]+%.+%(.+)",
    rb"!.*!(.+)~",
)
_NAMELESS = re.compile(
    rb"\.sw[a-p]|sed(?![a-z]{6})[A-Za-z0-9]{6}|\.goutputstream-\w+|\.subl\w+\.tmp"
)
_MARK = (
    rb"(?:[-._ ]+\(?(?:bak|bkp?|backup|orig|original|old|saved?|copy|rej|tmp)(?:[-._ ]?\d+)*\)?"
    rb"|[-._ ]\d{4}-?\d\d-?\d\d(?:[-._T:]?\d\d){0,4}| ?\(\d+\)|_(?:BASE|LOCAL|REMOTE)_\d+)"
)
_BACKUP_FORMS = _forms(
    rb"(.+?)(?:\.~[^~]+)?~",
    rb"(.+?)" + _MARK,
    rb"(.+?)" + _MARK + rb"(\.[^.]+)",
    rb"(?:bak|backup|old|copy|copy of)[-_ ]?(\..+)",
    rb"(?:bak|backup|old|copy of)[-_ ](.+)",
)
# Most names are no copy's, and this tells so in one step.
_CLUE = re.compile(
    rb"(?i)[~#(%]|\.sw|swp|swap|___|b[ac]?k|backup|orig|old|save|copy|rej|tmp|\d{4}|_\d"
)
_MOST_MARKS = 3


def is_working_file(path: bytes) -> bool:
    """Whether this is a swap, autosave, undo or half-written file, which nobody makes to keep."""
    name = path.rpartition(b"/")[2]
    if _NAMELESS.fullmatch(name):
        return True
    return bool(_CLUE.search(name)) and any(form.fullmatch(name) for form in _WORKING_FORMS)


def originals_of(path: bytes) -> set[bytes]:
    """The paths that this one is a copy of, if its name or a folder's name is to be believed."""
    found = set()
    if _CLUE.search(path):
        names = path.split(b"/")
        for depth, name in enumerate(names):
            for original in _original_names(name, _MOST_MARKS):
                found.add(
                    join(b"/".join(names[:depth]), b"/".join([original, *names[depth + 1 :]]))
                )
    return found


def _original_names(name: bytes, most_marks: int) -> Iterator[bytes]:
    if not most_marks or not _CLUE.search(name):
        return
    for form in (*_WORKING_FORMS, *_BACKUP_FORMS):
        if match := form.fullmatch(name):
            original = b"".join(match.groups())
            spellings = {original}
            if form in _WORKING_FORMS:
                # A swap file is hidden by a dot, which the original may or may not have.
                spellings.add(original.removeprefix(b"."))
            for spelling in spellings - {b"", b".", b".."}:
                yield spelling
                yield from _original_names(spelling, most_marks - 1)
