"""Stories that few seeds tell: the server is killed at each step of one request of each kind.

Beyond the model's checks, a request that was answered must leave the same journal as with no kill.
"""

import itertools
import logging
from functools import partial

from tests.trials.simulation.scenario import Scenario, simulate
from tests.trials.simulation.work import REQUESTS


class KilledServer(Scenario):
    def __init__(self, request, dies_in, scratch):
        super().__init__(0, scratch)
        self.troubles.clear()
        self._request, self._dies_in = request, dies_in

    def play(self):
        self.serve(lambda: self.work.one_request(self._request, self._dies_in))


def outcomes(request):
    kind = partial(KilledServer, request)
    unharmed, _ = simulate(None, kind)
    for steps in itertools.count(1):
        story, error = simulate(steps, kind)
        if "the server is killed" not in story:
            return
        if "  is answered" in story:
            is_same = _journal(story) == _journal(unharmed)
            yield f"answered: {error or ('same' if is_same else story)}"
        else:
            yield f"unanswered: {error or 'right'}"


def _journal(story):
    return [line for line in story if line.startswith("change ")]


if __name__ == "__main__":
    logging.disable()
    for request in REQUESTS:
        print(request, *sorted(set(outcomes(request))), sep="; ")
