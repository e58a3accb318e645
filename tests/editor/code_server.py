"""A running code-server, and its window as a person uses it."""

import contextlib
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support import BIN, clean_environment, wait_for

PROGRAM = os.environ.get("CKPTFS_TEST_CODE_SERVER")
PICTURES = os.environ.get("CKPTFS_TEST_PICTURES")
SETTINGS = {
    "chat.disableAIFeatures": True,
    "editor.cursorBlinking": "solid",
    "editor.minimap.enabled": False,
    "editor.occurrencesHighlight": "off",
    "editor.stickyScroll.enabled": False,
    "extensions.autoCheckUpdates": False,
    "extensions.ignoreRecommendations": True,
    "files.autoSave": "off",
    "git.enabled": False,
    "remote.autoForwardPorts": False,
    "telemetry.telemetryLevel": "off",
    "terminal.integrated.gpuAcceleration": "off",
    "window.autoDetectColorScheme": True,
    "workbench.reduceMotion": "on",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
}
STILL = """
addEventListener("DOMContentLoaded", () => {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync("*, ::before, ::after { animation: none !important }");
  document.adoptedStyleSheets.push(sheet);
});
"""
"""With no GPU, drawing spinners and progress bars takes the processor from the work they await."""


def on_path(home):
    """A PATH with a `code-server` that keeps its extensions in `home`, and not beside itself."""
    if not PROGRAM:
        pytest.skip("scripts/test installs code-server, and sets CKPTFS_TEST_CODE_SERVER")
    launcher = home / "bin/code-server"
    launcher.parent.mkdir(exist_ok=True)
    launcher.write_text(
        f'#!/bin/sh\nPATH={Path(PROGRAM).parent}:$PATH\nexport EXTENSIONS_GALLERY="{{}}"\n'
        f'exec {PROGRAM} --extensions-dir {home}/extensions "$@"\n'
    )
    launcher.chmod(0o755)
    return {"PATH": f"{launcher.parent}:{BIN}:/usr/bin:/bin"}


def configure(home, scope, settings):
    path = home / ".local/share/code-server" / scope / "settings.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(settings))


@contextlib.contextmanager
def serving(home):
    """Yields its address."""
    configure(home, "User", SETTINGS)
    configure(home, "Machine", {})
    log = home / "code-server.log"
    options = "--auth none --bind-addr 127.0.0.1:0 --disable-telemetry --disable-update-check"
    with (
        log.open("w") as output,
        subprocess.Popen(
            ["code-server", *options.split(), "--disable-proxy"],
            cwd=home,
            env=clean_environment(SHELL="/bin/bash", **on_path(home)),
            stdout=output,
            stderr=output,
            start_new_session=True,
        ) as server,
    ):
        try:
            yield wait_for(lambda: re.search(r"listening on (http\S+)", log.read_text()), 90)[1]
        finally:
            os.killpg(server.pid, signal.SIGKILL)


class Window:
    def __init__(self, page):
        self.page = page
        self.status = page.locator('[id="ckptfs.ckptfs.status"]')
        self.dialog = page.locator(".monaco-dialog-box")
        self.text = page.locator(".editor-instance .view-lines:visible").last
        self.hover = page.locator(".monaco-hover:visible")
        self.terminal = page.locator(".xterm-rows:visible")

    def pick(self, text):
        box = self.page.locator(".quick-input-widget")
        box.locator(".monaco-list-row", has_text=text).first.click()

    def type_in_box(self, text):
        self.page.locator(".quick-input-box input").fill(text)

    def run(self, command):
        self.page.keyboard.press("F1")
        self.type_in_box(f">{command}")
        self.pick(command)

    def open(self, path):
        """By its whole path: a name is looked up in a list that may be older than the file."""
        self.page.keyboard.press("F1")
        self.type_in_box(str(path))
        self.pick(path.name)
        expect(self.page.locator(".tab.active")).to_contain_text(path.name)

    def notice(self, text):
        return self.page.locator(".notifications-toasts .notification-list-item", has_text=text)

    def press(self, within, button):
        within.get_by_role("button", name=button, exact=True).click()

    def lenses(self, text):
        return self.page.locator(".codelens-decoration a:visible", has_text=text)

    def line(self, text):
        return self.text.locator(".view-line", has_text=text)

    def rows(self, view, text):
        tree = self.page.get_by_role("tree", name=view, exact=True)
        return tree.locator(".monaco-list-row", has_text=text)

    def choose(self, row, action):
        """From a row's menu, which is whole once a turn has ended."""
        # A choice that is made while the list is drawn again is refused.
        listed, seen = self.rows("Checkpoints", ""), None
        while seen != (seen := listed.all_inner_texts()):
            self.page.wait_for_timeout(2000)
        row.filter(has_not_text="under way").click(button="right")
        item = self.page.get_by_role("menuitem", name=action)
        item.hover()
        expect(item).to_be_focused()
        self.page.keyboard.press("Enter")

    def look_away(self):
        self.page.mouse.move(0, 0)
        expect(self.hover).to_have_count(0)

    @contextlib.contextmanager
    def reloading(self):
        with self.page.expect_event("load"):
            yield
        expect(self.status).to_contain_text("Protected")

    def photograph(self, name):
        """In light and dark, into the folder that CKPTFS_TEST_PICTURES names, if it does."""
        if PICTURES:
            for scheme, mark in (("dark", "vs-dark"), ("light", "vs")):
                self.page.emulate_media(color_scheme=scheme)
                expect(self.page.locator(f".monaco-workbench.{mark}")).to_be_visible()
                self.page.wait_for_timeout(1000)
                self.page.screenshot(path=f"{PICTURES}/{name}-{scheme}.png")
