"""Measure what agents are told: of hidden effects all, and of ordinary work next to nothing.

    python -m tests.trials.notices hidden
    python -m tests.trials.notices ordinary --python CLONE --node CLONE

`hidden` needs make, npm and cc. `ordinary` takes clones of pallets/itsdangerous and vercel/ms,
copies them, and installs their tools. Each command is followed by the real after-tool hook.
"""

import argparse
import json
import os
import re
import sys
import tempfile
from pathlib import Path

from tests.support import Folder, clean_environment, snapshot
from tests.trials.notices import hidden, ordinary
from tests.turns import Agent

_PASSED_ON = re.compile(r"PIP_|NPM_CONFIG_|npm_config_|SSL_CERT|NODE_EXTRA|\w+_(proxy|PROXY)")


def state(folder):
    """The files, with git's refs, stashes and hooks."""
    files = snapshot(folder.root)
    kept = {k: v for k, v in files.items() if not k.startswith(".git/") or "/hooks/" in k}
    return kept, folder.sh(
        "git for-each-ref; git stash list; git config core.hooksPath || :"
    ).stdout


def hidden_effects(scratch):
    folder = Folder(scratch / "shop")
    folder.sh(hidden.PROJECT)
    folder.mount()
    agent, told, restored = Agent(folder), 0, 0
    try:
        folder.sh(hidden.PERSONS_WORK)
        for command, wanted in hidden.EFFECTS:
            before = state(folder)
            agent.prompt(command)
            notice = agent.tool(command)
            told += wanted in notice
            print(f"$ {command}\n{notice or 'NOT TOLD'}")
            if undo := re.search("run `(.*?)`", notice):
                agent.sh(undo[1], check=False)
            restored += state(folder) == before
            print("restored\n" if state(folder) == before else "NOT RESTORED\n", flush=True)
            agent.stop()
    finally:
        folder.unmount(force=True)
    print(f"Of {len(hidden.EFFECTS)} hidden effects, {told} were told, and {restored} restored.")
    return told == restored == len(hidden.EFFECTS)


def ordinary_work(scratch, clone, turns):
    """Return the numbers of commands and of notices. A command that fails ends the trial."""
    folder = Folder(scratch / clone.name)
    folder.sh(f"git -c safe.directory='*' clone -q {clone} .; git switch -qC main")
    folder.mount()
    agent, commands, notices = Agent(folder), 0, 0
    env = {name: value for name, value in os.environ.items() if _PASSED_ON.match(name)}
    env["CKPTFS_SESSION"] = agent.session
    env["PATH"] = f"{folder.root}/.venv/bin:{scratch}/.local/bin:{clean_environment()['PATH']}"
    try:
        for by_person, script in turns:
            folder.sh(by_person)
            agent.prompt("go on")
            for command in script.strip().splitlines():
                done = folder.sh(command, agent.name, env, check=False, timeout=600)
                if done.returncode:
                    sys.exit(f"{command} failed:\n{done.stdout}{done.stderr}")
                commands += 1
                if notice := agent.after_tool(command):
                    notices += 1
                    print(f"$ {command}\n{notice}\n", flush=True)
            if shown := agent.stop():
                print(f"To the person: {shown}\n", flush=True)
        rows = folder.json("log", "--destructive")
        steps = [step for row in rows for step in row["steps"] or [row] if step["destructive"]]
        print("Destructive in the log:", json.dumps([step["command"] for step in steps]))
    finally:
        folder.unmount(force=True)
    print(f"{clone.name}: {notices} notices after {commands} commands.\n", flush=True)
    return commands, notices


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=["hidden", "ordinary"])
    parser.add_argument("--python", type=Path)
    parser.add_argument("--node", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(HOME=home, CKPTFS_HOME=f"{home}/ckptfs")
        if args.what == "hidden":
            return hidden_effects(Path(home))
        given = [(args.python, ordinary.PYTHON), (args.node, ordinary.NODE)]
        counts = [ordinary_work(Path(home), at.resolve(), turns) for at, turns in given if at]
    commands, notices = map(sum, zip(*counts, strict=True))
    print(f"{notices} notices after {commands} commands: {notices / commands:.1%}.")
    return notices * 100 <= commands


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
