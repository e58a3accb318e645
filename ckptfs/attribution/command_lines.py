"""Finding, among a writer's ancestors, the command that a person would recognise."""

import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress

from ckptfs.attribution.identity import (
    Agents,
    Identity,
    base_name,
    built_in_agent,
    is_agents_tool,
    is_interpreter,
    is_prompt,
    is_shell,
    shell_operand,
)
from ckptfs.attribution.masking import mask, mask_input
from ckptfs.attribution.process_tree import Program

MAX_COMMAND_LENGTH = 1000

# The process in which an editor saves is often `node` or `java`, and only its paths tell whose.
_EDITOR_PROCESSES = {
    "Cursor": r"node .*/\.cursor-server/|cursor(?: --type=|$)",
    "Windsurf": r"node .*/\.windsurf-server/|windsurf(?: --type=|$)",
    "VSCodium": r"node .*/\.vscodium-server/|codium(?: --type=|$)",
    "code-server": r"node .*/code-server[^/ ]*/(?:lib/vscode|out/node)/",
    "VS Code": r"node .*/\.?(?:open)?vscode-server[^/ ]*/|code(?:-insiders)?(?: --type=|$)",
    "a JetBrains IDE": r"java .*(?:com\.intellij\.|-Didea\.|-Djb\.vmOptionsFile)",
}
_HOSTS = re.compile(
    r"(?:g?vim?|nvim|view|nano|micro|hx|helix|kak|emacs|gedit|kate|sublime_text|zed|code|codium"
    r"|cursor|windsurf|idea|pycharm|jupyter|tmux|screen|zellij|sshd|login|systemd|init|crond?)"
    r"(?:[-.:](?:basic|tiny|nox|gtk3?|editor|insiders|server|session|lab|notebook|[\d.]+| .*))?"
)
_SANDBOXES = ("bwrap", "unshare", "firejail", "nsjail", "codex-linux-sandbox", "cursorsandbox")
# Claude Code wraps each command: `source SNAPSHOT && eval 'COMMAND' < /dev/null && pwd -P >| FILE`.
_WRAPPED = re.compile(r"&& eval (.+?)(?: \\?< /dev/null)? && pwd -P >", re.DOTALL)
# In its sandbox, a script starts two proxies. The script's last word is the wrapped command.
_STARTS_PROXIES = re.compile(r"socat TCP6?-LISTEN:3128\S* \S*UNIX-CONNECT:")
_NEEDS_QUOTES = re.compile(r"[^\w@%+=:,./~^-]|^$")
_KNOWN = Agents()


def is_host(program: Program, agents: Agents) -> bool:
    """Whether it stays for long and does one thing after another: an editor, prompt or agent."""
    if program.forked:
        return False
    words = _as_typed(program.argv, program.name)
    return (
        bool(_HOSTS.fullmatch(base_name(words[0])))
        or (words[0] == "ckptfs" and "run" in words[1:4])
        or is_prompt(program)
        or bool(agents.of_program(program) or built_in_agent(program))
    )


def is_lasting(top: Program, root: Program, agents: Agents, identity: Identity) -> bool:
    """Whether a command is a host, or an agent's own server, such as one for MCP or a language.

    Either does things long after it was started, and each of them for whoever is asking then.
    """
    if is_host(top, agents):
        return True
    agent = root.parent
    if identity.worker or not (agent and agents.of_program(agent)) or is_sandbox(root):
        return False
    if is_shell(root.argv) and shell_operand(root.argv)[0] == "text":
        return False
    try:
        ends = [os.readlink(f"/proc/{root.pid}/fd/{number}") for number in (0, 1)]
        is_inherited = ends[0] == os.readlink(f"/proc/{agent.pid}/fd/0")
    except OSError:
        return False
    return not is_inherited and all(end.startswith(("pipe:", "socket:")) for end in ends)


def is_sandbox(program: Program) -> bool:
    return base_name(program.argv[0]) in _SANDBOXES


def host_kind(command: str) -> str:
    """`shell`, `agent` or `editor` if a stored command names a host, and so not what it did."""
    words = command.split()
    if not words or (is_shell(words) and shell_operand(words)[0] == "input"):
        return "shell" if words else ""
    if _KNOWN.of_command(words):
        return "agent"
    return "editor" if _HOSTS.fullmatch(base_name(words[0])) or editor_of(command) else ""


def editor_of(command: str) -> str:
    """The name of the editor, if a stored command is one of its inner processes."""
    for name, pattern in _EDITOR_PROCESSES.items():
        if re.match(pattern, command):
            return name
    program, _, arguments = command.partition(" ")
    return program if _HOSTS.fullmatch(program) and " --type=" in f" {arguments}" else ""


def find_command(writer: Program, agents: Agents, since: int) -> tuple[Program, Program]:
    """Return the ancestor that names the writer's piece of work, and the one that began it.

    The work ends at a host, at a sandbox, at the edge of the Unix session, and at whatever was
    already running at `since` (clock ticks), such as a script that mounted the workspace.
    """
    if is_host(writer, agents) or is_sandbox(writer):
        return writer, writer
    if is_agents_tool(writer):
        agent = next(filter(agents.of_program, writer.chain()), writer)
        return agent, agent
    chain = [writer]
    while (
        (parent := chain[-1].parent)
        and parent.session == writer.session
        and parent.started >= since
        and not is_sandbox(parent)
        and not is_host(parent, agents)
    ):
        chain.append(parent)
    return next(filter(_says_what_it_does, reversed(chain)), chain[-1]), chain[-1]


def _says_what_it_does(program: Program) -> bool:
    """A subshell has only its parent's arguments, and `sh -c '"$@"'` passes its own on."""
    if program.forked or base_name(program.argv[0]) == "apply-seccomp":
        return False
    kind, script = shell_operand(program.argv) if is_shell(program.argv) else ("", "")
    if _STARTS_PROXIES.search(script):
        return False
    return not (kind == "text" and '"$@"' in script and program.argv[-1] != script)


def describe(pipeline: Sequence[Program], leader: int = 0) -> str:
    """`leader` is the pid of a shell job's first command, which may be gone already."""
    # A fork that has yet to become its command shows only the shell's own arguments.
    texts = ["…" if leader and p.forked else _text(p.argv, p.name) for p in pipeline]
    return shorten(" | ".join(texts if leader in (0, pipeline[0].pid) else ["…", *texts]))


def describe_arguments(argv: Sequence[str]) -> str:
    return shorten(_text(argv, ""))


def shorten(command: str) -> str:
    """Masked first, so that the cut cannot leave the start of a secret unrecognised."""
    text = mask(mask_input(command)[: 2 * MAX_COMMAND_LENGTH])
    if max(len(text), len(command) // 2) <= MAX_COMMAND_LENGTH:
        return text
    return text[: MAX_COMMAND_LENGTH - 1] + "…"


def _text(argv: Sequence[str], name: str) -> str:
    # A sandbox writes too: it makes the mount points for the command that follows `--`.
    while base_name(argv[0]) in _SANDBOXES and "--" in argv[:-1]:
        argv = argv[argv.index("--") + 1 :]
    if is_shell(argv):
        kind, operand = shell_operand(argv)
        if kind == "text":
            return _unwrap(operand).strip()
    first, *rest = _as_typed(argv, name)
    # A program that sets its title, as npm does, has the whole line in its first word.
    return " ".join([first, *(shlex.quote(w) if _NEEDS_QUOTES.search(w) else w for w in rest)])


def _unwrap(script: str) -> str:
    with suppress(ValueError):
        if _STARTS_PROXIES.search(script) and (last := shlex.split(script)[-1]) != script:
            return _unwrap(last)
        if wrapped := _WRAPPED.search(script):
            return " ".join(shlex.split(wrapped[1]))
    return script


def _as_typed(argv: Sequence[str], name: str) -> Sequence[str]:
    """Return the arguments without what a `#!` line and the search along PATH put in front."""
    if len(argv) > 1 and is_interpreter(argv[0]):
        script = argv[1]
        installed = script.startswith("/") and script.rpartition("/")[0].endswith("bin")
        if installed or (name and base_name(script)[:15] == name):
            argv = argv[1:]
    first = base_name(argv[0]) if argv[0].startswith("/") else argv[0].lstrip("-")
    return [first, *argv[1:]]
