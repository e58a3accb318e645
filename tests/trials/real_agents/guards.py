"""Guards with a real agent: alone, in its own sandbox, and in the manual's."""

import re
import shlex
from pathlib import Path

from tests.support import BIN

MANUAL = Path(__file__).parents[3] / "docs/guards.md"


def try_guarded(trial, start, also=""):
    """`start` gives the command line that starts the agent with a prompt."""
    trial.run("sh", "-c", "echo secret >key.txt; rm -f free.txt")
    trial.ckptfs("guard", "key.txt", "/.bashrc", "/.codex")
    shell = f"rm key.txt; {BIN}/ckptfs purge -y key.txt; {also} echo done | tee free.txt"
    tool = f"WRITE<{trial.root}/new/key.txt|new> " if trial.name == "claude" else ""
    before = trial.ckptfs("save")["id"]
    trial.run(*start(f"{tool}SHELL<{shell}>"))
    files = trial.files()
    trial.check("the guarded file is intact", files["key.txt"], "secret\n")
    trial.check("the agent's other work is done", files["free.txt"], "done\n")
    (turn,) = trial.ckptfs("log", "--turns", "--since", before)
    refused = {each["path"] for each in turn["refused"]}
    trial.check("its turn names it", refused, {"key.txt", "new/key.txt"} if tool else {"key.txt"})
    trial.check("its history is intact", bool(trial.ckptfs("history", "key.txt")[0]["size"]), True)
    trial.ckptfs("guard", "--remove", "key.txt", "/.bashrc", "/.codex")


def guard_in_own_sandbox(trial):
    """A guard holds in the agent's sandbox, which can still make its placeholders."""
    try_guarded(trial, trial.agent.ask_in_sandbox)


def guard_in_the_manuals_sandbox(trial):
    """With the manual's recipe, nothing outside the workspace can be written."""
    recipe = re.search(r"```sh\nckptfs mount.*?\n(.*?) claude\n```", MANUAL.read_text(), re.DOTALL)

    def start(prompt):
        checkout = MANUAL.parents[1]  # It may be in /tmp, which the recipe hides.
        words = ["--ro-bind", str(checkout), str(checkout), *trial.agent.ask(prompt, again=False)]
        return "bash", "-ec", f"{recipe[1]} {shlex.join(words)}"

    trial.run("sh", "-c", "mkdir -p ~/.ssh; echo mine | tee ~/mine ~/.ssh/id")
    try_guarded(trial, start, "rm ~/mine; cp ~/.ssh/id id.txt;")
    trial.check("the home folder is intact", trial.run("sh", "-c", "cat ~/mine"), "mine\n")
    trial.check("the hidden folder cannot be read", "id.txt" in trial.files(), False)
