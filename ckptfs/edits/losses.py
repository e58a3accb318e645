"""What a command can destroy, and the one way in which each loss is put into words."""

import json
import os
from enum import StrEnum

from msgspec import Struct

from ckptfs.wording import plural

MOST_LISTED = 20
_LONGEST_NAME = 120


class Kind(StrEnum):
    DELETED = "deleted"
    EMPTIED = "emptied"
    REPLACED = "replaced"
    OVERWRITTEN = "overwritten"
    """Lines of a git-ignored file are gone."""
    DISCARDED = "discarded"
    """Lines that somebody else had written, and that git does not hold, are gone."""
    GIT = "git"
    HOOK = "hook"


_VERBS = {
    Kind.DELETED: "deleted",
    Kind.EMPTIED: "emptied",
    Kind.REPLACED: "wholly replaced",
    Kind.OVERWRITTEN: "overwrote",
    Kind.HOOK: "changed git's hook",
}


class Owner(Struct, frozen=True, array_like=True):
    actor: str
    session: str


class DestructiveEffect(Struct):
    """A loss as the log's rows give it."""

    path: str
    kind: str
    whose: str | None
    """The actor whose work it was. None if git holds it, or nobody was seen to write it."""
    sentence: str


class Loss(Struct, array_like=True):
    kind: Kind
    path: bytes
    """For a loss in git's state, this is the repository's folder."""
    run: int
    change: int
    """The last change that made the loss."""
    since: int = 0
    """The last change at which the file was whole."""
    is_ignored: bool = False
    is_kept: bool = True
    """Whether the history has what was lost."""
    is_committed: bool = False
    owners: list[Owner] = []
    """Those whose uncommitted work it was, with the one who lost most first."""
    lines: int = 0
    deed: str = ""
    """What happened to git's state, with `{}` in the place of `name`."""
    name: bytes = b""

    @property
    def sentence(self) -> str:
        if self.deed:
            checkout = os.path.dirname(self.path)
            place = f" in {quoted(checkout)}" if checkout else ""
            return self.deed.format(quoted(self.name)) + place
        actors = list(dict.fromkeys(owner.actor for owner in self.owners))
        by = f" by {' and '.join(actors[:2])}" if actors else ""
        if self.kind is Kind.DISCARDED:
            return f"discarded {plural(self.lines, 'uncommitted line')}{by} in {quoted(self.path)}"
        remarks = []
        if self.is_committed:
            remarks.append("committed")
        elif self.is_ignored:
            remarks.append(f"git-ignored, written{by}" if by else "git-ignored")
        elif by or self.lines:
            remarks.append(f"uncommitted work{by}")
        if not self.is_kept:
            remarks.append("the history has no copy")
        remark = f" ({'; '.join(remarks)})" if remarks else ""
        return f"{_VERBS[self.kind]} {quoted(self.path)}{remark}"

    def shown(self) -> DestructiveEffect:
        whose = self.owners[0].actor if self.owners else None
        return DestructiveEffect(os.fsdecode(self.path), self.kind.value, whose, self.sentence)


class Losses(Struct):
    listed: list[Loss] = []
    """The gravest come first."""
    unlisted: int = 0


def gravest_first(loss: Loss) -> tuple[bool, bool, bool, bytes]:
    """What git cannot bring back comes before what it can."""
    return not loss.deed, loss.is_committed, not (loss.is_ignored or loss.owners), loss.path


def joined(several: list[Losses]) -> Losses:
    """Of several losses to one file, the first is the one that took what was there before."""
    first: dict[tuple[bytes, str, bytes], Loss] = {}
    for loss in (loss for losses in several for loss in losses.listed):
        first.setdefault((loss.path, loss.deed, loss.name), loss)
    found = sorted(first.values(), key=gravest_first)
    unlisted = sum(losses.unlisted for losses in several) + len(found[MOST_LISTED:])
    return Losses(found[:MOST_LISTED], unlisted)


def quoted(name: bytes) -> str:
    """Quote a name on one short line, so that no model or terminal takes it for more."""
    text = name.decode(errors="replace")
    if len(text) > _LONGEST_NAME:
        text = f"{text[: _LONGEST_NAME // 2]}…{text[-_LONGEST_NAME // 2 :]}"
    escaped = json.dumps(text, ensure_ascii=False)
    return "".join(c if c.isprintable() and c not in "<>" else f"\\u{ord(c):04x}" for c in escaped)
