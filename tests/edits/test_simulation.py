"""Fixed seeds of the authorship simulation."""

import pytest

from tests.trials.authorship.background import FIRST_SEED
from tests.trials.authorship.in_memory.playing import fault_of
from tests.trials.authorship.running import describe, simulate

SEEDS_PER_ITEM = 5
ONCE_WRONG = [20849]


@pytest.mark.parametrize("first", [0, SEEDS_PER_ITEM, FIRST_SEED])
def test_log_diff_blame_review_and_undo_agree_with_the_model(first):
    results = list(simulate(range(first, first + SEEDS_PER_ITEM)))
    failures = [describe(result) for result in results if result["kind"]]
    assert not failures, "\n".join(failures)
    assert not all(result["cut_short"] for result in results)


def test_one_file_in_memory_agrees_with_the_model():
    faults = list(filter(None, map(fault_of, [*range(150), *ONCE_WRONG])))
    assert not faults, "\n\n".join(faults)
