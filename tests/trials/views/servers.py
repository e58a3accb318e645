"""The page's server and the editor's, asked as their scripts ask them.

Each front end has `opened`, which gives the diffs of a row's files, and `previewed`, which gives
the diffs that a control shows and a function that confirms it. That function returns a row's id.
"""

import base64
import contextlib
import json
import subprocess
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

from tests.support import BIN, clean_environment
from tests.trials.views.shown import (
    NO_LINES,
    Lines,
    ends_of,
    files_of_patch,
    is_in_git,
    lines_of_hunks,
)


class Refusal(Exception):
    pass


def _is_blocked(preview, options):
    is_stopped = preview["conflicts"] and not (
        options.get("markers") or "skip_conflicts" in options
    )
    return is_stopped or not preview["changes"]


class PageServer:
    name = "the page's server"

    def __init__(self, url):
        self._address = urlsplit(url)

    def ask(self, name, method="GET", **parameters):
        given = {key: "true" if it is True else it for key, it in parameters.items() if it}
        with contextlib.closing(HTTPConnection(self._address.netloc, timeout=120)) as connection:
            connection.request(method, f"/api/{name}?{self._address.query}&{urlencode(given)}")
            response = connection.getresponse()
            answer = json.loads(response.read())
        assert response.status < 500, answer
        if response.status != 200:
            raise Refusal(answer["cause"])
        return answer

    def _lines(self, **sources):
        diff = self.ask("diff", **sources)
        if diff["kind"] != "text":
            return NO_LINES
        old, new, found = diff["old"].split("\n"), diff["new"].split("\n"), Lines({}, {})
        for old_start, removed, new_start, added in diff["edits"]:
            found.removed.update({n + 1: old[n] for n in range(old_start, old_start + removed)})
            found.added.update({n + 1: new[n] for n in range(new_start, new_start + added)})
        return found

    def opened(self, row, expected):
        files = self.ask("work", **row["selection"])["files"]
        found = {}
        for file in filter(lambda file: file["type"] != "directory", files):
            lines = self._lines(**row["selection"], path=file["path"], change=file["change"])
            counts = file["added"] or 0, file["removed"] or 0
            assert counts == (len(lines.added), len(lines.removed)), file
            found[ends_of(file)] = lines
        return found

    def previewed(self, control):
        action, options = control.action, control.options
        path, original = [*options.get("paths", ()), None, None][:2]
        parameters = {key: it for key, it in options.items() if key not in ("paths", "ids")}
        parameters |= {"original": original, "skip": parameters.pop("skip_conflicts", None)}
        parameters |= {"path": options.get("path", path), "ids": ",".join(options.get("ids", ()))}
        route = action.replace("_", "-")
        preview = self.ask(route, "POST", **parameters, preview=True)
        if _is_blocked(preview, options):
            return None
        shown = {}
        for change in preview["changes"]:
            old, new = ends_of(change)
            if is_in_git(change["path"]):
                continue
            if action.startswith("restore"):
                sides = {"from": old and "now", "to": new and options["ref"]}
                name = options.get("path", change["path"])
                shown[old, new] = self._lines(path=name, old_path=old, **sides)
            else:
                shown[old, new] = lines_of_hunks(preview["patches"].get(change["path"], ""))
        return shown, lambda: self.ask(route, "POST", **parameters, plan=preview["plan"])["row"]


class EditorServer:
    name = "the editor's server"

    def __init__(self, root):
        self._root = str(root)
        self._child = subprocess.Popen(
            [f"{BIN}/ckptfs", "setup", "vscode", "--serve"],
            cwd="/",
            env=clean_environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def close(self):
        self._child.communicate(timeout=60)

    def call(self, method, **given):
        request = {"id": 1, "method": method, "folder": self._root, "arguments": given}
        print(json.dumps(request), file=self._child.stdin, flush=True)
        answer = json.loads(self._child.stdout.readline())
        if "cause" in answer:
            assert "Output panel" not in answer["hint"], answer
            raise Refusal(answer["cause"])
        return answer["result"]

    def opened(self, row, expected):
        """The editor makes its own diff of two sides, so they need only fit the expected one."""
        selection, found = row["selection"], {}
        for file in self.call("of_row", selection=selection)["files"]:
            if file["type"] == "directory":
                continue
            source = {"selection": selection, "path": file["path"], "change": file["change"]}
            old, new = (
                base64.b64decode(self.call("content", path=file["path"], source=source | side))
                for side in ({"side": 0}, {"side": 1})
            )
            lines = expected.get(ends_of(file), NO_LINES)
            fits = b"\0" in old + new or (
                lines.applied_to(old.decode().splitlines()) == new.decode().splitlines()
            )
            found[ends_of(file)] = lines if fits else (old, new)
        return found

    def previewed(self, control):
        asked = {"action": control.action, "options": control.options | {"patch": True}}
        preview = self.call("act", **asked)
        if _is_blocked(preview, control.options):
            return None
        shown = files_of_patch(preview["patch"])
        return shown, lambda: self.call("act", **asked, plan=preview["plan"])["row"]
