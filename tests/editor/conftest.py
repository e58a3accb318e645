"""One editor, one window and one mount for a whole module."""

import pytest
from playwright.sync_api import expect

from ckptfs import Workspace
from tests.editor import code_server
from tests.support import Folder
from tests.web.browser import chromium

PATIENCE_MS = 60_000
CART = '''"""The shopping cart."""

TAX = 0.2


class Cart:
    def __init__(self):
        self.items = []

    def add(self, item, count=1):
        self.items.append((item, count))

    def clear(self):
        print("clearing")
        self.items.clear()

    def total(self):
        net = sum(item.price * count for item, count in self.items)
        return net * (1 + TAX)
'''


@pytest.fixture(scope="module")
def work(module_home, tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("editor") / "shop")
    (folder.root / "cart.py").write_text(CART)
    return folder


@pytest.fixture(scope="module")
def opened(module_home, work):
    """The folder, not mounted, in an editor that `setup` has put the extension in."""
    expect.set_options(timeout=PATIENCE_MS)
    work.ckptfs("setup", "vscode", env=code_server.on_path(module_home))
    with code_server.serving(module_home) as address, chromium(module_home) as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.set_default_timeout(PATIENCE_MS)
        page.set_extra_http_headers({"Accept-Encoding": "identity"})  # It spares seconds of gzip.
        page.on("dialog", lambda dialog: dialog.accept())
        page.add_init_script(code_server.STILL + code_server.KEEP_FOCUS)
        page.goto(f"{address}?folder={work.root}")
        yield code_server.Window(page)


def trust(window):
    window.page.get_by_role("button", name="Yes, I trust").click()


@pytest.fixture
def window(opened, work):
    """Mounted, with the extension's views, and nothing open or left to review."""
    if work.ckptfs("status", check=False).returncode:
        trust(opened)
        with opened.reloading():
            opened.press(opened.notice("is not protected"), "Mount")
    with Workspace(work.root) as workspace:
        workspace.review_keep(hunk.id for file in workspace.review() for hunk in file.hunks)
    opened.close_editors()
    opened.clear_notices()
    if not opened.rows("Checkpoints", "").count():
        opened.status.click()
        expect(opened.page.locator(".sidebar:focus-within")).to_contain_text("Checkpoints")
    return opened
