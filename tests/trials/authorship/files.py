"""Reads the simulated project's files and patches as statements, without asking ckptfs.

A statement is known by its key. That is its id, followed in a copy of a file by the copy's name.
"""

import re

_ID = re.compile(r"\b[a-z]\d\d[a-z]\b")
_STATEMENT = re.compile(
    r"""([a-z]\d\d[a-z]) ?= ?(?:call|wide)\(\s*\1\.\w+,\s*(["'])\1[ \w]+\2,?\s*\)\n"""
)


class Tangled(Exception):
    """Statements are doubled, or mixed between files, so that the rules give no one answer."""


class Broken(Tangled):
    """A file holds something that is no whole statement."""


def is_copy(path):
    return path.startswith("copy")


def key_of(name, path):
    return f"{name}@{path}" if is_copy(path) else name


def id_of(key):
    return key.partition("@")[0]


def keys_in(text, path):
    return {key_of(name, path) for name in _ID.findall(text)}


def patch_keys(patch, path=""):
    """Returns the keys on a patch's added lines, and those on its removed lines."""
    added, removed = set(), set()
    for line in patch.splitlines():
        if line.startswith("diff --git "):
            path = line.rpartition(" b/")[2]
        elif path.startswith(".claude/"):
            continue  # A worktree's files are git's copies.
        elif line.startswith("+") and not line.startswith("+++"):
            added |= keys_in(line, path)
        elif line.startswith("-") and not line.startswith("---"):
            removed |= keys_in(line, path)
    return added, removed


def read_texts(root):
    return {path.name: path.read_text() for path in sorted(root.glob("*.py"))}


class Files:
    """The project's files at one moment."""

    def __init__(self, texts):
        self.texts = texts
        self.order = {}
        """The keys of each file that has any, from top to bottom."""
        self.path = {}
        self.spelling = {}
        for path, text in texts.items():
            if rest := _STATEMENT.sub("", text).strip():
                raise Broken(f"{path} has the stray text {rest!r}")
            for found in _STATEMENT.finditer(text):
                key = key_of(found[1], path)
                if key in self.path:
                    raise Tangled(f"{key} is in {self.path[key]}, and again in {path}")
                self.order.setdefault(path, []).append(key)
                self.path[key] = path
                self.spelling[key] = found[0]
        self.keys = set(self.path)

    def beside(self, keys):
        """Returns the statements directly above and below these."""
        found = set()
        for key in self.keys.intersection(keys):
            order = self.order[self.path[key]]
            at = order.index(key)
            found.update(order[max(at - 1, 0) : at + 2])
        return found.difference(keys)
