"""A story that few seeds tell: the server is killed at each step of a write to a deleted file."""

import logging

from tests.trials.simulation.scenario import Scenario, simulate


class KilledWriter(Scenario):
    def __init__(self, seed, scratch):
        super().__init__(0, scratch)
        self.troubles.clear()
        self._dies_in = seed

    def play(self):
        self.serve(lambda: self.work.write_after_deleting(self._dies_in))


if __name__ == "__main__":
    logging.disable()
    for steps in range(1, 7):
        story, error = simulate(steps, KilledWriter)
        print("killed" if "the server is killed" in story else "lived", error)
