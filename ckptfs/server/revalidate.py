"""Finds what the kernel has cached that was changed behind the mount, skipped places included."""

import contextlib
import os
import stat
from collections.abc import Iterator

from ckptfs.protocol.records import ROOT
from ckptfs.server import wire
from ckptfs.server.nodes import UNKNOWN_SIZE, Node, Nodes, proc_path

_STEP = 200


def stale_caches(nodes: Nodes, notices: list[bytes]) -> Iterator[None]:
    """Adds the invalidations to send, pausing often so that requests are served meanwhile."""
    for count, node in enumerate(list(nodes.all.values())):
        if count % _STEP == 0:
            yield
        if nodes.all.get(node.inode) is not node or not (node.parent or node.inode == ROOT):
            continue
        st = os.fstat(nodes.root) if node.inode == ROOT else _check_names(nodes, node, notices)
        if st is not None and st.st_ctime_ns != node.ctime_ns:
            node.ctime_ns, node.size = st.st_ctime_ns, UNKNOWN_SIZE
            notices.append(wire.invalidate_inode(node.inode))
            if stat.S_ISDIR(st.st_mode):
                with contextlib.suppress(OSError):
                    notices += _new_names(nodes, node)


def _check_names(nodes: Nodes, node: Node, notices: list[bytes]) -> os.stat_result | None:
    found = None
    for parent, name in nodes.names(node):
        if st := nodes.stat_at(node, parent, name):
            found = st
        else:
            notices.append(wire.invalidate_entry(parent, name))
    if found is None:
        nodes.close(node.inode)
    return found


def _new_names(nodes: Nodes, directory: Node) -> Iterator[bytes]:
    """The kernel may remember any name that it does not hold as missing."""
    for entry in os.scandir(os.fsencode(proc_path(nodes.directory(directory.inode)))):
        known = nodes.all.get(nodes.inode_of(entry.stat(follow_symlinks=False)))
        if known is None or (directory.inode, entry.name) not in nodes.names(known):
            yield wire.invalidate_entry(directory.inode, entry.name)
