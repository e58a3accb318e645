"""Subagents, sandboxes and worktrees: one prompt is one row, and undo removes exactly its edits."""

import json
import os
import shlex

from tests.support import BIN, snapshot
from tests.trials.real_agents import guards, telling


def files(root):
    """List all but git's folder and the agents' own."""
    found = snapshot(root)
    return {path: found[path] for path in found if not path.startswith((".git/", ".claude"))}


def rows_since(trial, checkpoint):
    """Give each row's prompt and the paths that it changed, oldest first."""
    rows = trial.ckptfs("log", "--steps", "--since", checkpoint)
    return [
        (row["prompt"], sorted(file["path"] for file in trial.ckptfs("diff", row["id"])))
        for row in rows[::-1]
        if row["actor"]
    ]


def one_turn(trial, command, prompt, paths):
    """Run one prompt, check its row, and undo it. Return the row."""
    trial.run("sh", "-c", "echo old >old.txt")
    before, start = files(trial.root), trial.ckptfs("save")["id"]
    trial.run(*command)
    trial.check("one prompt is one row", rows_since(trial, start), [(prompt[:199], paths)])
    row = trial.ckptfs("log", "--steps", "--since", start)[0]
    trial.ckptfs("undo", "--turn", "latest")
    trial.check("undoing it removes exactly its edits", files(trial.root), before)
    return row


def wait_for(path):
    return f"until [ -e {path} ]; do sleep 0.2; done"


def background_subagent(trial):
    """A subagent and a command go on in the background, after the agent has stopped."""
    prompt = (
        "SHELL<touch main.txt> DETACH<sleep 5; touch task.txt>"
        f" DELEGATE<<SHELL<sleep 3; rm old.txt> WRITE<{trial.root}/sub.txt|x> >>"
    )
    paths = ["main.txt", "old.txt", "sub.txt", "task.txt"]
    one_turn(trial, trial.agent.ask(prompt, again=False), prompt, paths)


def subagent_in_a_later_turn(trial):
    """A subagent writes during the next turn, into which the person also types."""
    start = trial.ckptfs("save")["id"]
    first = (
        f"DELEGATE<<SHELL<{wait_for('two.txt')}> SHELL<touch a.txt> WRITE<{trial.root}/b.txt|x> >>"
    )
    second = f"SHELL<touch two.txt; {wait_for('b.txt')}; sleep 2> SHELL<touch last.txt>"

    def say(text):
        message = {"type": "user", "message": {"role": "user", "content": text}}
        return f"echo {shlex.quote(json.dumps(message))}"

    preview = trial.root.parent / "preview"
    typing = [
        say(first),
        f"until ckptfs undo --turn latest -n 2>&1 | tee {preview} | grep -q running; "
        "do sleep 1; done",
        'until ckptfs log --turns --json -n 1 | grep -q \'"ended": *"\'; do sleep 1; done',
        say(second),
        wait_for("two.txt"),
        say("spare the migrations"),
        wait_for("last.txt"),
    ]
    streams = "--input-format stream-json --output-format stream-json --verbose"
    trial.run(
        "sh", "-c", f"({'; '.join(typing)}) | claude {' '.join(trial.agent.options)} {streams}"
    )
    trial.check("a preview says that it is running", "1 subagent" in preview.read_text(), True)
    wanted = [(first, ["a.txt", "b.txt"]), (second, ["last.txt", "two.txt"])]
    trial.check("each prompt has its own edits", rows_since(trial, start), wanted)
    messages = trial.ckptfs("show", "latest", "--conversation")["messages"]
    typed = [message["content"] for message in messages if message["role"] == "user"]
    trial.check("what was typed is kept", typed, [first, second, "spare the migrations"])


def codex_subagent(trial):
    """A subagent works beside the agent."""
    prompt = (
        f"DELEGATE<<SHELL<rm old.txt> WRITE<{trial.root}/sub.txt|x> >>"
        f" SHELL<{wait_for('sub.txt')}; touch main.txt>"
    )
    one_turn(
        trial, trial.agent.ask(prompt, again=False), prompt, ["main.txt", "old.txt", "sub.txt"]
    )


def sandbox(trial):
    """The agent's commands run in its sandbox."""
    commands = ["rm old.txt", f"{BIN}/ckptfs log | tee 'the log.txt'"]
    prompt = f"WRITE<{trial.root}/tool.txt|x> " + " ".join(f"SHELL<{each}>" for each in commands)
    paths = ["old.txt", "the log.txt", "tool.txt"]
    row = one_turn(trial, trial.agent.ask_in_sandbox(prompt), prompt, paths)
    own_tool, *steps = (step["command"] for step in row["steps"])
    trial.check("its steps are the commands", (own_tool.split()[0], steps), (trial.name, commands))
    trial.ckptfs("redo")
    trial.check("the log is read inside", "under way" in trial.files()["the log.txt"], True)


def worktree(trial):
    """The agent makes a worktree of its own, and works there."""
    git = "git -c user.name=Trial -c user.email=trial@example.invalid"
    trial.run("sh", "-c", f"echo old >old.txt; git add old.txt; {git} commit -qm first")
    prompt, inner = "SHELL<rm old.txt; touch new.txt>", ".claude/worktrees/fix"
    before, start = files(trial.root), trial.ckptfs("save")["id"]
    trial.run(*trial.agent.ask(prompt, again=False), "--worktree", "fix")
    *making, turn = rows_since(trial, start)
    trial.check("one prompt is one row", turn, (prompt, [f"{inner}/new.txt", f"{inner}/old.txt"]))
    trial.check("making the worktree is no turn", {prompt for prompt, _ in making}, {None})
    trial.ckptfs("-C", inner, "undo", "--turn", "latest")
    left = files(trial.root), sorted(os.listdir(trial.root / inner))
    trial.check("undoing it removes exactly its edits", left, (before, [".git", "old.txt"]))


TELLING = [telling.told_and_repaired, telling.person_is_told]
SCENES = {
    "claude": [
        background_subagent,
        subagent_in_a_later_turn,
        sandbox,
        *TELLING,
        telling.subagent_is_told,
        worktree,
        guards.guard_in_own_sandbox,
        guards.guard_in_the_manuals_sandbox,
    ],
    "codex": [
        codex_subagent,
        sandbox,
        *TELLING,
        telling.subagent_is_told,
        guards.guard_in_own_sandbox,
    ],
    "gemini": TELLING,
    "opencode": TELLING,
}
