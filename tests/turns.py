"""A scripted agent that has hooks."""

import json


class Agent:
    def __init__(self, folder, name="claude", session=None, program="ckptfs"):
        self.folder, self.name, self.program = folder, name, program
        self.session = session or f"{name}-1"

    def sh(self, script, **options):
        return self.folder.sh(script, self.name, {"CKPTFS_SESSION": self.session}, **options)

    def hook(self, event, **fields):
        """Return what the model is told, or else what the person is shown."""
        payload = {
            "hook_event_name": event,
            "session_id": self.session,
            "cwd": str(self.folder.root),
        }
        text = json.dumps(payload | fields)
        if self.program == "ckptfs":
            who = {"actor": self.name, "session": self.session}
            done = self.folder.ckptfs("hook", self.name, input=text, **who)
        else:
            done = self.sh(f"{self.program} hook {self.name}", input=text)
        self.folder.sync()
        answer = json.loads(done.stdout or "{}")
        for_the_model = answer.get("hookSpecificOutput", {}).get("additionalContext")
        return for_the_model or answer.get("systemMessage", "")

    def prompt(self, text):
        return self.hook("UserPromptSubmit", prompt=text)

    def stop(self):
        return self.hook("Stop")

    def after_tool(self, command, **fields):
        return self.hook("PostToolUse", tool_input={"command": command}, **fields)

    def tool(self, command):
        self.sh(command, check=False)
        self.folder.sync()
        return self.after_tool(command)

    def turn(self, text, *scripts):
        self.prompt(text)
        for script in scripts:
            self.sh(script)
        self.stop()


def edited_lines(patch):
    """Each file's removed and added lines."""
    text = patch if isinstance(patch, str) else b"".join(patch).decode()
    found = {}
    for line in text.splitlines():
        if line.startswith("diff --git"):
            lines = found[line.rpartition(" b/")[2]] = []
        elif line[:1] in ("+", "-") and not line.startswith(("+++ ", "--- ")):
            lines.append(line)
    return found
