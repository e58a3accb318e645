"""Prints, as JSON, what a program can rely on in whichever ckptfs this Python imports.

The argument is the folder of a manual. A name that the manual does not show is left out.
"""

import inspect
import json
import os
import re
import sys
import tempfile
import typing
from pathlib import Path

import msgspec
import trio
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

from ckptfs import Workspace, config, errors
from ckptfs.agents import AGENTS
from ckptfs.cli.dispatch import parse
from ckptfs.cli.table import ALIASES, COMMANDS
from ckptfs.daemon import persistence
from ckptfs.store.store import Store

MANUAL = " ".join(page.read_text() for page in Path(sys.argv[1]).glob("*.md"))
CODE_IN_MANUAL = " ".join(re.findall(r"```.*?```|`[^`]+`", MANUAL, re.DOTALL))
SHOWN = set(re.findall(r"\w+", CODE_IN_MANUAL.replace("-", "_").replace("__", " ")))


def commands():
    for name in COMMANDS:
        for words in ([], ["claude"], ["bash"], ["a", "b"], ["a", "b", "--", "c"]):
            try:
                parser = parse(name, words)[0]
                break
            except SystemExit:
                continue
        operands = [action for action in parser._actions if not action.option_strings]
        yield name
        yield from (f"{name} operand {at}" for at in range(len(operands)))
        for action in parser._actions:
            takes = "flag" if action.nargs == 0 else "option"
            yield from (f"{name} {takes} {option}" for option in action.option_strings)
    yield from (f"{alias} is {name}" for alias, name in ALIASES.items())


def parameters_of(method):
    """`**keywords: Unpack[...]` stands for the keys of its type, each None by default."""
    for each in inspect.signature(method).parameters.values():
        if typing.get_origin(each.annotation) is typing.Unpack:
            for key in typing.get_type_hints(*typing.get_args(each.annotation)):
                yield inspect.Parameter(key, each.KEYWORD_ONLY, default=None)
        else:
            yield each


def methods():
    for name, member in inspect.getmembers(Workspace):
        if name in SHOWN:
            yield name
            for at, each in enumerate(parameters_of(member) if callable(member) else ()):
                where = "by name" if each.kind is each.KEYWORD_ONLY else f"at {at}"
                default = "" if each.default is each.empty else f" = {each.default!r}"
                if each.name in SHOWN:
                    yield f"{name} takes {each.name} {where}{default}"


def keys_of(kind, prefix, seen=()):
    if isinstance(kind, type) and issubclass(kind, msgspec.Struct) and kind not in seen:
        for field in msgspec.structs.fields(kind):
            if field.encode_name in SHOWN:
                yield f"{prefix}.{field.encode_name}"
                yield from keys_of(field.type, f"{prefix}.{field.encode_name}", (*seen, kind))
    for inner in typing.get_args(kind):
        yield from keys_of(inner, prefix, seen)


def json_keys():
    """`--json` prints what the method of the same name returns."""
    for name, member in inspect.getmembers(Workspace, inspect.isfunction):
        if name in SHOWN:
            result = member.__annotations__["return"]
            if isinstance(result, str):
                result = eval(result, _names_for_checkers(sys.modules[member.__module__]))
            yield from keys_of(result, name)


def _names_for_checkers(module):
    names = dict(vars(module))
    for line in inspect.getsource(module).splitlines():
        if line.startswith("    from ckptfs") and "Progress" not in line:
            exec(line.strip(), names)
    return names


async def tools(folder):
    server = StdioServerParameters(
        command=sys.executable, args=["-P", "-m", "ckptfs", "-C", folder, "mcp"], env=os.environ
    )
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        listed = (await session.list_tools()).tools
    return [f"{t.name} {key}" for t in listed for key in ["", *t.input_schema["properties"]]]


def installed_commands(folder):
    """The command lines that `setup` and `mount --persist` leave in other programs' settings."""
    for agent in AGENTS:
        Workspace(folder).setup(agent)
    persistence.install_unit(Store.create(folder), True)
    for top in (folder, os.path.expanduser("~/.config")):
        for directory, _, names in os.walk(top):
            for name in names:
                with open(os.path.join(directory, name)) as file:
                    text = file.read().replace(folder, "DIR")
                yield from (f"hook {agent}" for agent in AGENTS if f" hook {agent}" in text)
                units = (line for line in text.splitlines() if line.startswith("Exec"))
                yield from (line.partition(" -m ")[2] for line in units)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        found = {
            "commands": commands(),
            "methods": methods(),
            "json keys": json_keys(),
            "settings": (f"{key} = {getattr(config.Config(), key)!r}" for key in config.TYPES),
            "errors": (
                f"{name} is {base.__name__}"
                for name, kind in inspect.getmembers(errors, inspect.isclass)
                for base in kind.__mro__
                if name in SHOWN
            ),
            "installed": list(installed_commands(scratch)),
            "tools": trio.run(tools, scratch),
        }
        print(json.dumps({kind: sorted(set(names)) for kind, names in found.items()}))
