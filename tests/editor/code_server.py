"""A running code-server, and its window as a person uses it."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import Error, expect

from tests.support import BIN, clean_environment, wait_for

PROGRAM = os.environ.get("CKPTFS_TEST_CODE_SERVER")
PICTURES = os.environ.get("CKPTFS_TEST_PICTURES")
ATTEMPTS = 10
MENU_PATIENCE_MS = 5000
SETTINGS = {
    "breadcrumbs.enabled": False,
    "chat.disableAIFeatures": True,
    "editor.colorDecorators": False,
    "editor.cursorBlinking": "solid",
    "editor.folding": False,
    "editor.links": False,
    "editor.minimap.enabled": False,
    "editor.occurrencesHighlight": "off",
    "editor.quickSuggestions": {"other": "off"},
    "editor.stickyScroll.enabled": False,
    "extensions.autoCheckUpdates": False,
    "extensions.ignoreRecommendations": True,
    "files.autoSave": "off",
    "git.enabled": False,
    "remote.autoForwardPorts": False,
    "telemetry.telemetryLevel": "off",
    "terminal.integrated.gpuAcceleration": "off",
    "window.autoDetectColorScheme": True,
    "workbench.hover.delay": 10**6,  # A row's tooltip would cover the row below it.
    "workbench.quickOpen.closeOnFocusLost": False,
    "workbench.reduceMotion": "on",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
}
KEYS = {
    "workbench.action.closeAllEditors": "Alt+1",
    "notifications.clearAll": "Alt+2",
    "workbench.action.files.revert": "Alt+3",
    "workbench.action.keepEditor": "Alt+4",
}
"""A key is quicker than the palette, which is kept for the extension's commands."""
BUILT_IN = ("diff", "media-preview", "python", "theme-defaults", "theme-seti")
"""Of the editor's own extensions, the tests need these. The others would slow each load."""
STILL = """
addEventListener("DOMContentLoaded", () => {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync("*, ::before, ::after { animation: none !important }");
  document.adoptedStyleSheets.push(sheet);
});
"""
"""With no GPU, drawing spinners and progress bars takes the processor from the work they await."""
KEEP_FOCUS = """
const focus = HTMLElement.prototype.focus;
HTMLElement.prototype.focus = function (options) {
  if (!new Error().stack.includes(".doRefresh")) focus.call(this, options);
};
"""
"""VS Code's `TreeView.doRefresh` focuses a list that it believes to have the focus, and learns of a
loss only from a timer. A list that is drawn again before that timer has run would take the focus
from the palette, a menu or an editor."""
MARKED = """lines => {
  const top = (element) => element.getBoundingClientRect().top;
  const marks = [...lines.closest(".monaco-editor").querySelectorAll(".cgmr")].map(top);
  const marked = [...lines.children].filter((line) => marks.includes(top(line)));
  return marked.sort((a, b) => top(a) - top(b)).map((line) => line.textContent);
}"""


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


def configure(home, scope, settings, name="settings.json"):
    path = home / ".local/share/code-server" / scope / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(settings))


@contextlib.contextmanager
def serving(home):
    """Yields its address."""
    configure(home, "User", SETTINGS | {"terminal.integrated.commandsToSkipShell": list(KEYS)})
    configure(home, "Machine", {})
    keys = [{"key": key.lower(), "command": command} for command, key in KEYS.items()]
    configure(home, "User", keys, "keybindings.json")
    every, needed = next(Path(PROGRAM).parents[1].glob("*/*/lib/vscode/extensions")), home / "own"
    for name in BUILT_IN:
        shutil.copytree(every / name, needed / name)
    log = home / "code-server.log"
    options = "--auth none --bind-addr 127.0.0.1:0 --disable-telemetry --disable-update-check"
    with (
        log.open("w") as output,
        subprocess.Popen(
            [
                "code-server",
                *options.split(),
                "--disable-proxy",
                "--builtin-extensions-dir",
                needed,
            ],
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
        self.box = page.locator(".quick-input-box input")
        self.choices = page.locator(".quick-input-widget .monaco-list-row")
        self.original = page.locator(".editor.original")
        self.hover = page.locator(".monaco-hover:visible")
        self.marks = page.locator(".glyph-margin-widgets .cgmr")
        self.terminal = page.locator(".xterm-rows:visible")

    def pick(self, text):
        self.choices.filter(has_text=text).first.click()

    def run(self, command):
        """The palette is opened by a click, since an image that is loading swallows keys."""
        self.page.locator(".command-center-quick-pick").click()
        self.box.fill(f">{command}")
        self.pick(command)

    def key(self, command):
        self.page.keyboard.press(KEYS[command])

    def open(self, path):
        """By its whole path: a name is looked up in a list that may be older than the file."""
        self.page.keyboard.press("F1")
        self.box.fill(str(path))
        self.pick(path.name)
        editor = self.page.locator(f'.monaco-editor[data-uri$="/{path.name}"]:focus-within')
        expect(editor).to_be_visible()

    def close_editors(self):
        self.key("workbench.action.closeAllEditors")
        expect(self.page.locator(".tabs-container .tab")).to_have_count(0)

    def clear_notices(self):
        self.key("notifications.clearAll")
        expect(self.notice("")).to_have_count(0)

    def cursor(self, line):
        return self.page.locator('[id="status.editor.selection"]', has_text=f"Ln {line},")

    def tab(self, text):
        return self.page.locator(".tab.active", has_text=text)

    def notice(self, text):
        return self.page.locator(".notifications-toasts .notification-list-item", has_text=text)

    def press(self, within, button):
        within.get_by_role("button", name=button, exact=True).click()

    def enter(self, text):
        self.box.fill(text)
        self.box.press("Enter")
        expect(self.box).to_be_hidden()

    def marked(self):
        """The text of each line that has a mark in the gutter."""
        return self.text.evaluate(MARKED)

    def lenses(self, text):
        return self.page.locator(".codelens-decoration a:visible", has_text=text)

    def line(self, text):
        return self.text.locator(".view-line", has_text=text)

    def rows(self, view, text):
        tree = self.page.locator(f'[role="tree"][aria-label="{view}"]')
        return tree.locator(".monaco-list-row", has_text=text)

    def click_row(self, row, outcome):
        self._insist(row.click, outcome)

    def choose(self, row, action, outcome):
        """This takes an action from a row's menu, which is whole once a turn has ended."""

        def act():
            item = self.page.get_by_role("menuitem", name=action)
            wait_for(lambda: self._point_at(item, row.filter(has_not_text="under way")), 120)
            self.page.keyboard.press("Enter")

        self._insist(act, outcome)

    def _point_at(self, item, row):
        """This fails if an editor that finishes opening closes the menu, or if the list moves
        during the click, which gives the menu of another row."""
        row.click(button="right")
        try:
            item.hover(timeout=MENU_PATIENCE_MS)
            expect(item).to_be_focused(timeout=MENU_PATIENCE_MS)
            expect(row).to_contain_class("focused", timeout=MENU_PATIENCE_MS)
        except (Error, AssertionError):
            self.page.keyboard.press("Escape")
            return False
        return True

    def _insist(self, act, outcome):
        """A row cannot be used while its list is drawn again, which may be at any time. A notice
        then says so, and only then is the action repeated. `outcome` must not be in view yet."""
        refusal = self.notice(re.compile("The list changed just then|Actual command not found"))
        for _ in range(ATTEMPTS):
            act()
            expect(outcome.or_(refusal).filter(visible=True).first).to_be_visible()
            if not refusal.count():
                return
            self.clear_notices()
        pytest.fail("The editor refused the row each time.")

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
