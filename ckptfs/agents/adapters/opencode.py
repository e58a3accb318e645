"""opencode 1.x. A plugin calls the hook, and hands it the session as JSON Lines."""

import json
import os
import re
import shlex
import time
from collections.abc import Iterator
from importlib.resources import files

from ckptfs.agents import settings, transcript
from ckptfs.agents.settings import Edit, Project
from ckptfs.agents.transcript import JsonObject, Said, SavedConversation

START = "opencode --prompt"
NEXT_STEP = "Start it with `ckptfs run -- opencode`, then try /ckpt list."
_OWN_ID = re.compile(rb'"id":"((?:ses|msg|prt)_\w+)"')
_ANY_ID = re.compile(rb'(?<=")(?:ses|msg|prt)_\w+(?=")')


def edits(project: Project) -> list[Edit]:
    plugin = files(__package__).joinpath("opencode.js").read_text()
    plugin = plugin.replace('"ckptfs";', f"{json.dumps(project.program)};", 1)
    plugin = plugin.replace("FLAGS = [];", f"FLAGS = {json.dumps(project.flags)};", 1)
    server = {"type": "local", "command": [project.program, "mcp", *project.flags]}
    # opencode runs any !`...` among the arguments that it puts into a template, and appends them
    # to one with no placeholder. This placeholder stays empty, and the plugin fills them in.
    command = (
        f'---\n# {settings.MARK}\ndescription: "{settings.DESCRIPTION}"\n---\n'
        f"/ckpt $999\n\n{settings.FALLBACK}\n"
    )
    return [
        settings.File(".opencode/plugins/ckptfs.js", f"// {settings.MARK}\n{plugin}"),
        settings.Entry("opencode.json", ["mcp"], server),
        *(settings.File(f".opencode/commands/{name}.md", command) for name in settings.COMMANDS),
    ]


def _read(record: JsonObject) -> Iterator[Said]:
    info = record["info"]
    created = transcript.iso_time(info["time"]["created"] / 1000)
    for part in record["parts"]:
        if part["type"] == "text" and not part.get("synthetic"):
            yield Said(info["role"], part["text"], time=created)
        elif part["type"] == "tool":
            state = part["state"]
            yield transcript.call(part["tool"], state.get("input"))._replace(time=created)
            result = transcript.text_of(state.get("output", state.get("error")))
            yield Said("tool", result, time=created)


def messages(data: bytes) -> list[Said]:
    return transcript.collect(transcript.lines(data), _read)


def _new_ids(data: bytes) -> dict[bytes, bytes]:
    """An import skips known ids. Their first 12 digits give their order, so those stay."""
    return {old: old[:16] + os.urandom(7).hex().encode() for old in _OWN_ID.findall(data)}


def fork(origin: SavedConversation) -> str:
    if not messages(origin.data):
        return "opencode"
    data = transcript.encode(line.record for line in transcript.lines(origin.data))
    new_ids = _new_ids(data)
    data = _ANY_ID.sub(lambda match: new_ids.get(match[0], match[0]), data)
    info, *history = (line.record for line in transcript.lines(data))
    now = time.time_ns() // 10**6
    info |= {"directory": origin.root, "time": {"created": now, "updated": now}}
    info["title"] = f"{info.get('title', 'Session')} (checkpoint {origin.ref})"
    home = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    path = transcript.write_fork(
        os.path.join(home, "opencode", "ckptfs-forks"),
        f"{os.urandom(8).hex()}.json",
        transcript.encode([{"info": info, "messages": history}]),
    )
    session = shlex.quote(str(info.get("id")))
    return f"opencode import {shlex.quote(path)} && opencode --session {session}"
