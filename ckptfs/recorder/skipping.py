"""Keeping what the journal skips in line with the rule files, at the position where they change."""

from ckptfs.ignore.classifier import IGNORE_FILE, rule_scope
from ckptfs.model import NotKept, join
from ckptfs.protocol.records import ROOT
from ckptfs.recorder.reconcile import Sweeper


def apply_rules(sweeper: Sweeper, *, settled: bool) -> None:
    """Until it has `settled`, a `.ckptignore` that is gone may only be on its way to the disk."""
    head = sweeper.head
    while due := sorted(path for path in head.changed_rules if settled or not _is_own(path)):
        for path in due:
            head.changed_rules.discard(path)
            scope = head.tree.get(rule_scope(path) or b"")
            inode = head.inodes.inode_of(scope.node) if scope else None
            if inode is None:
                continue
            if not path.endswith(b"/index"):
                reconsider(sweeper, inode, deep=_is_own(path))
            elif head.classifier.needs_index(path):
                for root, _ in head.inodes.not_kept(NotKept.SKIPPED):
                    reconsider(sweeper, root)


def _is_own(path: bytes) -> bool:
    return path.rpartition(b"/")[2] == IGNORE_FILE


def reconsider(sweeper: Sweeper, inode: int, *, deep: bool = False) -> None:
    """Begin or cease to skip one path, or with `deep` any below it too."""
    head = sweeper.head
    place = head.place_of(inode) if inode != ROOT else None
    parent = head.directory(place.parent) if place else None
    entry = head.tree.child(parent.node, place.name) if parent and place else None
    if place and parent and entry:
        skips = head.classifier.skips(join(parent.path, place.name), entry.is_dir)
        item = sweeper.item_at(*place)
        is_file = deep and not entry.is_dir
        if entry.not_kept == NotKept.SKIPPED and not skips and not (item and item.inode == inode):
            sweeper.admit_unread()
        # A folder that stays skipped may now be so for another reason, such as a rule.
        is_still_skipped = skips and item and item.inode == inode
        if item and (is_file or is_still_skipped or skips != (entry.not_kept == NotKept.SKIPPED)):
            sweeper.reconcile(parent, place.name, item)
    for _ in sweeper.scan([inode] if deep else []):
        pass


def rescan(sweeper: Sweeper, inode: int) -> None:
    """Take a place as it is, without the benefit of a mark that it once had."""
    head = sweeper.head
    known = head.inodes.get(inode)
    for path in head.tree.paths(known.node) if known else ():
        head.classifier.forget(path)
        sweeper.rule_files.distrusted = {inode}
        reconsider(sweeper, inode, deep=True)
        sweeper.rule_files.distrusted = set()
