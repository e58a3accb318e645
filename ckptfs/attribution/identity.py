"""Whom a process works for. Hooks use this too, so it imports next to nothing."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ckptfs.attribution.process_tree import ProcessTree, Program, read_environment

ACTOR_VARIABLE = "CKPTFS_ACTOR"
SESSION_VARIABLE = "CKPTFS_SESSION"
MAX_NAME_LENGTH = 100


class Agent(NamedTuple):
    programs: Sequence[str] = ()
    """Names of its program or script; with a slash, a part of that file's path."""
    markers: Sequence[str] = ()
    """`NAME` or `NAME=value` in the environment of its children."""
    session_variable: str = ""
    worker_variable: str = ""
    """This holds a subagent's own id, and the session's for any other command."""


# Markers are tried in this order. Amp sets Claude Code's too, and nested agents inherit them.
AGENTS = {
    "amp": Agent(["amp", "/@sourcegraph/amp/"], ["AGENT=amp"], "AMP_CURRENT_THREAD_ID"),
    "codex": Agent(
        ["codex", "/@openai/codex"],
        ["CODEX_THREAD_ID", "CODEX_CI"],
        "CODEX_SESSION_ID",
        "CODEX_THREAD_ID",
    ),
    "gemini": Agent(["gemini", "/@google/gemini-cli/"], ["GEMINI_CLI"], "GEMINI_SESSION_ID"),
    "cursor": Agent(["cursor-agent", "/cursor-agent/"], ["CURSOR_AGENT"], "CURSOR_CONVERSATION_ID"),
    "opencode": Agent(
        ["opencode", ".opencode"], ["OPENCODE", "OPENCODE_PID"], "OPENCODE_SESSION_ID"
    ),
    "copilot": Agent(["copilot", "/@github/copilot/"], ["COPILOT_CLI"], "COPILOT_AGENT_SESSION_ID"),
    "cline": Agent(["cline"], ["CLINE_ACTIVE"], "CLINE_TASK_ID"),
    "goose": Agent(["goose", "goosed"], ["GOOSE_TERMINAL", "AGENT=goose"]),
    "aider": Agent(["aider"], ["OR_APP_NAME=Aider"]),
    "claude": Agent(
        ["claude", "/@anthropic-ai/claude-code/", "/claude/versions/"],
        ["CLAUDE_CODE_CHILD_SESSION", "CLAUDECODE"],
        "CLAUDE_CODE_SESSION_ID",
    ),
}
_ALSO_SET_FOR_PEOPLE = "CLAUDECODE"
"""Claude Code's IDE extensions put this into the terminals that people type in."""
_OFF = ("", "0", "false")
_INTERPRETER = re.compile(
    r"(?:node|nodejs|bun|deno|python|pypy|ruby|perl|php|(?:ba|da|z)?sh)[\d.]*"
)
_SHELLS = ("sh", "bash", "dash", "ash", "zsh", "ksh", "mksh", "fish", "csh", "tcsh", "nu")


class Identity(NamedTuple):
    actor: str
    session: str
    """The session is empty if the environment names none."""
    process: str
    """The agent's own process, if it is among the ancestors.

    For an editor with an agent built in: that agent's name, a space, and when the editor started.
    """
    thread: str = ""
    """This is the agent's own id of the session, also where `ckptfs run` has given it another."""
    worker: str = ""


def base_name(path: str) -> str:
    return path.rpartition("/")[2]


def is_interpreter(word: str) -> bool:
    return bool(_INTERPRETER.fullmatch(base_name(word)))


def is_shell(argv: Sequence[str]) -> bool:
    return base_name(argv[0]).lstrip("-") in _SHELLS


def shell_operand(argv: Sequence[str]) -> tuple[str, str]:
    """What a shell was told to run: ("text", for -c), ("file", a script) or ("input", "")."""
    kind = "file"
    words = iter(argv[1:])
    for word in words:
        if not word.startswith(("-", "+")):
            return kind, word
        letters = "" if word.startswith("--") else word
        if "s" in letters and "c" not in letters:
            break
        if "c" in letters or word == "--command":
            kind = "text"
        if letters.endswith(("o", "O")) or word in ("--rcfile", "--init-file"):
            next(words, "")
    return "input", ""


def is_prompt(program: Program) -> bool:
    """Whether this is a shell that takes one command after another from its input."""
    return (
        not program.forked and is_shell(program.argv) and shell_operand(program.argv)[0] == "input"
    )


def is_agents_tool(program: Program) -> bool:
    """Codex starts its own program again, to edit a file or to set up a sandbox."""
    first, *rest = program.argv[:2]
    is_alias = base_name(first) in ("codex-linux-sandbox", "apply_patch")
    return is_alias or any(word.startswith("--codex-run-as-") for word in rest)


def built_in_agent(program: Program) -> str:
    """The agent whose edits this editor makes itself, here or as a remote's server."""
    path = program.argv[0].partition(" --")[0]
    return "cursor" if base_name(path) == "cursor" or "/.cursor-server/" in path else ""


def clean_name(text: str) -> str:
    """An actor or session from an environment, where there is nobody to refuse it to."""
    return "".join(filter(str.isprintable, text[: 4 * MAX_NAME_LENGTH])).strip()[:MAX_NAME_LENGTH]


def _variable(environment: bytes, name: str) -> str:
    key = b"\0%s=" % name.encode()
    if not name or (start := environment.find(key)) < 0:
        return ""
    start += len(key)
    return clean_name(environment[start : environment.find(b"\0", start)].decode(errors="replace"))


class Agents:
    """The known agents, with a workspace's additions. An empty list switches ours off."""

    def __init__(
        self,
        programs: Mapping[str, Sequence[str]] | None = None,
        markers: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        def merged(added: Mapping[str, Sequence[str]], field: str) -> list[tuple[str, str]]:
            ours = {n: getattr(a, field) for n, a in AGENTS.items() if added.get(n, True)}
            return [(v, name) for table in (added, ours) for name in table for v in table[name]]

        every_program = merged(programs or {}, "programs")
        self._by_name = dict(reversed(every_program))
        self._by_path = [(part, name) for part, name in every_program if "/" in part]
        self._markers = [(*m.partition("=")[::2], n) for m, n in merged(markers or {}, "markers")]

    def of_command(self, argv: Sequence[str]) -> str:
        """The agent that this command line starts, or nothing."""
        paths = [argv[0]]
        if is_shell(argv):
            kind, operand = shell_operand(argv)
            if kind == "file":
                paths.append(operand)
        elif is_interpreter(argv[0]):
            paths += [word for word in argv[1:8] if not word.startswith("-")][:1]
        for path in paths:
            if agent := self._by_name.get(base_name(path)):
                return agent
            for part, agent in self._by_path:
                if part in path:
                    return agent
        return ""

    def of_program(self, program: Program) -> str:
        if program.agent is None:
            found = self._by_name.get(program.name) or self.of_command(program.argv)
            program.agent = "" if program.forked or is_agents_tool(program) else found
        return program.agent

    def of_environment(self, environment: bytes, *, typed: bool = False) -> str:
        for variable, wanted, agent in self._markers:
            value = _variable(environment, variable)
            found = value == wanted if wanted else value not in _OFF
            if found and not (typed and variable == _ALSO_SET_FOR_PEOPLE):
                return agent
        for variable in ("AI_AGENT", "AGENT"):
            # As in `name`, `name@1.2`, `claude-code_2-1-201_agent` or just `1`.
            name = re.split(r"@|_\d", _variable(environment, variable).lower())[0]
            if name in ("1", "true"):
                return "agent"
            if name not in _OFF and re.fullmatch(r"[\w.-]+", name):
                return next((part for part in name.split("-") if part in AGENTS), name)
        return ""

    def identify(self, writer: Program, environment: bytes, agent: str = "") -> Identity:
        process, typed = "", False
        for program in writer.chain():
            if (found := self.of_program(program)) and found == (agent or found):
                agent, process = found, program.key
                break
            typed = typed or bool(program.terminal and is_prompt(program))
        agent = agent or self.of_environment(environment, typed=typed)
        if not agent and (built_in := built_in_agent(writer)):
            process = f"{built_in} {writer.started_ns}"
        actor = _variable(environment, ACTOR_VARIABLE) or agent or "user"
        known = AGENTS.get(agent or actor, Agent())
        worker = _variable(environment, known.worker_variable)
        thread = _variable(environment, known.session_variable) or worker
        session = _variable(environment, SESSION_VARIABLE) or thread
        return Identity(actor, session, process, thread, worker)


def identify(
    pid: int, *, agent: str = "", session: str = "", known: Agents | None = None
) -> Identity:
    """What changes by this process would be put down to. A hook adds what its agent told it."""
    environment = read_environment(pid)
    program = ProcessTree().of_thread(pid)
    found = Identity(agent or "user", "", "")
    if program:
        found = (known or Agents()).identify(program, environment, agent)
    thread = clean_name(session) or found.thread
    return found._replace(session=_variable(environment, SESSION_VARIABLE) or thread, thread=thread)


def callers(pid: int, agents_process: str) -> list[str]:
    """List a process and its ancestors, up to the agent's process if that is among them."""
    program = ProcessTree().of_thread(pid)
    keys = [each.key for each in program.chain()] if program else []
    return keys[: keys.index(agents_process) + 1] if agents_process in keys else keys
