"""Seeds of the simulation, in a process of their own, since it takes the clock over."""

import subprocess
import sys

import pytest

from tests.trials.simulation.safeguards import SAFEGUARDS
from tests.trials.simulation.work import REQUESTS

SEEDS_EACH = 100
NOTICED_AT = {
    "real-instants": 61,
    "versions-in-moved-folders": 31,
    "writes-hidden-in-a-tick": 91,
    "clock-put-back": 44,
}
"""Where to start looking for a seed that fails without a safeguard, so as to find one at once."""
RARE = {
    "a folder is marked again in a gap": 5565,
    "a folder that a rule skips loses its mark, and then its name": 6403,
    "a folder leaves a skipped place, and is deleted behind the mount": 6691,
    "a folder moves away just as the rules keep a file in it": 8189,
    "an open version is lost in a gap, and its file looks as before": 9511,
    "a folder that the rules now keep is moved behind the mount": 9587,
    "after a gap, a folder seems to be moved into itself": 2527,
    "after a power cut, a folder seems to hold itself": 6950,
    "a plain folder takes a marked one's name behind the mount": 28375,
    "the comparison at a remount is cut short, and begins again": 18423,
    "a new file that is still open is deleted behind the mount": 18737,
    "a new file that is still open is renamed behind the mount": 19531,
    "a folder that the rules now keep is deleted behind the mount": 22857,
    "a hard link's other name is given to another file in a later gap": 30572,
}


def simulate(request, first, seeds, *more):
    command = ["-m", "tests.trials.simulation", "--first", str(first), "--seeds", str(seeds)]
    root = request.config.rootpath
    return subprocess.run(
        [sys.executable, *command, *more], cwd=root, capture_output=True, text=True
    )


@pytest.mark.timeout(300)
@pytest.mark.parametrize("part", range(4))
def test_the_history_tells_the_truth(request, part):
    done = simulate(request, part * SEEDS_EACH, SEEDS_EACH)
    assert done.stdout == f"0 of {SEEDS_EACH} seeds failed\n", done.stderr


@pytest.mark.parametrize("seed", RARE.values(), ids=list(RARE))
def test_a_rare_story_loses_nothing_in_silence(request, seed):
    assert simulate(request, seed, 1).stdout.endswith("0 of 1 seeds failed\n")


@pytest.mark.parametrize("seed", [14, 91, 219])
def test_a_seed_replays_exactly(request, seed):
    first, second = (simulate(request, seed, 1).stdout for _ in range(2))
    assert first == second and "change (9," in first


@pytest.mark.timeout(300)
@pytest.mark.parametrize("safeguard", SAFEGUARDS)
def test_it_notices_a_missing_safeguard(request, safeguard):
    first = NOTICED_AT.get(safeguard, 0)
    assert "Wrong(" in simulate(request, first, 1000, "--without", safeguard).stdout


def test_a_server_killed_at_any_step_of_a_request_loses_nothing(request):
    command = [sys.executable, "-m", "tests.trials.simulation.killed_server"]
    outcomes = subprocess.check_output(command, cwd=request.config.rootpath, text=True)
    assert outcomes.splitlines() == [
        f"{each}; answered: same; unanswered: right" for each in REQUESTS
    ]
