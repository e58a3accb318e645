"""Runs one subcommand: a module with a docstring for its help and a `main(parser)`."""

import argparse
import sys
from importlib import import_module

# Imported on demand, since some need libraries that the others do not.
COMMANDS = {
    "peers": ("peers", "file operations, checkpoints and footprint, beside bindfs, git and jj"),
    "chart": ("chart", "draw the figures of `peers --json`"),
    "commands": ("commands", "whole commands, on a short history and a long one"),
    "undo": ("undo", "`undo` of an `rm -rf`, beside `cp -a` of the same files"),
    "attribution": ("attribution", "what it costs to find each change's actor"),
    "guards": ("guards", "what guards cost an untar: none, and ten"),
    "lag": ("lag", "saves while three programs write without a pause"),
    "hooks": ("hooks", "what an agent's hook costs"),
    "destruction": ("destruction", "what judging destructive commands adds to the log"),
    "upkeep": ("upkeep", "gc, verify and purge on a large store"),
    "month": ("month", "the store and commands after 30 days of heavy use, beside the first day"),
    "scale": ("scale", "log, review and blame beside a large turn, and with ten times the work"),
    "checkouts": ("checkouts", "log, review and undo in one of many repositories, and in it alone"),
    "sharing": ("sharing", "the memory of export and import, and the size of a push"),
    "backup": ("backup", "a backup after one edit, and `recover` beside `restic restore`"),
    "search": ("search", "`search` beside `git log -S`"),
    "timeline": ("timeline", "the page's first screen, and a large diff"),
    "explain-speed": ("explain_speed", "`explain` beside parsing"),
    "context-speed": ("structure.context_speed", "`context` beside rg"),
    "intent": ("intent", "accuracy of the intent that `explain` gives"),
    "definitions": ("structure.definitions", "accuracy of the definitions found"),
    "imports": ("structure.imports", "accuracy of the import edges found"),
    "context": ("structure.context", "accuracy of `context`, beside BM25"),
    "fit-intent": ("fit_intent", "fit the intent model again, and rewrite it"),
}
USAGE = """\
usage: scripts/bench COMMAND [ARGUMENT ...]
       scripts/bench TREE ...              the same as: scripts/bench peers TREE ...

commands, each with its own --help:
""" + "\n".join(f"  {name:15}{summary}" for name, (_, summary) in COMMANDS.items())


def main() -> None:
    if not sys.argv[1:]:
        print(USAGE, file=sys.stderr)
        sys.exit(2)
    if sys.argv[1] in ("-h", "--help"):
        print(USAGE)
        return
    name = sys.argv.pop(1) if sys.argv[1] in COMMANDS else "peers"
    module = import_module(f"{__package__}.{COMMANDS[name][0]}")
    parser = argparse.ArgumentParser(
        prog=f"scripts/bench {name}",
        description=module.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    module.main(parser)


if __name__ == "__main__":
    main()
