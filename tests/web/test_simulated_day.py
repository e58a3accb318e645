"""One short day of the trial of the views."""

from tests.trials.views.worker import results


def test_diffs_and_controls_of_the_page_and_the_editor_are_as_shown():
    [result] = results([0], steps=4, controls=1)
    assert not result["faults"], "\n".join(result["faults"])
    assert result["done"]["diffs"] and result["done"]["take back"]
