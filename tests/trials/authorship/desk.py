"""The real side of a day: a mount, shells and hooks. It writes down a script that does the same."""

import contextlib
import gc
import io
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from unittest import mock

import ckptfs.cli
from ckptfs import Workspace
from tests.trials.authorship.files import Files, read_texts

TOOLS = Path(__file__).with_name("tools.sh")
_PATIENCE = 60
_MARKERS = {
    "user": {},
    "claude": {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "claude-session"},
    "codex": {"CODEX_THREAD_ID": "codex-session"},
}


def _give_up(*_):
    raise TimeoutError(f"nothing happened for {_PATIENCE} s")


def _restart_watchdog():
    signal.signal(signal.SIGALRM, _give_up)
    signal.alarm(_PATIENCE)


def make_project(folder):
    folder.mkdir()
    environment = os.environ | {"BASH_ENV": str(TOOLS)}
    subprocess.run(["bash", "-ec", "make_project"], cwd=folder, env=environment, check=True)


class Desk:
    def __init__(self, top, project):
        self.top = top
        self.root = top / "work"
        self.script = []
        os.environ |= {"HOME": f"{top}/home", "CKPTFS_HOME": f"{top}/home/ckptfs"}
        os.mkdir(os.environ["HOME"])
        shutil.copytree(project, self.root)
        self.workspace = Workspace(self.root)
        self._roots = [self.root]
        self._prompts = defaultdict(list)

    def __enter__(self):
        _restart_watchdog()
        self.workspace.mount()
        self.workspace.config("warm_caches", False)  # That would start one more Python.
        self.workspace.save()
        return self

    def __exit__(self, *_):
        self.workspace.close()
        for root in self._roots:
            with Workspace(root) as workspace:
                workspace.unmount(force=True)
        signal.alarm(0)

    def copy_to(self, folder):
        """Leaves the files, their store and the script so far, to look into a fault."""
        self.workspace.save()
        shutil.copytree(
            self.top, folder, ignore=shutil.ignore_patterns("*.sock", "*.go", "*.done", "heard")
        )
        (folder / "script").write_text("\n".join(self.script))

    def note(self, line):
        self.script.append(line)

    def texts(self):
        return read_texts(self.root)

    def files(self):
        return Files(self.texts())

    def run(self, actor, command, *, root=None, hidden=False):
        """Runs a command line. A hidden one is in a script, so that its words say nothing."""
        if hidden:
            text = f"{command}\n"
            (self.top / "task.sh").write_text(text)
            self.note(f'echo {shlex.quote(command)} >"$T/task.sh"')
            command = 'bash -e "$T/task.sh"'
        self.note(f"as {actor} {shlex.quote(command)}")
        environment = os.environ | _MARKERS[actor] | {"BASH_ENV": str(TOOLS), "T": str(self.top)}
        done = subprocess.run(
            ["bash", "-ec", command],
            cwd=root or self.root,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            start_new_session=True,
        )
        if done.returncode:
            raise ChildProcessError(f"{command} failed: {done.stdout}{done.stderr}")

    def git(self, *arguments):
        """Asks git a question, which changes nothing."""
        command = ["git", "--no-optional-locks", "-C", self.root, *arguments]
        return subprocess.run(command, capture_output=True, text=True).stdout

    def committed(self, revision):
        texts = {}
        for line in self.git("grep", "-e", "", revision, "--", "*.py").splitlines(keepends=True):
            _, path, text = line.split(":", 2)
            texts[path] = texts.get(path, "") + text
        return Files(texts)

    def prompt(self, agent, text, workspace=None):
        """Begins a turn, and returns its id."""
        self.note(f"prompt {agent} {shlex.quote(text)}")
        workspace = workspace or self.workspace
        self._hook(workspace, agent, hook_event_name="UserPromptSubmit", prompt=text)
        self._prompts[workspace.root].append(text)
        return self._await_turn(workspace, text, ended=False).id

    def stop(self, agent, prompt, workspace=None):
        """Ends a turn, and returns its row in the log."""
        self.note(f"stop {agent}")
        workspace = workspace or self.workspace
        self._hook(workspace, agent, hook_event_name="Stop")
        return self._await_turn(workspace, prompt, ended=True)

    def event(self, agent, name, **fields):
        """Sends an event that neither begins nor ends a turn."""
        fields |= {"hook_event_name": name, "session_id": f"{agent}-session"}
        self.note(f"as {agent} 'ckptfs hook {agent}' <<<{shlex.quote(json.dumps(fields))}")
        self._hook(self.workspace, agent, **fields)

    def _hook(self, workspace, agent, **event):
        """Calls the program's entry point in this process, which spares the start of Python."""
        event |= {"session_id": f"{agent}-session", "cwd": workspace.path}
        given = io.TextIOWrapper(io.BytesIO(json.dumps(event).encode()))
        with (
            open(os.devnull, "w") as nowhere,
            contextlib.redirect_stdout(nowhere),
            mock.patch.object(sys, "stdin", given),
        ):
            ckptfs.cli.main(["hook", agent])
        # A hook expects to exit at once, so it leaves the collector frozen and takes the alarm.
        gc.unfreeze()
        _restart_watchdog()

    def _await_turn(self, workspace, prompt, *, ended):
        """A hook does not wait for the recorder, and a real model takes longer than that."""
        prompts = self._prompts[workspace.root]
        while True:
            for turn in workspace.turns(limit=len(prompts) - prompts.index(prompt)):
                if turn.prompt == prompt and bool(turn.ended) == ended:
                    return turn
            time.sleep(0.01)

    def remount(self):
        self.note("remount")
        self.workspace.close()
        self.workspace.unmount()
        self.workspace.close()
        self.workspace.mount()
        self.workspace.close()

    @contextlib.contextmanager
    def fork(self, name):
        self.note(f'ckptfs save; ckptfs fork latest "$T/{name}"')
        self.workspace.save()
        self.workspace.fork("latest", self.top / name)
        self._roots.append(self.top / name)
        with Workspace(self.top / name) as fork:
            yield fork
            self.note(f'ckptfs unmount "$T/{name}"')
            fork.unmount(force=True)
            self._roots.pop()

    def logged_fault(self):
        """Returns the end of a background process's log, if there is a traceback in it."""
        for log in self.top.glob("home/ckptfs/stores/*/*.log"):
            if "Traceback" in (text := log.read_text(errors="replace")):
                return text[-2000:]
        return None
