"""Every command, with its module in `ckptfs.cli.commands` and its line in `ckptfs --help`."""

GROUPS: dict[str, dict[str, tuple[str, str]]] = {
    "Protect a folder": {
        "mount": ("mounting", "start keeping every version of a folder's files"),
        "run": ("mounting", "mount if needed, and run a command inside as one session"),
        "status": ("status", "say whether the folder is protected, and what is not"),
        "guard": ("guard", "keep agents from changing certain paths"),
        "unmount": ("mounting", "stop; the files and their history stay"),
    },
    "Look back": {
        "log": ("log", "list what was done, newest first"),
        "show": ("show", "describe one row of the log, or a checkpoint"),
        "diff": ("diff", "compare two points, or one with now"),
        "history": ("history", "list every version of a file, or the deleted files"),
        "blame": ("history", "say who wrote each line of a file"),
        "search": ("search", "find text in any kept version, deleted files too"),
        "sessions": ("actors", "list sessions, or start or end one"),
        "ui": ("ui", "open the timeline in a browser"),
    },
    "Save and go back": {
        "save": ("saving", "make a checkpoint now"),
        "name": ("naming", "name a checkpoint, which keeps it for good"),
        "delete": ("naming", "remove checkpoints; files are not touched"),
        "review": ("review", "keep or undo agents' edits, hunk by hunk"),
        "restore": ("restoring", "put files back as they were"),
        "undo": ("restoring", "reverse rows of the log, a checkpoint, an actor or a session"),
        "redo": ("restoring", "take back the last undo"),
    },
    "Understand": {
        "explain": ("meaning", "say what a change means: symbols, intent and impact"),
        "deps": ("structure", "list what a file imports and what depends on it"),
        "context": ("structure", "find the code and history that matter for a question"),
        "bisect": ("experiments", "find the checkpoint that broke a command"),
    },
    "Experiment and share": {
        "fork": ("experiments", "make a separate workspace from any point"),
        "merge": ("experiments", "take a fork's changes back"),
        "commit": ("experiments", "turn a checkpoint into a git commit"),
        "export": ("sharing", "write checkpoints to one file"),
        "import": ("sharing", "add the checkpoints of an exported file"),
        "push": ("sharing", "copy history to a folder or to object storage"),
        "pull": ("sharing", "fetch history that was pushed"),
    },
    "Set up": {
        "setup": ("agents", "connect a coding agent"),
        "hook": ("agents", "take an event from an agent; `setup` installs it"),
        "mcp": ("agents", "serve the history to an agent over MCP"),
        "shell-init": ("shell_init", "print shell code: tab completion, and staying in the mount"),
        "mode": ("actors", "show or set when checkpoints are made"),
        "uninstall": ("every_workspace", "take ckptfs out of every workspace and agent"),
        "config": ("config", "show or change settings"),
    },
    "Look after the store": {
        "backup": ("backup", "keep the history in a restic repository, off this disk"),
        "recover": ("backup", "bring back the history and the files from a backup"),
        "doctor": ("doctor", "check the installation and this workspace"),
        "workspaces": ("upkeep", "list workspaces and the size of their history"),
        "gc": ("upkeep", "drop old history now, and free its space"),
        "verify": ("upkeep", "check the history for damage"),
        "purge": ("upkeep", "remove a path from all history"),
    },
}
COMMANDS = {name: entry for group in GROUPS.values() for name, entry in group.items()}
ALIASES = {"list": "log", "umount": "unmount"}
