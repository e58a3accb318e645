"""Two agents' turns and a person's edits, interleaved at random, beside a model of the files.

CKPTFS_TEST_EXAMPLES sets the number of histories.
"""

import os
import random
import shlex
from dataclasses import dataclass

import pytest

from ckptfs import Workspace
from tests.support import snapshot
from tests.turns import Agent, edited_lines

EXAMPLES = int(os.environ.get("CKPTFS_TEST_EXAMPLES", 3))
LINES = 12
SAVES = [
    "printf %s {text} >{path}",
    "printf %s {text} >{path}.new; mv {path}.new {path}",
    "rm {path}; printf %s {text} >{path}",
    "mv {path} {path}~; printf %s {text} >{path}; rm {path}~",
]


@dataclass
class Edit:
    """Sets one thing: a file's name (None deletes it), one of its lines, or a gap between two."""

    turn: str | None
    file: int
    line: float | None
    value: str | None


def replay(edits):
    names = {0: "f0", 1: "f1", 2: "f2"}
    lines = {file: {n: f"{file}.{n}\n" for n in range(LINES)} for file in names}
    for edit in edits:
        if edit.line is None:
            names[edit.file] = edit.value
        else:
            lines.setdefault(edit.file, {})[edit.line] = edit.value
    return {
        name: "".join(text for _, text in sorted(lines[file].items()))
        for file, name in names.items()
        if name
    }, names


def write(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text)


def read(folder):
    return {name: data.decode() for name, (_, data) in snapshot(folder).items()}


def act(chance, edits, turn):
    """Add an edit that overwrites nobody's, and give the command that makes it."""
    _, names = replay(edits)
    word = f"w{len(edits)}"
    file = chance.choice([0, 0, 1, 2])
    kind = chance.choice(["line"] * 5 + ["create", "rename", "delete"])
    is_named = any(edit.file == file and edit.line is None for edit in edits)
    is_edited = any(edit.file == file for edit in edits)
    taken = {int(edit.line) for edit in edits if edit.file == file and edit.line is not None}
    free = sorted(set(range(0, LINES, 2)) - taken)
    if kind == "delete" and file == 2 and not is_edited:
        edits.append(Edit(turn, file, None, None))
        return f"rm {names[file]}"
    if kind == "rename" and not is_named:
        edits.append(Edit(turn, file, None, word))
        return f"mv {names[file]} {word}"
    if kind == "create" or not (names[file] and free):
        edits += [Edit(turn, 100 + len(edits), *rest) for rest in ((None, word), (0, f"{word}\n"))]
        return f"echo {word} >{word}"
    line = chance.choice(free)
    where, value = chance.choice([(line, f"{word}\n"), (line + 0.5, f"{word}\n"), (line, "")])
    edits.append(Edit(turn, file, where, value))
    text = shlex.quote(replay(edits)[0][names[file]])
    return chance.choice(SAVES).format(path=names[file], text=text)


@pytest.mark.parametrize("seed", range(EXAMPLES))
def test_undoing_a_turn_is_replaying_the_rest_and_its_diff_is_the_reverse(folder, tmp_path, seed):
    chance, edits = random.Random(seed), []
    write(folder.root, replay([])[0])
    folder.mount()
    agents = [Agent(folder, "claude"), Agent(folder, chance.choice(["claude", "codex"]), "other")]
    working = dict.fromkeys(agents)
    for number in range(20):
        agent = chance.choice([*agents, None])
        if agent and (working[agent] is None or chance.random() < 0.1):
            working[agent] = f"prompt {number}"
            agent.prompt(working[agent])
        (agent or folder).sh(act(chance, edits, working.get(agent)))
        if agent and chance.random() < 0.2:
            agent.stop()
            working[agent] = None
    everything = replay(edits)[0]
    assert read(folder.root) == everything

    with Workspace(folder.root) as workspace:
        turns = workspace.turns()
        assert sorted(turn.prompt for turn in turns) == sorted({e.turn for e in edits} - {None})
        for turn in turns:
            own = workspace.changes(turn=turn.id)
            assert own.notes == []
            patch = b"".join(own.patch()).decode()
            undone = workspace.undo(turn=turn.id, patch=True)
            assert read(folder.root) == replay([e for e in edits if e.turn != turn.prompt])[0]
            assert signed_lines(patch, "+-") == signed_lines(undone.patch, "-+")

            # Where the turn's last change left the files, its diff leads exactly to and fro.
            last = max(at for at, edit in enumerate(edits) if edit.turn == turn.prompt)
            then = tmp_path / str(turn.id)
            then.mkdir()
            write(then, replay(edits[: last + 1])[0])
            folder.sh(f"cd {then}; git apply -R", input=patch)
            assert read(then) == replay([e for e in edits[:last] if e.turn != turn.prompt])[0]

            workspace.undo(undone.after)
            assert read(folder.root) == everything


def signed_lines(patch, signs):
    """No two lines are alike, so each tells its file."""
    lines = [line for found in edited_lines(patch).values() for line in found]
    return [sorted(line[1:] for line in lines if line[0] == sign) for sign in signs]
