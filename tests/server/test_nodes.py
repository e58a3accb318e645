import os
from unittest import mock

from ckptfs.protocol.records import ROOT
from ckptfs.server.nodes import Nodes


def test_a_late_forget_of_a_dead_servers_lookups_does_not_lose_a_file_in_use(tmp_path):
    (tmp_path / "a").write_text("one")
    nodes = Nodes(root := os.open(tmp_path, os.O_PATH), mock.Mock())
    nodes.rediscover()
    inode = nodes.enter(ROOT, b"a", os.stat(tmp_path / "a")).inode
    nodes.forget(inode, 3)
    node = nodes.get(inode)
    assert os.fstat(nodes.descriptor(node)).st_size == 3
    nodes.lost_name(node, (ROOT, b"a"))
    nodes.forget(inode, 1)
    assert inode not in nodes.all
    os.close(root)
