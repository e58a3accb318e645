"""Sessions in each agent's documented shape, played by a process that bears the agent's name."""

import json
import sys
import uuid
from pathlib import Path

from tests.support import BIN, run_detached

PLAYER = """
import json, os, subprocess, sys
for kind, first, second in json.load(sys.stdin):
    if kind in ("w", "a"):
        os.makedirs(os.path.dirname(os.path.abspath(first)), exist_ok=True)
        with open(first, kind) as file:
            file.write(second)
    elif kind == "folder":
        os.makedirs(first)
    elif kind == "shell":
        subprocess.run(first, shell=True, env=os.environ | second, check=True)
    else:
        done = subprocess.run(first, shell=True, input=second, text=True, capture_output=True)
        print(json.dumps([done.returncode, json.loads(done.stdout or "null"), done.stderr]))
"""
TIME = "2026-03-01T14:30:00.000Z"


class Session:
    """Collects steps; `play` runs them. With `lag`, the transcript is always one record behind."""

    agent = program = ""
    events = ("SessionStart", "UserPromptSubmit", "Stop", "PreCompact", "SessionEnd")
    reply_field = "last_assistant_message"

    def __init__(self, folder, home, *, lag=False):
        self.folder, self.home, self.lag = folder, Path(home), lag
        self.id = str(uuid.uuid4())
        self.transcript = self.home / self.transcript_name()
        self.steps, self.unwritten, self.last = [], "", None
        self.begin()

    def begin(self):
        pass

    def payload(self):
        return {"session_id": self.id, "cwd": str(self.folder.root)}

    def hook(self, number, **fields):
        return self.event(self.events[number], **fields)

    def event(self, name, **fields):
        fields |= {"hook_event_name": name, "transcript_path": str(self.transcript)}
        command = f"CKPTFS_DEBUG=1 {BIN}/ckptfs hook {self.agent}"
        self.steps.append(["hook", command, json.dumps(self.payload() | fields)])
        return self

    def log(self, record):
        text = self.unwritten + json.dumps(record) + "\n"
        cut = len(text) - 10 if self.lag else len(text)
        self.steps.append(["a", str(self.transcript), text[:cut]])
        self.unwritten = text[cut:]

    def flush(self):
        self.steps.append(["a", str(self.transcript), self.unwritten])
        self.unwritten = ""
        return self

    def start(self):
        return self.hook(0, source="startup")

    def prompt(self, text, **fields):
        return self.hook(1, prompt=text, **fields)

    def announce(self, agent_id=None, **tool_input):
        return self.event("PreToolUse", agent_id=agent_id, tool_input=tool_input)

    def write(self, path, text=""):
        self.steps.append(["w", path, text])
        return self

    def shell(self, command, markers=None):
        self.steps.append(["shell", command, markers or self.markers()])
        return self

    def compact(self):
        return self.hook(3, trigger="manual")

    def end(self):
        return self.flush().hook(4, reason="exit")

    def turn(self, prompt, reply, *, write=None, shell=None):
        self.prompt(prompt).say("user", prompt)
        if write:
            self.write(*write)
            self.tool("write", {"path": write[0]}, "written")
        if shell:
            self.shell(shell)
            self.tool("shell", {"command": shell}, "ran")
        self.say("assistant", reply)
        return self.hook(2, **({self.reply_field: reply} if self.reply_field else {}))

    def play(self, *, through=(), env=None):
        """The answer of each hook."""
        program = self.home / "bin" / self.program
        program.parent.mkdir(exist_ok=True)
        program.write_text(PLAYER)
        steps, self.steps = json.dumps(self.steps), []
        done = run_detached([*through, sys.executable, program], self.folder.root, env, input=steps)
        results = [json.loads(line) for line in done.stdout.splitlines()]
        assert all(code == 0 and not errors for code, _, errors in results), results
        return [answer for _, answer, _ in results]


class Claude(Session):
    agent = program = "claude"

    def transcript_name(self):
        return f".claude/projects/-work/{self.id}.jsonl"

    def markers(self):
        return {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": self.id}

    def say(self, role, content):
        parent, self.last = self.last, str(uuid.uuid4())
        links = {"uuid": self.last, "parentUuid": parent, "sessionId": self.id, "slug": "a-slug"}
        message = {"role": role, "content": content}
        self.log({"type": role, "timestamp": TIME, "message": message} | links)

    def tool(self, name, arguments, result):
        self.say("assistant", [{"type": "tool_use", "id": "t", "name": name, "input": arguments}])
        self.say("user", [{"type": "tool_result", "tool_use_id": "t", "content": result}])


class Codex(Session):
    agent = program = "codex"

    def transcript_name(self):
        return f".codex/sessions/2026/03/01/rollout-2026-03-01T14-30-00-{self.id}.jsonl"

    def markers(self):
        return {"CODEX_THREAD_ID": self.id}

    def begin(self):
        self.log({"timestamp": TIME, "type": "session_meta", "payload": {"id": self.id}})
        self.say("user", "<environment_context>bash</environment_context>")

    def item(self, **payload):
        self.log({"timestamp": TIME, "type": "response_item", "payload": payload})

    def say(self, role, text):
        kind = "input_text" if role == "user" else "output_text"
        self.item(type="message", role=role, content=[{"type": kind, "text": text}])

    def tool(self, name, arguments, result):
        self.item(type="function_call", name=name, arguments=json.dumps(arguments), call_id="c")
        self.item(type="function_call_output", call_id="c", output=result)


class Gemini(Session):
    agent = program = "gemini"
    events = ("SessionStart", "BeforeAgent", "AfterAgent", "PreCompress", "SessionEnd")
    reply_field = "prompt_response"

    def transcript_name(self):
        return f".gemini/tmp/work/chats/session-2026-03-01T14-30-{self.id[:8]}.jsonl"

    def markers(self):
        return {"GEMINI_CLI": "1"}

    def begin(self):
        self.log({"sessionId": self.id, "projectHash": "0" * 64, "startTime": TIME})

    def say(self, role, text):
        kind, content = ("user", [{"text": text}]) if role == "user" else ("gemini", text)
        self.log({"id": uuid.uuid4().hex, "timestamp": TIME, "type": kind, "content": content})

    def tool(self, name, arguments, result):
        message = {"id": uuid.uuid4().hex, "timestamp": TIME, "type": "gemini", "content": ""}
        self.log(message)
        response = {"functionResponse": {"name": name, "response": {"output": result}}}
        call = {"id": "c", "name": name, "args": arguments, "result": [response]}
        self.log(message | {"toolCalls": [call]})


class Cursor(Session):
    agent, program = "cursor", "cursor-agent"
    events = ("sessionStart", "beforeSubmitPrompt", "stop", "preCompact", "sessionEnd")
    reply_field = ""

    def transcript_name(self):
        return f".cursor/projects/work/agent-transcripts/{self.id}/{self.id}.jsonl"

    def payload(self):
        roots = [str(self.home), str(self.folder.root)]
        return {"conversation_id": self.id, "workspace_roots": roots, "cursor_version": "2.4"}

    def markers(self):
        return {"CURSOR_AGENT": "1", "CURSOR_CONVERSATION_ID": self.id}

    def say(self, role, text):
        text = f"<user_query>\n{text}\n</user_query>" if role == "user" else text
        self.log({"role": role, "message": {"content": [{"type": "text", "text": text}]}})

    def tool(self, name, arguments, result):
        block = {"type": "tool_use", "name": name, "input": arguments}
        self.log({"role": "assistant", "message": {"content": [block]}})


class Opencode(Session):
    agent = program = "opencode"
    reply_field = ""

    def transcript_name(self):
        self.id = f"ses_{uuid.uuid4().hex[:26]}"
        return "session.jsonl"

    def markers(self):
        return {"OPENCODE": "1", "OPENCODE_SESSION_ID": self.id}

    def begin(self):
        self.log({"id": self.id, "title": "Cart"})

    def message(self, role, part):
        ids = {"id": f"msg_{len(self.steps):012x}{uuid.uuid4().hex[:14]}", "sessionID": self.id}
        part |= ids | {"id": f"prt_{uuid.uuid4().hex[:26]}", "messageID": ids["id"]}
        self.log(
            {"info": ids | {"role": role, "time": {"created": 1772375400000}}, "parts": [part]}
        )

    def say(self, role, text):
        self.message(role, {"type": "text", "text": text})

    def tool(self, name, arguments, result):
        state = {"input": arguments, "output": result}
        self.message("assistant", {"type": "tool", "tool": name, "state": state})


SESSIONS = {kind.agent: kind for kind in (Claude, Codex, Gemini, Cursor, Opencode)}


def three_turns(session):
    session.start()
    session.turn("create the cart", "Created.", write=("cart.py", "v1\n"), shell="echo 1 >notes")
    session.turn("add a total", "Added.", write=("cart.py", "v2\n"), shell="echo 2 >>notes")
    session.turn("tidy up", "Tidied.", write=("new.py", "v3\n"), shell="rm notes")
    return session


def transcript_of(session):
    """The bytes that playing would write."""
    return "".join(text for kind, _, text in session.steps if kind == "a").encode()
