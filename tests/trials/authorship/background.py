"""Days on which agents also leave subagents and commands running, which write in later turns.

Some of the work is done in worktrees.
"""

import shlex
from typing import NamedTuple

from tests.trials.authorship import scenes, worktrees
from tests.trials.authorship.day import Day
from tests.trials.authorship.model import AGENTS, PERSON

FIRST_SEED = 10_000
_PATIENCE = 300


class Task(NamedTuple):
    name: str
    agent: str
    prompt: str
    is_subagent: bool


class BackgroundDay(Day):
    def __init__(self, desk, seed, ignored=()):
        super().__init__(desk, seed, ignored)
        self._tasks = []

    def play_step(self, step, without):
        # A remount forgets when a command was started, and retention which prompt it was for.
        forgetful = ("remount", "retention") if self._tasks else ()
        scenes.play_step(self, step, (*without, *forgetful))
        if "worktree" not in without and self.dice.chance("worktree", 0.12):
            worktrees.play(self)
            self.perhaps_check()
        if self.dice.chance("delegate", 0.3):
            self._start(self.dice.pick("delegator", AGENTS))
        if self._tasks and self.dice.chance("late", 0.5):
            self._write(self.dice.pick("task", self._tasks))
            self.perhaps_check()

    def run(self, actor, command, edits=(), **options):
        self.prompt_of(actor)
        if actor == "claude":
            self.desk.event(actor, "PreToolUse", tool_input={"command": command})
        return super().run(actor, command, edits, **options)

    def stop_all(self):
        """Every task writes once more, when no turn is going on."""
        super().stop_all()
        for task in self._tasks[:]:
            self._write(task, ends=True)

    def _start(self, agent):
        is_subagent = self.dice.chance("subagent", 0.6)
        task = Task(f"task{self.step:02}", agent, self.prompt_of(agent), is_subagent)
        self._tasks.append(task)
        if is_subagent:
            self.desk.event(agent, "PreToolUse", tool_input={"prompt": "help"})
            self.desk.event(agent, "SubagentStart", agent_id=task.name)
            return
        file = f'"$T/{task.name}"'
        waiting = f'read -rt {_PATIENCE} <>{file}.go && cd "$T/work" && bash -e {file}.sh'
        detached = f"(cd /; {waiting} || true; cd /; echo 1<>{file}.done) &>/dev/null &"
        self.run(agent, f"mkfifo {file}.go {file}.done; {detached}")

    def _write(self, task, *, ends=False):
        if not (path := self.any_path()):
            return
        agent = task.agent
        command, edit = self.plan_edit(agent, path, prompt=task.prompt)
        if not task.is_subagent:
            file = f'"$T/{task.name}"'
            script = f"echo {shlex.quote(command)} >{file}.sh"
            self.desk.run(PERSON, f"{script}; exec 3<>{file}.done; echo >{file}.go; read -ru 3")
        elif agent == "claude":
            self.desk.event(
                agent, "PreToolUse", agent_id=task.name, tool_input={"command": command}
            )
            self.desk.run(agent, command)
        else:
            names = f"CODEX_SESSION_ID=codex-session CODEX_THREAD_ID={task.name}"
            self.desk.run(agent, f"{names} exec bash -ec {shlex.quote(command)}")
        self.model.observe(agent, task.prompt, self.desk.files(), [edit])
        if ends or not task.is_subagent or self.dice.chance("ends", 0.4):
            self._tasks.remove(task)
            if task.is_subagent:
                self.desk.event(agent, "SubagentStop", agent_id=task.name)
