"""The server as an agent meets it: a child process, through the SDK's client."""

import json
import os
from contextlib import asynccontextmanager

import mcp
import trio

from ckptfs.mcp import paging
from tests.support import BIN, clean_environment
from tests.turns import Agent, edited_lines


class Tools:
    def __init__(self, client):
        self.client = client

    async def __call__(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        text = result.content[0].text
        assert not result.is_error, text
        assert len(text) <= paging.MAX_REPLY and json.loads(text) == result.structured_content
        return result.structured_content

    async def error(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error
        return result.content[0].text

    async def pages(self, tool, key, **arguments):
        found, offset = [], 0
        while offset is not None:
            reply = await self(tool, offset=offset, **arguments)
            found.append(reply[key])
            offset = reply["next_offset"]
        assert len(found) > 1
        return found


@asynccontextmanager
async def connected(folder):
    server = mcp.StdioServerParameters(
        command=f"{BIN}/ckptfs", args=["mcp"], cwd=folder.root, env=clean_environment()
    )
    async with mcp.Client(server) as client:
        yield Tools(client)


def test_every_tool(mounted):
    source = mounted.root / "cart.py"

    async def main():
        async with connected(mounted) as call:
            names = {tool.name for tool in (await call.client.list_tools()).tools}
            assert " ".join(sorted(names)) == (
                "bisect context deps diff explain history list read redo restore review save search"
                " undo"
            )
            source.write_text("def total():\n    return 1\n")
            (mounted.root / "shop.py").write_text("from cart import total\n")
            good = await call("save", name="good", message="works")
            mounted.sh("sed -i s/1/2/ cart.py", actor="bot")
            bad = (await call("save"))["id"]

            assert (await call("list", grep="works"))["rows"][0]["id"] == str(good["id"])
            [row] = (await call("list", by="bot"))["rows"]
            assert "+    return 2" in (await call("diff", a=row["id"]))["text"]
            assert "+    return 2" in (await call("diff", a="good"))["text"]
            assert (await call("history", path="cart.py"))["versions"][0]["actor"] == "bot"
            assert "return 1" in (await call("read", path="cart.py", ref=good["id"]))["text"]
            assert (await call("explain", a="good", b=bad))["symbols"][0]["name"] == "total"
            (hunk,) = (await call("review"))["hunks"]
            assert (hunk["path"], hunk["actor"], hunk["start"]) == ("cart.py", "bot", 2)
            assert hunk["turns"] == [{"actor": "bot", "row": row["id"], "turn": None}]
            assert (await call("deps", path="cart.py"))["dependents"] == ["shop.py"]
            assert (await call("context", query="cart total"))["files"][0]["path"] == "cart.py"
            command = ["grep", "-q", "return 1", "cart.py"]
            assert (await call("bisect", good="good", bad=bad, command=command))["first_bad"] == bad

            for tool, arguments in (("restore", {"ref": "good"}), ("undo", {"by": "bot"})):
                preview = await call(tool, dry_run=True, **arguments)
                assert "return 2" in source.read_text()
                done = await call(tool, **arguments)
                assert done["changes"] == preview["changes"] != []
                assert "return 1" in source.read_text()
                await call("undo", ref=[done["row"]])

            mounted.ckptfs("guard", "cart.py")
            assert "cart.py is guarded" in await call.error("restore", ref="good")
            assert "Did you mean good" in await call.error("read", path="cart.py", ref="god")
            assert "outside" in await call.error("read", path="../x", ref="good")
            assert "offset" in await call.error("list", offset=-1)

    trio.run(main)


def test_replies_are_paged_and_the_server_may_start_before_the_mount(folder):
    text = "".join(f'{n} "é"\t€\n' for n in range(9000))
    names = {f"{n:03}{'x' * 200}" for n in range(150)}

    async def main():
        async with connected(folder) as call:
            assert "ckptfs mount" in await call.error("list")
            folder.mount()
            (folder.root / "big").write_text(text)
            (folder.root / os.fsdecode(b"\xff")).write_bytes(b"\0")
            for name in names:
                (folder.root / name).touch()
            for _ in range(4):
                last = folder.save()

            assert "".join(await call.pages("read", "text", path="big", ref="latest")) == text
            patch = "".join(await call.pages("diff", "text", a=1, paths=["big"]))
            assert patch.endswith("".join(f"+{line}\n" for line in text.splitlines()))
            pages = await call.pages("diff", "files", a=1, stat=True)
            paths = [file["path"] for files in pages for file in files]
            assert sorted(paths) == sorted(names | {"big", "\\udcff"})
            pages = await call.pages("list", "checkpoints", checkpoints=True, limit=2)
            ids = [entry["id"] for entries in pages for entry in entries]
            assert ids == list(range(last, 0, -1))

    trio.run(main)


def test_turns_and_an_undo_that_spares_the_person(mounted):
    mounted.sh("seq 3 >f")
    Agent(mounted).turn("go", "sed -i s/1/A/ f; echo new >g")
    mounted.sh("sed -i s/3/mine/ f")

    async def main():
        async with connected(mounted) as call:
            [turn] = (await call("list", turns=True))["turns"]
            assert (turn["prompt"], turn["changed"]) == ("go", "~ f, + g")
            patch = (await call("diff", turn=turn["id"], paths=["f"]))["text"]
            assert edited_lines(patch) == {"f": ["-1", "+A"]}
            assert len((await call("explain", turn="latest"))["files"]) == 2
            for arguments in ({}, {"paths": ["f"]}):
                assert "by user, not by you" in await call.error("undo", **arguments)
            preview = (await call("undo", turn="latest", patch=True))["text"]
            assert edited_lines(preview) == {"f": ["-A", "+1"], "g": ["-new"]}
            await call("undo", turn="latest", paths=["f"])
            assert mounted.sh("cat f g").stdout.split() == ["1", "2", "mine", "new"]
            await call("undo")
            assert mounted.sh("cat f").stdout.split() == ["A", "2", "mine"]
            await call("redo")
            assert mounted.sh("cat f").stdout.split() == ["1", "2", "mine"]
            mounted.ckptfs("undo", turn["id"])
            assert "last undo is by user" in await call.error("redo")
            with mounted.paused("recorder"):
                assert "may be missing" in (await call("list"))["stale"]

    trio.run(main)


def test_search_finds_deleted_text_and_takes_no_pattern(mounted):
    mounted.sh("seq -f 'Needle %g' 120 | iconv -t utf-16 >old; echo 'needle (a+)+$' >new")
    mounted.sh("rm old")

    async def main():
        async with connected(mounted) as call:
            pages = await call.pages("search", "lines", text="Needle")
            lines = [line for page in pages for line in page]
            assert sorted(line["line"] for line in lines) == list(range(1, 121))
            assert {(line["path"], line["gone"]) for line in lines} == {("old", True)}
            assert "Needle 1\n" in (await call("read", path="old", ref=lines[0]["ref"]))["text"]
            for asked in {"text": "(a+)+$"}, {"text": "NEEDLE", "ignore_case": True, "path": "new"}:
                assert [line["path"] for line in (await call("search", **asked))["lines"]] == [
                    "new"
                ]

    trio.run(main)
