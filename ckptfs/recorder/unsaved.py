"""Which normal paths have changed since the latest checkpoint."""

from ckptfs.model import PathClass, join
from ckptfs.recorder.reconcile import Sweeper


def stored(sweeper: Sweeper, since: int) -> list[bytes]:
    """Normal paths that differ from the tree at a change."""
    head = sweeper.head
    now = head.store.tree()
    paths = {
        difference.path: (difference.new or difference.old)
        for difference in head.store.tree(now.point._replace(change=since)).differences(now)
        if difference.is_material
    }
    classify = head.classifier.classify
    return [
        path
        for path, entry in paths.items()
        if entry and not entry.is_dir and classify(path, False) is PathClass.NORMAL
    ]


def unsealed(sweeper: Sweeper) -> list[bytes]:
    paths = (
        join(directory.path, version.name)
        for inode, version in sweeper.unsealed.items()
        if inode not in sweeper.placeholders.places
        and (directory := sweeper.head.directory(version.parent))
    )
    return [p for p in paths if sweeper.head.classifier.classify(p, False) is PathClass.NORMAL]
