"""Opens each view of the page in Firefox, and undoes one turn there.

It needs `firefox-esr` or `firefox`, and `geckodriver`, on the PATH.
"""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from http.client import HTTPConnection
from pathlib import Path

from tests.agents.replay import Claude
from tests.support import Folder, wait_for
from tests.web.browser import serving

OFFLINE = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}
# Each view, and something that it shows once it has loaded.
VIEWS = {
    "": (".code.new .syntax-constant", "20"),
    "work?turn=latest&tab=meaning": (".meaning .item", "total"),
    "work?turn=latest&tab=conversation": (".message p", "It is raised."),
    "checkpoint?ref=1": ("h1", "first copy"),
    "compare?from=1&to=now": (".code mark", "20"),
    "review": (".hunk .code.new", "20"),
    "file?path=cart.py": (".about", "Version 2 of 2"),
    "deleted": (".deleted .path", "notes"),
    "guards": (".muted", "Nothing is guarded"),
    "status": ("h1", "Protected"),
    "settings": (".setting", "keep_daily"),
}
TEXTS = "return [...document.querySelectorAll(arguments[0])].map((one) => one.textContent)"
PATIENCE = 60


class Firefox:
    """One session of WebDriver, which is JSON over HTTP."""

    def __init__(self, port, program):
        self._port, self._session = port, ""
        options = {"binary": program, "args": ["-headless"], "prefs": OFFLINE}
        started = self.send("", capabilities={"alwaysMatch": {"moz:firefoxOptions": options}})
        self._session = f"/{started['sessionId']}"
        self.send("/window/rect", width=1300, height=760)
        self.version = started["capabilities"]["browserVersion"]

    def send(self, command, method="POST", **body):
        with contextlib.closing(HTTPConnection("127.0.0.1", self._port, PATIENCE)) as connection:
            target = f"/session{self._session}{command}"
            connection.request(method, target, json.dumps(body) if method == "POST" else None)
            response = connection.getresponse()
            value = json.loads(response.read())["value"]
        assert response.status == 200, value
        return value

    def close(self):
        self.send("", "DELETE")

    def texts(self, selector):
        return self.send("/execute/sync", script=TEXTS, args=[selector])

    def await_text(self, selector, text):
        try:
            wait_for(lambda: any(text in each for each in self.texts(selector)), PATIENCE)
        except AssertionError:
            sys.exit(f"No {selector} has {text!r}. The page says: {self.texts('body')}")

    def press(self, selector):
        wait_for(lambda: self.texts(selector), PATIENCE)
        [element] = self.send("/element", using="css selector", value=selector).values()
        self.send(f"/element/{element}/click")


@contextlib.contextmanager
def firefox(program):
    command = ["geckodriver", "--host", "127.0.0.1", "--port", "0", "--log", "info"]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen(command, **output) as driver:
        try:
            port = int(re.search(r":(\d+)$", driver.stdout.readline().strip())[1])
            with contextlib.closing(Firefox(port, program)) as browser:
                yield browser
        finally:
            driver.terminate()


def visit(browser, url, folder):
    for view, (selector, text) in VIEWS.items():
        browser.send("/url", url="about:blank")
        browser.send("/url", url=f"{url}#/{view}")
        browser.await_text(f"#view {selector}", text)
        browser.await_text("#timeline .prompt", "raise the fee")
        assert not browser.texts("#view [role=alert]"), view
        print(f"opens: #/{view}")
    browser.press(".card[data-kind=turn] .head > button")
    browser.await_text("dialog .code.new", "10")
    browser.press("dialog footer .primary:enabled")
    browser.await_text(".toast", "Undid the work in cart.py, notes")
    assert "10" in (folder.root / "cart.py").read_text()
    assert (folder.root / "notes").read_text() == "mine\n"
    browser.await_text(".card[data-kind=turn] .badge", "undone")
    print(f"An undo works in Firefox {browser.version}.")


def main():
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not (program and shutil.which("geckodriver")):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory(prefix="ckptfs-trial-") as top:
        os.environ |= {"HOME": top, "CKPTFS_HOME": f"{top}/ckptfs"}
        folder = Folder(Path(top, "work"))
        (folder.root / "cart.py").write_text("def total(items):\n    return sum(items) + 10\n")
        (folder.root / "notes").write_text("mine\n")
        folder.mount()
        try:
            script = "sed -i s/10/20/ cart.py; rm notes"
            Claude(folder, top).start().turn("raise the fee", "It is raised.", shell=script).play()
            folder.sync()
            with serving(folder) as url, firefox(os.path.realpath(program)) as browser:
                visit(browser, url, folder)
        finally:
            folder.unmount(force=True)


if __name__ == "__main__":
    main()
