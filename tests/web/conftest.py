"""A browser, a mount and a server for each module. Each test keeps to paths of its own."""

import pytest
from playwright.sync_api import expect

from tests.support import Folder
from tests.web.browser import chromium, serving

PATIENCE_MS = 30_000
# The page looks for changes once a second. Tests that wait for that would mostly be idle.
QUICKER_WATCH = """
const [later, now] = [setTimeout, performance.now.bind(performance)];
window.setTimeout = (call, ms, ...rest) => later(call, ms <= 1000 ? ms / 5 : ms, ...rest);
performance.now = () => 3 * now();
"""


@pytest.fixture(scope="module", autouse=True)
def home(module_home):
    return module_home


@pytest.fixture(scope="module")
def work(home, tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("web") / "work")
    return folder.configure(mode="manual", idle_time="1h", interval_time="1h").mount()


@pytest.fixture(scope="module")
def url(work):
    with serving(work) as address:
        yield address


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """It ends with the module: every mount reads all processes' maps, and Chromium's are long."""
    expect.set_options(timeout=PATIENCE_MS)
    with chromium(tmp_path_factory.mktemp("browser"), light=True) as running:
        yield running


@pytest.fixture
def page(browser, url):
    """Fails the test on a script error, a pop-up, a breach of the policy or a foreign request."""
    faults = []
    origin = url.partition("/?")[0]
    with browser.new_context(viewport={"width": 1700, "height": 900}) as context:
        context.add_init_script(QUICKER_WATCH)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: origin in sent.url or faults.append(sent.url))
        page.on("response", lambda answer: answer.status < 500 or faults.append(answer.url))
        yield page
    assert not faults
