"""What a turn still has running. A preview says so, because more of the turn may follow."""

import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from textwrap import shorten

from ckptfs import config
from ckptfs.attribution import command_lines
from ckptfs.attribution.actors import origin_of
from ckptfs.attribution.identity import Agents, base_name
from ckptfs.attribution.process_tree import ProcessTree, Program, read_environment, read_proc
from ckptfs.model import Run
from ckptfs.store import assignments, sessions
from ckptfs.store.assignments import Assignment
from ckptfs.store.row_ids import RowIds
from ckptfs.store.store import Store
from ckptfs.store.subjects import subject_of
from ckptfs.store.turns import Turn
from ckptfs.wording import name_some, plural

_MOST_NAMED = 3
_LONGEST_COMMAND = 80


def workers(store: Store) -> list[Assignment]:
    """List who is at work. One whose process is gone, or who has long been silent, has crashed."""
    since_ns = time.time_ns() - config.load(store.directory).session_pause * 1e9

    def is_alive(worker: Assignment) -> bool:
        session = sessions.get(store, worker.session)
        if worker.process and not is_running(worker.process):
            return False
        return max(worker.since_ns, session.last_ns if session else 0) >= since_ns

    return list(filter(is_alive, assignments.current(store.db)))


def is_running(process: str) -> bool:
    pid = int(process.partition(".")[0])
    stat = read_proc(pid, "stat")
    return bool(stat) and Program(pid, stat).key == process


def warnings(store: Store, turns: Iterable[Turn]) -> list[str]:
    """Name the subagents and background commands of each turn that has any."""
    asked = {turn.id: turn for turn in turns}
    if not asked:
        return []
    subagents = Counter(worker.turn for worker in workers(store) if worker.task)
    running = {turn: [plural(count, "subagent")] for turn, count in subagents.items()}
    for turn, command in _commands(store, list(asked.values())):
        running.setdefault(turn, []).append(
            f"`{shorten(command, _LONGEST_COMMAND, placeholder=' …')}`"
        )
    return [
        f"Work for {RowIds(store).of_turn(turn)} is still running, and may write more:"
        f" {name_some(running[turn], _MOST_NAMED)}."
        for turn in sorted(asked.keys() & running.keys())
    ]


def _is_undo(program: Program) -> bool:
    return "undo" in program.argv and "ckptfs" in map(base_name, program.argv[:2])


def _commands(store: Store, turns: list[Turn]) -> Iterator[tuple[int, str]]:
    """Find the live commands of these turns' actors, each with the turn of its next change."""
    since_ns, actors = min(turn.opening.time_ns for turn in turns), {turn.actor for turn in turns}
    settings = config.load(store.directory)
    agents, tree = Agents(settings.agent_programs, settings.agent_markers), ProcessTree()
    me = tree.of_thread(os.getpid())
    passed = {program.key for program in me.chain()} if me else set()
    stats = (
        (int(pid), read_proc(int(pid), "stat")) for pid in os.listdir("/proc") if pid.isdigit()
    )
    recent = (pid for pid, stat in stats if stat and Program(pid, stat).started_ns >= since_ns)
    programs = list(filter(None, map(tree.of_thread, recent)))
    for program in programs:
        # A sandbox's command is inside it, and may be this very undo, asked for through the mount.
        if command_lines.is_sandbox(program) or _is_undo(program):
            passed.update(around.key for around in program.chain())
    for program in programs:
        identity = agents.identify(program, read_environment(program.pid))
        top, root = command_lines.find_command(program, agents, 0)
        if identity.actor not in actors or root.key in passed:
            continue
        if not command_lines.is_lasting(top, root, agents, identity):
            passed.add(root.key)
            text = command_lines.describe([top])
            origin = origin_of(identity, root.started_ns)
            run = Run(0, identity.actor, text, identity.session, identity.process, origin)
            if worker := assignments.starter(store.db, run, {subject_of(text)}):
                yield worker.turn, text
