from ckptfs.agents import hook
from ckptfs.operations import OPERATIONS
from ckptfs.protocol.client import name_of


def test_the_recorder_has_what_hooks_ask_for_by_name():
    assert {hook.RECORD, hook.CLOSE, hook.NOTE} <= set(map(name_of, OPERATIONS))
