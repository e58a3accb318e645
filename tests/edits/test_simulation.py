"""Fixed seeds of the authorship simulation, which take about a minute in all."""

import pytest

from tests.trials.authorship.running import describe, simulate

SEEDS_PER_ITEM = 5


@pytest.mark.parametrize("first", range(0, 30, SEEDS_PER_ITEM))
def test_log_diff_blame_review_and_undo_agree_with_the_model(first):
    results = list(simulate(range(first, first + SEEDS_PER_ITEM)))
    failures = [describe(result) for result in results if result["kind"]]
    assert not failures, "\n".join(failures)
    assert not all(result["cut_short"] for result in results)
