"""Drive real agents end to end against a scripted model.

    npm install --prefix /tmp/agents @google/gemini-cli opencode-ai @openai/codex \\
        @anthropic-ai/claude-code
    python -m tests.trials.real_agents --bin /tmp/agents/node_modules/.bin claude codex gemini

Each gets an empty environment, a temporary home and a network namespace that has only loopback.
Making the namespace needs root. Claude Code's sandbox needs bubblewrap and socat.
What the person is shown is read with tmux.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.trials.real_agents import model_server
from tests.trials.real_agents.agents import AGENTS
from tests.trials.real_agents.scenes import SCENES

BIN = os.path.dirname(sys.executable)
LEVELS = {"project": [[]], "global": [["--global"]], "both": [[], ["--global"]]}
OUR_TOOLS = re.compile("mcp__ckptfs|first checkpoint at which")


class Trial:
    def __init__(self, name, scratch, programs):
        self.name, self.root, home = name, scratch / "shop", scratch / "home"
        self.root.mkdir()
        home.mkdir()
        self.model = model_server.start()
        self.agent = AGENTS[name](home, self.root, f"http://127.0.0.1:{self.model.server_port}")
        node = os.path.dirname(shutil.which("node"))
        path = f"{BIN}:{programs}:{node}:/usr/bin:/bin"
        self.env = {"HOME": str(home), "PATH": path} | self.agent.configure()

    def run(self, *command):
        # Detached, so that whatever started this script is not taken for the actor.
        done = subprocess.run(
            ["setsid", "--fork", "sh", "-c", '"$@"; echo " $?"', "sh", *command],
            cwd=self.root,
            env=self.env | {"PWD": str(self.root)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )
        printed, _, code = done.stdout.rpartition(" ")
        if int(code):
            sys.exit(f"{command} exited with {code}{printed}{done.stderr}")
        return printed

    def ckptfs(self, *words):
        return json.loads(self.run("ckptfs", "--json", *map(str, words)))

    def check(self, claim, found, wanted):
        if found != wanted:
            sys.exit(f"FAILED {claim}: {found!r}, not {wanted!r}\n{self.run('ckptfs', 'log')}")
        print(f"  ok  {claim}", flush=True)

    def files(self):
        return {path.name: path.read_text() for path in self.root.glob("*.txt")}

    def sent(self, text):
        """The newest request for an agent's turn whose messages hold `text`."""
        turns = (json.dumps(request) for request in self.model.requests if request.get("tools"))
        return [request for request in turns if text in request][-1]

    def go(self, only_scenes, levels):
        print(self.name, self.run(self.name, "--version").strip(), flush=True)
        (self.root / "notes.txt").write_text("keep\n")
        self.run("git", "init", "-q")
        for flags in LEVELS[levels]:
            self.ckptfs("setup", self.name, *flags)
        self.agent.approve(self.env)
        if levels == "global":
            self.work_unprotected()
        self.ckptfs("mount")
        try:
            if not only_scenes:
                self.converse()
                self.undo_a_turn()
            for scene in SCENES.get(self.name, ()):
                print(f" {scene.__doc__}", flush=True)
                scene(self)
        finally:
            self.ckptfs("unmount", "--force")

    def work_unprotected(self):
        printed = self.run(*self.agent.ask("zulu", again=False))
        self.check("outside a workspace it says nothing", "ckptfs:" in printed, False)
        self.check("and offers no tools", bool(OUR_TOOLS.search(self.sent("zulu"))), False)

    def converse(self):
        prompts = [
            f"alpha WRITE<{self.root}/cart.txt|one>",
            f"bravo SHELL<cp cart.txt copy.txt; {BIN}/ckptfs save from-shell>",
            "charlie SHELL<rm notes.txt>",
        ]
        for number, prompt in enumerate(prompts):
            self.run(*self.agent.ask(prompt, again=number > 0))
        self.check("the shell removed a file", sorted(self.files()), ["cart.txt", "copy.txt"])
        log = self.ckptfs("log")[::-1]
        hooked = [entry for entry in log if entry["trigger"] in ("prompt", "turn")]
        wanted = [(trigger, prompt) for prompt in prompts for trigger in ("prompt", "turn")]
        self.check("hooks fired", [(e["trigger"], e["summary"]) for e in hooked], wanted)
        names = ("cart.txt", "copy.txt", "notes.txt")
        writers = {
            (v["actor"], v["session"]) for v in (self.ckptfs("history", n)[0] for n in names)
        }
        self.check("tool and shell are one session", writers, {(self.name, hooked[0]["session"])})
        self.check("its shell can save", [e["name"] for e in log if e["name"]], ["from-shell"])
        messages = self.ckptfs("show", hooked[-1]["id"], "--conversation")["messages"]
        roles = ["user", "assistant", "tool", "assistant"] * 3
        self.check("the conversation is kept", [message["role"] for message in messages], roles)

        name = "a!`touch${IFS}x.txt`$(touch${IFS}y.txt)"
        self.run(*self.agent.command(f"save {name}"))
        self.check("no shell sees its arguments", sorted(self.files()), ["cart.txt", "copy.txt"])
        saved = self.ckptfs("show", name, "--conversation")["messages"]
        self.check("its command saves", len(saved), len(messages))

        self.ckptfs("undo", "--by", self.name, "--since", hooked[-2]["id"])
        self.check("the rm is undone", self.files().get("notes.txt"), "keep\n")

        resume = self.ckptfs("restore", hooked[2]["id"], "--conversation")["resume"]
        self.check("files are restored", self.files(), {"notes.txt": "keep\n", "cart.txt": "one\n"})
        self.run("sh", "-c", self.agent.resume(resume, "delta"))
        seen = [word for word in ("alpha W", "bravo S", "charlie S") if word in self.sent("delta")]
        self.check("the fork resumes from before the second prompt", seen, ["alpha W"])
        latest = self.ckptfs("log", "--grep", "delta")[0]
        self.check("as a new session", latest["session"] != hooked[0]["session"], True)
        offered = OUR_TOOLS.search(self.sent("charlie"))
        self.check("it loaded the MCP server", bool(offered), True)

    def undo_a_turn(self):
        before = self.files()
        prompt = f"echo WRITE<{self.root}/tool.txt|two> SHELL<cp tool.txt cart.txt; rm notes.txt>"
        self.run(*self.agent.ask(prompt, again=True))
        self.run("sh", "-c", "echo mine >mine.txt; echo mine >>cart.txt")
        turn = self.ckptfs("log", "--turns")[0]
        changed = {file["path"]: file["change"] for file in turn["files"]}
        wanted = {"tool.txt": "added", "cart.txt": "modified", "notes.txt": "deleted"}
        self.check("tool and shell are one turn", (turn["prompt"], changed), (prompt, wanted))
        rows = self.run("ckptfs", "log", "--since", turn["back_to"]).splitlines()
        self.check("which is one row", [self.name in row.split() for row in rows], [False, True])
        self.ckptfs("undo", "--turn", "latest")
        kept = before | {"mine.txt": "mine\n", "cart.txt": "one\nmine\n"}
        self.check("undoing it removes exactly those", self.files(), kept)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("agents", nargs="+", choices=AGENTS)
    parser.add_argument("--bin", required=True, help="the folder that holds the agents' programs")
    parser.add_argument(
        "--scenes", action="store_true", help="only subagents, sandboxes and worktrees"
    )
    parser.add_argument("--setup", choices=LEVELS, default="project", help="which hooks to install")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if not args.isolated:
        again = [sys.executable, "-m", __package__, *sys.argv[1:], "--isolated"]
        os.execvp("unshare", ["unshare", "--net", *again])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    for name in args.agents:
        # Codex's sandbox leaves /tmp writable, and the store should be out of its reach.
        with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
            Trial(name, Path(scratch), os.path.abspath(args.bin)).go(args.scenes, args.setup)


if __name__ == "__main__":
    main()
