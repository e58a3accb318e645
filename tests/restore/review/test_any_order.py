"""Against a model in which every line knows who wrote it, on a real mount."""

import os
from itertools import count

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

SETTINGS = {"derandomize": True, "deadline": None, "database": None}
EXAMPLES = int(os.environ.get("CKPTFS_EXAMPLES", 15))


class Section:
    """Between two lines that nobody touches. An agent edits the middle, and the person anywhere."""

    def __init__(self, fresh, size):
        self.anchor, self.before, self.after = [fresh("anchor")], [], []
        self.settled = self.now = [fresh("old") for _ in range(size)]

    @property
    def is_open(self):
        return self.now != self.settled

    def text(self):
        return self.anchor + self.before + self.now + self.after


def test_any_mix_of_keep_and_undo_leaves_the_kept_hunks_and_the_persons_lines(mounted, workspace):
    numbers = count()

    def fresh(who):
        return f"{who} {next(numbers)}\n"

    @settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck), **SETTINGS)
    @given(st.randoms(use_true_random=True))
    def check(random):
        name = f"file{next(numbers)}"
        sections = [Section(fresh, random.randrange(4)) for _ in range(6)]

        def text():
            return "".join(line for section in sections for line in section.text())

        def write(actor=None):
            script = random.choice(["cat >F", "cat >F.tmp; mv F.tmp F"]).replace("F", name)
            mounted.sh(script, actor, input=text())

        def agent_edits():
            for section in random.sample(sections, random.randint(1, 4)):
                if not (section.is_open and (section.before or section.after)):
                    section.now = [fresh("agent") for _ in range(random.randrange(4))]
            write(random.choice(["claude", "codex"]))

        def person_edits():
            for section in random.sample(sections, 2):
                if section.is_open and section.now and random.random() < 0.3:
                    section.settled = section.now = [fresh("person")]
                elif section.now or not section.is_open:  # Beside a removal, sides look alike.
                    side = random.choice([section.before, section.after, section.anchor])
                    side[random.randint(0, len(side)) :] = [fresh("person")]
            write()

        def decide():
            hunks = [hunk for file in workspace.review([name]) for hunk in file.hunks]
            pending = [section for section in sections if section.is_open]
            assert len(hunks) == len(pending)
            for hunk, section in zip(hunks, pending, strict=True):
                body = hunk.patch.splitlines(keepends=True)[1:]
                assert [line[1:] for line in body if line[0] == "-"] == section.settled
                assert text().splitlines(True)[hunk.start - 1 :][: hunk.lines] == section.now
            pairs = list(zip(hunks, pending, strict=True))
            for hunk, section in random.sample(pairs, min(len(pairs), 2)):
                if random.random() < 0.5:
                    workspace.review_keep([hunk.id])
                    section.settled = section.now
                else:
                    workspace.review_undo([hunk.id])
                    section.now = section.settled
                assert (mounted.root / name).read_text() == text()

        write()
        agent_edits()
        for _ in range(6):
            random.choice([agent_edits, person_edits, person_edits, decide])()
        while any(section.is_open for section in sections):
            decide()
        assert workspace.review([name]) == []

    check()
