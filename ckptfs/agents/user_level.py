"""Where each agent keeps the user's own version of a project's settings."""

import os

Places = dict[str, str]
"""This maps a project's file or folder to the user's. A file is listed before its folder."""


def places_of(agent: str) -> Places:
    def chosen(variable: str, default: str) -> str:
        return os.path.abspath(os.path.expanduser(os.environ.get(variable) or default))

    home = os.path.expanduser("~")
    match agent:
        case "claude":
            folder = chosen("CLAUDE_CONFIG_DIR", "~/.claude")
            return {
                ".claude/settings.local.json": f"{folder}/settings.json",
                ".claude": folder,
                ".mcp.json": f"{chosen('CLAUDE_CONFIG_DIR', home)}/.claude.json",
            }
        case "codex":
            return {".codex": chosen("CODEX_HOME", "~/.codex"), ".agents": f"{home}/.agents"}
        case "gemini":
            return {".gemini": f"{chosen('GEMINI_CLI_HOME', home)}/.gemini"}
        case "opencode":
            default = f"{chosen('XDG_CONFIG_HOME', '~/.config')}/opencode"
            folder = chosen("OPENCODE_CONFIG_DIR", default)
            return {".opencode": folder, "opencode.json": f"{folder}/opencode.json"}
    return {".cursor": f"{home}/.cursor"}


def moved(path: str, to: Places) -> str | None:
    """Return the user's file for a project's, or None if it has no such counterpart."""
    found = (start for start in to if path == start or path.startswith(f"{start}/"))
    return to[start] + path[len(start) :] if (start := next(found, None)) else None
