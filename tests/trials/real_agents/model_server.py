"""A scripted stand-in for a model, speaking the Anthropic, Gemini and OpenAI Responses APIs.

A prompt holding `SHELL<command>` or `WRITE<path|text>` is answered with those tool calls, one
after another, and then with text. `DETACH<command>` runs a command in the background, and
`DELEGATE<<prompt >>` starts a subagent with that prompt. `REPAIR<any>` runs the command that a
notice of ckptfs has named. Every request is kept for inspection.
"""

import json
import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ORDER = re.compile(r"(DELEGATE)<<(.*?) >>|(SHELL|DETACH|WRITE|REPAIR)<([^>]*)>")
NOTICE = "ckptfs: your command|ckptfs refused"
REPLY = "All done."


def tool_call(everything, offered):
    """The name and arguments of the offered tool that carries out the prompt's next order."""
    messages = [message for message in everything if message.get("role") != "system"]
    done = 0
    for text in map(json.dumps, reversed(messages)):
        if re.search("tool_result|functionResponse|_call_output", text):
            done += 1
        elif not re.search('"tool_use"|functionCall|"function_call"|' + NOTICE, text):
            break
    orders = list(dict.fromkeys(ORDER.findall(text)))[done:]
    if not orders:
        return None
    kind, argument = filter(None, orders[0])
    if kind == "REPAIR":
        named = re.findall("If that was not meant, run `(.*?)`", json.dumps(everything))
        kind, argument = "SHELL", named[-1] if named else "true"
    path, _, content = argument.partition("|")
    content += "\n"
    if kind == "SHELL":
        choices = {
            "Bash": {"command": argument},
            "bash": {"command": argument, "description": "as asked"},
            "run_shell_command": {"command": argument},
            "exec_command": {"cmd": argument},
        }
    elif kind == "DETACH":
        choices = {"Bash": {"command": argument, "run_in_background": True}}
    elif kind == "DELEGATE":
        choices = {
            "Agent": {"description": "help", "prompt": argument, "run_in_background": True},
            "spawn_agent": {"message": argument},
        }
    else:
        patch = f"*** Begin Patch\n*** Add File: {path}\n+{content}*** End Patch\n"
        choices = {
            "Write": {"file_path": path, "content": content},
            "write": {"filePath": path, "content": content},
            "write_file": {"file_path": path, "content": content},
            "exec_command": {"cmd": f"apply_patch <<'PATCH'\n{patch}PATCH\n"},
        }
    return next(((name, choices[name]) for name in choices if name in offered), None)


def anthropic(request):
    call = tool_call(request["messages"], [tool.get("name") for tool in request.get("tools", [])])
    if call:
        block = {
            "type": "tool_use",
            "id": f"toolu_{uuid.uuid4().hex}",
            "name": call[0],
            "input": {},
        }
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": REPLY}
    usage = {"input_tokens": 10, "output_tokens": 10}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant"}
    message |= {"model": request["model"], "content": [], "usage": usage}
    ending = {"stop_reason": "tool_use" if call else "end_turn"}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": ending, "usage": usage},
        {"type": "message_stop"},
    ]


def gemini(request):
    groups = request.get("tools", [])
    offered = [tool["name"] for group in groups for tool in group.get("functionDeclarations", [])]
    call = tool_call(request["contents"], offered)
    part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": REPLY}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": {"promptTokenCount": 10}}]


def responses(request):
    namespaces = {
        tool.get("name"): None if tool is group else group["name"]
        for group in request.get("tools", [])
        for tool in group.get("tools", [group])
    }
    call = tool_call(request["input"], namespaces)
    if call:
        item = {"type": "function_call", "call_id": f"call_{uuid.uuid4().hex}", "name": call[0]}
        item |= {"namespace": namespaces[call[0]], "arguments": json.dumps(call[1])}
    else:
        item = {"type": "message", "role": "assistant", "id": f"msg_{uuid.uuid4().hex}"}
        item["content"] = [{"type": "output_text", "text": REPLY}]
    response = {"id": f"resp_{uuid.uuid4().hex}"}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response},
    ]


APIS = {"/messages": anthropic, ":streamGenerateContent": gemini, "/responses": responses}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        api = next((APIS[ending] for ending in APIS if path.endswith(ending)), None)
        if api is None:
            self.send_error(404)
            return
        self.server.requests.append(request)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in api(request):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


def start():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.requests = []
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server
