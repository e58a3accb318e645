"""One seed's day: its choices, its turns, and when its checks are made."""

import hashlib
import math
import string
from collections import Counter

from tests.trials.authorship import questions
from tests.trials.authorship.files import id_of, key_of
from tests.trials.authorship.model import AGENTS, PERSON, Edit, Model

_LETTERS = {"user": "u", "claude": "c", "codex": "x"}
_WAYS_TO_SAVE = ("sed", "overwrite", "recreate", "atomic", "vim", "jetbrains")
_FEWEST_STATEMENTS = 6


class Dice:
    """The choices of one step. Each is a hash of the options, and not a draw from a sequence,
    so that a step mostly does the same when shrinking has left out the steps before it.
    """

    def __init__(self, seed, step):
        self._name = f"{seed} {step}"
        self._uses = Counter()

    def _fraction(self, label, option=""):
        digest = hashlib.sha1(f"{self._name} {label} {self._uses[label]} {option}".encode())
        return (int.from_bytes(digest.digest()[:6]) + 1) / (2**48 + 1)

    def chance(self, label, probability):
        self._uses[label] += 1
        return self._fraction(label) < probability

    def pick(self, label, options):
        """Picks one option. The values of a dictionary are the options' weights."""
        self._uses[label] += 1
        weights = options if isinstance(options, dict) else dict.fromkeys(options, 1)
        return min(weights, key=lambda one: -math.log(self._fraction(label, one)) / weights[one])


class Day:
    def __init__(self, desk, seed, ignored=()):
        self.desk = desk
        self.seed = seed
        self._ignored = tuple(ignored)
        self.model = Model(desk.files())
        self.prompts = {}
        """The prompt of each agent that is in a turn."""
        self.turns = {}
        """The id that ckptfs gave to each prompt's turn."""
        self._blamed = {}
        self.begin(0)
        # A question can store its answer, and so hide a fault in catching up on many commands.
        self._curiosity = self.dice.pick("curiosity", (0.1, 0.3, 1))
        self._stays_open = self.dice.chance("stays open", 0.5)

    def begin(self, step):
        self.step = step
        self.dice = Dice(self.seed, step)
        self._letters = iter(string.ascii_lowercase)

    @property
    def workspace(self):
        """Half of the days ask as an editor does, and the others afresh, as commands do."""
        if not self._stays_open:
            self.desk.workspace.close()
        return self.desk.workspace

    def ask(self, check, *arguments):
        """Makes a check that changes nothing, so that the day can go on past an ignored fault."""
        try:
            return check(self.workspace, self.model, *arguments)
        except questions.Fault as fault:
            if not fault.kind.startswith(self._ignored):
                raise
            return []

    def anybody(self):
        return self.dice.pick("actor", {PERSON: 4, "claude": 4, "codex": 2})

    def any_path(self, allowed=lambda path: True):
        paths = [path for path in self.model.now.order if allowed(path)]
        return self.dice.pick("path", paths) if paths else None

    def way_to_save(self):
        return self.dice.pick("save", _WAYS_TO_SAVE)

    def new_ids(self, actor, count):
        return [f"{_LETTERS[actor]}{self.step:02}{next(self._letters)}" for _ in range(count)]

    def prompt_of(self, actor):
        """Returns an agent's prompt, after starting a turn if it is in none."""
        if actor in AGENTS and actor not in self.prompts:
            prompt = self.prompts[actor] = f"task-{self.step:02}{next(self._letters)}"
            self.turns[prompt] = self.desk.prompt(actor, prompt)
        return self.prompts.get(actor)

    def stop(self, agent):
        if prompt := self.prompts.pop(agent, None):
            self.ask(questions.check_turn, agent, self.desk.stop(agent, prompt))

    def stop_all(self):
        for agent in AGENTS:
            self.stop(agent)

    def plan_edit(self, actor, path, *, chained=False, prompt=None):
        """Returns a command that edits a file, and its `Edit`. It often overlaps earlier work.

        A chained edit always writes something, which shows whether it found its place.
        """
        order = self.model.now.order[path]
        lines = self.model.lines
        weights = {key: 1 if lines[key].on_every_branch else 3 for key in order}
        target = self.dice.pick("target", weights)
        kinds = {"replace": 5, "insert": 3}
        if not chained:
            kinds["append"] = 1
            if len(order) > _FEWEST_STATEMENTS:
                kinds |= {"delete": 2, "replace two": 1}
        kind = self.dice.pick("edit", kinds)
        count = 0 if kind == "delete" else self.dice.pick("count", {1: 3, 2: 1})
        ids = self.new_ids(actor, count)
        at = order.index(target)
        removed = {"insert": [], "append": [], "replace two": order[at : at + 2]}.get(
            kind, [target]
        )
        if kind == "append":
            command = f"statements {' '.join(ids)} >>{path}"
        else:
            tool = "replace" if removed else "insert"
            places = ",".join(map(id_of, removed or [target]))
            command = " ".join([tool, self.way_to_save(), path, places, *ids])
        written = [key_of(name, path) for name in ids]
        prompt = prompt or self.prompt_of(actor)
        return command, Edit(actor, prompt, self.model.file_at(path), written, removed)

    def run(self, actor, command, edits=(), *, hidden=False, **effects):
        prompt = self.prompt_of(actor)
        self.desk.run(actor, command, hidden=hidden)
        return self.model.observe(actor, prompt, self.desk.files(), edits, **effects)

    def run_move(self, actor, command, *, moves=True):
        """Runs a command that moves text: alone, in a script, or chained with an edit."""
        edits = []
        if self.dice.chance("chained", 0.25) and (path := self.any_path()):
            editing, edit = self.plan_edit(actor, path, chained=True)
            command, edits = f"{command}; {editing}", [edit]
        hidden = self.dice.chance("hidden", 0.25)
        return self.run(actor, command, edits, hidden=hidden, moves=moves)

    def perhaps_check(self):
        if self.dice.chance("check", self._curiosity):
            self.check()

    def check(self, *, afresh=False):
        """Checks blame of the files that have changed, and review. Returns review's hunks."""
        for path in self.model.now.order:
            file = self.model.file_at(path)
            changes = sum(file in command.files for command in self.model.commands)
            if afresh or self._blamed.get(file, 0) != changes:
                self.ask(questions.check_blame, path)
                self._blamed[file] = changes
        hunks = self.ask(questions.check_review)
        if self.turns and not self.model.in_transit and (afresh or self.dice.chance("turn", 0.3)):
            prompt = self.dice.pick("reviewed turn", list(self.turns))
            self.ask(questions.check_review_of_turn, prompt, self.turns[prompt])
        return hunks
