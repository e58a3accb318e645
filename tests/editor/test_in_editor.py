"""The extension in a real editor. One window serves all tests; each keeps to files of its own."""

import re

import pytest
from playwright.sync_api import expect

from ckptfs import Workspace
from ckptfs.recorder import processes
from tests.editor import code_server
from tests.support import Folder, wait_for
from tests.turns import Agent
from tests.web.browser import chromium
from tests.web.conftest import home  # noqa: F401 - one for the whole module

pytestmark = [pytest.mark.xdist_group("editor"), pytest.mark.timeout(600)]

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
CHECK = '        if count < 1:\n            raise ValueError("count must be positive")\n'


@pytest.fixture(scope="module")
def work(home, tmp_path_factory):  # noqa: F811
    folder = Folder(tmp_path_factory.mktemp("editor") / "shop")
    (folder.root / "cart.py").write_text(CART)
    return folder


@pytest.fixture(scope="module")
def opened(home, work):  # noqa: F811
    """The folder, not mounted, in an editor that `setup` has put the extension in."""
    expect.set_options(timeout=PATIENCE_MS)
    work.ckptfs("setup", "vscode", env=code_server.on_path(home))
    with code_server.serving(home) as address, chromium(home) as browser:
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


def test_mounting_replaces_what_was_left_underneath(opened, work):
    window = opened
    window.page.get_by_role("button", name="No, I don't trust").click()
    expect(window.status).to_contain_text("not trusted")
    window.status.click()
    window.press(window.notice("have not trusted"), "Manage Trust")
    window.page.get_by_role("button", name="Trust", exact=True).click()
    expect(window.notice("shop is not protected")).to_be_visible()
    window.page.get_by_role("button", name="Close Modal Editor").click()
    expect(window.status).to_contain_text("Not protected")
    window.clear_notices()  # Otherwise the next notice could replace this one under the mouse.
    window.page.keyboard.press("Control+Backquote")
    expect(window.terminal).to_contain_text("shop")
    window.status.click()
    with window.reloading():
        window.press(window.notice("shop is not protected"), "Mount")
    assert work.json("status")["protected"]
    wait_for(lambda: processes.underneath(str(work.root)) == ([], []))
    inside = {use.process.name for use in processes.uses(str(work.root))}
    assert "bash" in inside
    assert "ckptfs" not in inside  # The child process. The mount's own are named python.
    window.page.get_by_role("button", name="Hide Panel").click()
    expect(window.page.locator(".part.panel")).to_be_hidden()


def test_keep_one_hunk_and_undo_another(window, work):
    path, agent = work.root / "cart.py", Agent(work)
    checked = CART.replace("        self.items.append", CHECK + "        self.items.append")
    rounded = checked.replace("net * (1 + TAX)", "round(net * (1 + TAX), 2)")
    agent.turn("Remove the debug output", "sed -i /print/d cart.py")
    agent.prompt("Validate counts and round totals")
    agent.sh("cat >cart.py", input=rounded.replace('        print("clearing")\n', ""))
    agent.sh("mkdir tests; echo 'from cart import Cart' >tests/test_cart.py")
    agent.stop()
    work.sh("sed -i 's/0.2/0.19/' cart.py")
    expect(window.status).to_contain_text("4 to review")
    expect(window.rows("Review", "Validate counts")).to_contain_text("claude · 3 hunks")
    window.click_row(window.rows("Review", "2 hunks"), window.lenses("Keep"))
    expect(window.lenses("Keep")).to_have_count(3)
    expect(window.page.locator(".glyph-margin-widgets .cgmr")).to_have_count(4)
    window.photograph("review")
    window.line("round(net").get_by_text("round").hover()
    expect(window.hover).to_contain_text(re.compile(r"by claude · t\d+ · for “Validate counts"))
    expect(window.hover).to_contain_text("return net * (1 + TAX)")
    window.look_away()

    window.lenses("+1 \N{MINUS SIGN}1").click()
    expect(window.original).to_contain_text('print("clearing")')
    expect(window.original).to_contain_text("TAX = 0.19")
    window.photograph("diff")
    window.click_row(window.rows("Review", "2 hunks"), window.lenses("Keep"))

    window.lenses("Keep").first.click()
    expect(window.status).to_contain_text("3 to review")
    expect(window.lenses("Keep")).to_have_count(2)  # The lines move up when a lens goes.
    window.line("def add").click()
    for number in (16, 20):
        window.page.keyboard.press("Control+Alt+]")
        expect(window.cursor(number)).to_be_visible()
    window.page.keyboard.press("Control+Alt+u")
    expect(window.status).to_contain_text("2 to review")
    expect(window.line("return net *")).to_be_visible()
    assert path.read_text() == checked.replace("0.2", "0.19").replace(
        '        print("clearing")\n', ""
    )
    expect(window.lenses("Keep")).to_have_count(1)
    window.line("raise ValueError").get_by_text("raise").hover()
    expect(window.hover).to_contain_text(re.compile("Written by claude · .* · for “Validate"))


def test_reformatting_is_one_hunk_and_two_turns_are_both_named(window, work):
    work.sh("seq -f v%g=0 12 >folded.py")
    path, agent = work.root / "folded.py", Agent(work)
    original = path.read_text()
    agent.turn("Tidy", "sed -i '2s/=/ = /; 11s/=/ = /' folded.py")
    agent.turn("Raise", "sed -i 6s/0/1/ folded.py")
    agent.turn("Again", "sed -i 6s/1/2/ folded.py")
    row = window.rows("Review", "folded.py").first
    window.click_row(row, window.lenses("Keep"))
    expect(window.lenses("claude: Raise · claude: Again")).to_be_visible()
    expect(window.page.locator(".glyph-margin-widgets .cgmr")).to_have_count(1)
    window.lenses("Reformatted in 2 places").click()
    expect(window.original).to_contain_text("v11=0")
    window.click_row(row, window.lenses("Undo"))
    window.lenses("Undo").first.click()
    expect(window.status).to_contain_text("1 to review")
    assert path.read_text() == original.replace("v6=0", "v6=2")


def test_an_unsaved_buffer_is_never_overwritten(window, work):
    path = work.root / "notes.txt"
    work.sh("printf 'one\\ntwo\\nthree\\n' >notes.txt")
    Agent(work).turn("Shout", "sed -i s/three/THREE/ notes.txt")
    window.click_row(window.rows("Review", "notes.txt"), window.cursor(3))
    expect(window.lenses("Undo")).to_be_visible()
    window.line("one").click()
    window.page.keyboard.type("\nmine")
    window.line("THREE").click()  # The hunk has moved with its line.
    window.page.keyboard.press("Control+Alt+u")
    expect(window.notice("unsaved edits in notes.txt")).to_be_visible()
    window.clear_notices()
    row = window.rows("Checkpoints", "Shout")
    window.choose(row, "Restore to Here", window.notice("unsaved edits in notes.txt"))
    assert path.read_text() == "one\ntwo\nTHREE\n"
    window.line("THREE").click()
    window.page.keyboard.press("Control+s")
    expect(window.rows("Checkpoints", "").first).to_contain_text(
        re.compile(r"c\d+.* · edited in code-server.*user.*notes.txt")
    )
    window.lenses("Undo").click()
    expect(window.line(re.compile("three"))).to_be_visible()
    assert path.read_text() == "one\nmine\ntwo\nthree\n"


def test_a_turn_is_shown_explained_named_and_restored(window, work):
    work.sh("printf 'def pay():\\n    pass\\n' >pay.py; echo KEY=1 >keys.txt")
    Agent(work).turn("Add refunds", "printf 'def refund():\\n    pass\\n' >>pay.py", "rm keys.txt")
    row = window.rows("Checkpoints", "Add refunds")
    window.choose(row, "Open Changes", window.page.locator(".multiDiffEntry"))
    expect(window.page.locator(".multiDiffEntry", has_text="keys.txt")).to_contain_text("KEY=1")
    expect(window.page.locator(".multiDiffEntry", has_text="pay.py")).to_contain_text("refund")
    window.photograph("changes")
    window.choose(row, "Explain", window.page.locator(".tab", has_text="Explanation"))
    expect(window.text).to_contain_text("+ refund")
    window.choose(row, "Name", window.box)
    window.box.fill("refunds")
    window.box.press("Enter")
    wait_for(lambda: work.checkpoint("refunds").exists())

    window.choose(row, "Restore to Here", window.dialog)
    expect(window.dialog).to_contain_text(re.compile(r"keys.txt.*pay.py", re.S))
    window.photograph("restore")
    assert not (work.root / "keys.txt").exists()
    window.press(window.dialog, "Restore")
    expect(window.notice("Restored the files")).to_be_visible()
    assert (work.root / "keys.txt").read_text() == "KEY=1\n"
    assert "refund" not in (work.root / "pay.py").read_text()
    window.press(window.notice("Restored the files"), "Take Back")
    expect(window.notice("Undid that")).to_be_visible()
    assert "refund" in (work.root / "pay.py").read_text()

    window.run("ckptfs: Deleted Files")
    window.pick("keys.txt")
    window.press(window.dialog, "Restore")
    wait_for((work.root / "keys.txt").exists)

    window.choose(row, "Restore the Conversation", window.box)
    window.pick("Only the conversation")
    window.press(window.dialog, "Restore")
    expect(window.notice("To resume the conversation")).to_contain_text("claude")


def test_a_conflict_and_an_older_version(window, work):
    work.sh("echo first >a.txt; echo first >b.txt")
    Agent(work).turn("Reword both", "echo second >a.txt; echo second >b.txt")
    work.sh("echo third >a.txt")
    expect(window.rows("Checkpoints", "echo third")).to_be_visible()  # It moves the others down.
    window.choose(window.rows("Checkpoints", "Reword both"), "Undo These Changes", window.dialog)
    expect(window.dialog).to_contain_text(re.compile("1 conflict.*conflict in a.txt", re.S))
    window.press(window.dialog, "Undo the Rest")
    window.press(window.dialog, "Undo")
    expect(window.notice("Undid")).to_be_visible()
    assert work.sh("cat a.txt b.txt").stdout == "third\nfirst\n"

    window.open(work.root / "a.txt")
    window.run("ckptfs: Versions of This File")
    window.pick("claude")
    expect(window.original).to_contain_text("second")
    window.page.get_by_role("button", name="Restore This Version").click()
    window.press(window.dialog, "Restore")
    wait_for(lambda: (work.root / "a.txt").read_text() == "second\n")


def test_prompts_and_names_stay_text(window, work):
    prompt, name = "$(bug) [a](command:x) <b>c</b> **d** www.e.invalid", "[a](command:x).txt"
    agent = Agent(work)
    agent.prompt(prompt)
    agent.sh(f"echo word >'{name}'")
    expect(window.rows("Review", prompt)).to_be_visible()
    window.click_row(window.rows("Review", name), window.lenses("new file"))
    expect(window.lenses("new file")).to_contain_text("(bug) [a](command:x) <b>c</b>")
    window.line("word").get_by_text("word").hover()
    expect(window.hover).to_contain_text(prompt)
    expect(window.hover.locator("a, b, strong, .codicon-bug")).to_have_count(0)
    window.look_away()
    window.lenses("Undo").click()
    expect(window.dialog).to_contain_text("claude is still at work")
    window.press(window.dialog, "Undo")
    expect(window.notice("Undid 1 hunk")).to_contain_text("(command:x).txt")
    expect(
        window.notice("Undid 1 hunk").locator(".notification-list-item-message a")
    ).to_have_count(0)
    agent.stop()


def test_the_timeline_is_served(window):
    window.run("ckptfs: Open Timeline")
    address = re.search(r"http\S+", window.notice("The timeline is at").inner_text())[0]
    assert window.page.request.get(address).ok


def test_a_missing_program_is_named(window, home):  # noqa: F811
    code_server.configure(home, "Machine", {"ckptfs.path": f"{home}/gone"})
    expect(window.notice("gone: it was not found")).to_contain_text("set ckptfs.path")
    expect(window.status).to_contain_text("cannot run")
    code_server.configure(home, "Machine", {})
    expect(window.status).to_contain_text("Protected")


def test_a_killed_mount_is_named_and_mounted_again(window, work):
    work.sh("echo before >live.txt")
    window.open(work.root / "live.txt")
    window.line("before").click()
    window.page.keyboard.type(" and unsaved")
    expect(window.text).to_contain_text("before and unsaved")
    window.page.keyboard.press("Control+Backquote")
    expect(window.terminal).to_contain_text("shop")
    with work.paused("keeper"):
        work.kill("server", "recorder", "keeper")
    expect(window.status).to_contain_text("the mount died")
    window.photograph("dead")
    with window.reloading():
        window.press(window.notice("has died"), "Mount Again")
    expect(window.text).to_contain_text("before and unsaved")
    expect(window.terminal).to_contain_text("shop")
    window.page.locator(".xterm-screen:visible").click()
    window.page.keyboard.type("cat live.txt\n")
    expect(window.terminal).to_contain_text("before")
    window.run("File: Revert File")
    expect(window.text).not_to_contain_text("unsaved")
    Agent(work).turn("Go on", "echo after >>live.txt")
    expect(window.line("after")).to_be_visible()
    expect(window.lenses("Keep")).to_have_count(1)
    work.unmount()
    expect(window.status).to_contain_text("Not protected")
    window.page.reload()
    expect(window.notice("shop is not protected")).to_be_visible()
