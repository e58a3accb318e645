"""The extension in a real editor. One window serves all tests; each keeps to files of its own."""

import re

import pytest
from playwright.sync_api import expect

from ckptfs.recorder import processes
from tests.editor import code_server
from tests.editor.conftest import CART
from tests.support import BIN, wait_for
from tests.turns import Agent
from tests.web.conftest import home  # noqa: F401 - one for the whole module

pytestmark = [pytest.mark.xdist_group("editor"), pytest.mark.timeout(600)]

CHECK = '        if count < 1:\n            raise ValueError("count must be positive")\n'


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
    expect(window.notice("another ckptfs")).to_have_count(0)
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
    expect(window.rows("Review", "claude · Validate counts")).to_contain_text("3 hunks")
    window.click_row(window.rows("Review", "2 hunks"), window.lenses("Keep"))
    expect(window.lenses("Keep")).to_have_count(3)
    expect(window.marks).to_have_count(4)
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

    window.lenses("Keep").first.dblclick()
    expect(window.status).to_contain_text("3 to review")
    expect(window.lenses("Keep")).to_have_count(2)  # The lines move up when a lens goes.
    window.line("def add").click()
    for number in (16, 20):
        window.page.keyboard.press("Control+Alt+]")
        expect(window.cursor(number)).to_be_visible()
    window.page.keyboard.press("Control+Alt+u")
    expect(window.status).to_contain_text("2 to review")
    expect(window.line("return net *")).to_be_visible()
    expect(window.notice("No hunk")).to_have_count(0)
    assert path.read_text() == checked.replace("0.2", "0.19").replace(
        '        print("clearing")\n', ""
    )
    expect(window.lenses("Keep")).to_have_count(1)
    window.line("raise ValueError").get_by_text("raise").hover()
    expect(window.hover).to_contain_text(re.compile("Written by claude · .* · for “Validate"))
    window.look_away()

    window.lenses("Comment").click()
    window.enter("Log it instead")
    expect(window.lenses("Withdraw “Log it instead”")).to_be_visible()
    assert "Log it instead" in work.ckptfs("--json", "review").stdout
    window.lenses("Withdraw").click()
    expect(window.lenses("Withdraw")).to_have_count(0)
    window.page.locator(".pane-header", has_text="Review").hover()
    window.press(window.page.locator(".pane-header"), "Keep All")
    expect(window.status).not_to_contain_text("to review")
    window.press(window.notice("Kept 2 hunks"), "Take Back")
    expect(window.status).to_contain_text("2 to review")
    window.run("ckptfs: Take Back the Last Keep")
    expect(window.status).to_contain_text("3 to review")
    window.run("ckptfs: Undo All in This File")
    window.press(window.dialog, "Show Patch")
    expect(window.text).to_contain_text(re.compile(r"-\s+if.count"))
    window.press(window.notice("as in this patch"), "Undo")
    expect(window.status).to_contain_text("1 to review")
    assert path.read_text() == CART.replace("0.2", "0.19")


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
    expect(window.marks).to_have_count(1)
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
        re.compile(r"c\d+ user · \w+ · notes.txt.*edited in code-server")
    )
    window.lenses("Undo").click()
    expect(window.line(re.compile("three"))).to_be_visible()
    assert path.read_text() == "one\nmine\ntwo\nthree\n"


def test_marks_never_stand_on_the_persons_unsaved_lines(window, work):
    work.sh("seq -f line%g 6 >draft.txt")
    agent = Agent(work)
    agent.turn("First", "sed -i s/line5/FIVE/ draft.txt")
    window.click_row(window.rows("Review", "draft.txt"), window.cursor(5))
    window.line("line1").click()
    window.page.keyboard.type("\nmine1\nmine2")
    agent.turn("Second", "sed -i '1a theirs1\\ntheirs2' draft.txt")
    expect(window.lenses("claude's edit here differs from your unsaved text")).to_be_visible()
    expect(window.lenses("Keep")).to_have_count(1)
    wait_for(lambda: window.marked() == ["FIVE"])
    window.line("mine2").click()
    window.page.keyboard.press("Control+Alt+y")
    expect(window.notice("The cursor is in no hunk")).to_be_visible()
    window.key("workbench.action.files.revert")
    wait_for(lambda: window.marked() == ["theirs1", "theirs2", "FIVE"])


def test_images_binaries_modes_and_ignored_files(window, work):
    work.sh("printf 'old\\0' | tee m1.png >m2.bin; touch m3.sh")
    work.sh("echo .env >.gitignore; echo KEY=old >.env")
    agent = Agent(work)
    agent.turn("Repaint", "echo new | tee -a m1.png >>m2.bin; chmod +x m3.sh")
    expect(window.rows("Review", "m3.sh")).to_contain_text("Mode changed from 644 to 755")
    for name in ("m1.png", "m2.bin", "m3.sh"):
        window.run("ckptfs: Next Hunk")
        expect(window.tab(name)).to_be_visible()
    for name in ("m2.bin", "m1.png"):
        window.click_row(window.rows("Review", name), window.tab(name))
        window.run("ckptfs: Versions of This File")
        window.pick("· user ·")
        window.page.get_by_role("button", name="Restore This Version").click()
        window.press(window.dialog, "Restore")
        expect(window.rows("Review", name)).to_have_count(0)
        assert (work.root / name).read_bytes() == b"old\0"
    window.clear_notices()
    said = window.notice("m2.bin: binary file modified. m3.sh: mode changed from 644 to 755")
    window.choose(window.rows("Checkpoints", "Repaint"), "Open Changes", said)

    agent.turn("Rotate", "echo KEY=new >.env")
    window.choose(window.rows("Checkpoints", "Rotate"), "Open Changes", window.tab(".env"))
    expect(window.original).to_contain_text("KEY=old")
    expect(window.text).to_contain_text("KEY=new")


def test_a_turn_is_shown_explained_named_and_restored(window, work):
    work.sh(
        "printf 'def pay():\\n    pass\\n' >pay.py; mkdir keys; echo KEY=1 | tee keys/{a,b}.txt"
    )
    script = "printf 'def refund():\\n    pass\\n' >>pay.py"
    Agent(work).turn(
        "Add refunds, with a prompt that is too long for the view", script, "rm -r keys"
    )
    row = window.rows("Checkpoints", "Add refunds")
    label = row.locator(".label-name", has_text=re.compile(r"^t\d+ claude · \w+ · a.txt, …$"))
    expect(label).to_be_in_viewport(ratio=1)
    expect(row.locator(".codicon-warning")).to_be_visible()
    expect(window.rows("Review", "keys")).to_contain_text("deleted · 2 files")
    window.choose(row, "Open Changes", window.page.locator(".multiDiffEntry"))
    expect(window.page.locator(".multiDiffEntry", has_text="a.txt")).to_contain_text("KEY=1")
    expect(window.page.locator(".multiDiffEntry", has_text="pay.py")).to_contain_text("refund")
    window.photograph("changes")
    window.choose(row, "Explain", window.page.locator(".tab", has_text="Explanation"))
    expect(window.text).to_contain_text("+ refund")
    window.choose(row, "Name", window.box)
    window.enter("refunds")
    expect(window.rows("Checkpoints", "· refunds")).to_be_visible()
    window.choose(row, "Name", window.box)
    expect(window.box).to_have_value("refunds")
    window.box.press("Enter")

    window.choose(row, "Restore to Here", window.dialog)
    expect(window.dialog).to_contain_text(re.compile(r"keys/a.txt.*pay.py", re.S))
    window.photograph("restore")
    assert not (work.root / "keys").exists()
    window.press(window.dialog, "Restore")
    expect(window.notice("Restored the files")).to_be_visible()
    assert (work.root / "keys/a.txt").read_text() == "KEY=1\n"
    assert "refund" not in (work.root / "pay.py").read_text()
    window.press(window.notice("Restored the files"), "Take Back")
    expect(window.notice("Took that back")).to_contain_text("deleted keys/a.txt")
    assert "refund" in (work.root / "pay.py").read_text()

    window.run("ckptfs: Deleted Files")
    window.pick("keys/ (2 files)")
    window.press(window.dialog, "Restore")
    expect(window.notice("Restored keys/")).to_be_visible()
    assert work.sh("cat keys/*").stdout == "KEY=1\nKEY=1\n"

    window.choose(row, "Restore the Conversation", window.box)
    window.pick("Only the conversation")
    window.press(window.dialog, "Restore")
    expect(window.notice("To resume the conversation")).to_contain_text("claude")
    assert work.checkpoint("refunds").exists()
    window.click_row(row, window.rows("Checkpoints", 'deleted "keys/a.txt"'))
    expect(window.rows("Checkpoints", re.compile("^pay.py"))).to_be_visible()
    row.click()


def test_a_conflict_and_an_older_version(window, work):
    work.sh("echo first >a.txt; echo first >b.txt")
    Agent(work).turn("Reword both", "echo second >a.txt; echo second >b.txt")
    work.sh("echo third >a.txt")
    expect(window.rows("Checkpoints", "echo third")).to_be_visible()  # It moves the others down.
    window.choose(window.rows("Checkpoints", "Reword both"), "Undo These Changes", window.dialog)
    expect(window.dialog).to_contain_text(re.compile("1 conflict.*conflict in a.txt", re.S))
    window.press(window.dialog, "Undo the Rest")
    expect(window.dialog).to_contain_text("the file stays as it is")
    window.press(window.dialog, "Undo")
    expect(window.notice("Undid")).to_be_visible()
    assert work.sh("cat a.txt b.txt").stdout == "third\nfirst\n"

    work.sh("mv a.txt legacy.txt")
    work.sh("echo another >a.txt")
    window.open(work.root / "legacy.txt")
    window.run("ckptfs: Versions of This File")
    window.pick("claude")
    expect(window.original).to_contain_text("second")
    window.page.get_by_role("button", name="Restore This Version").click()
    window.press(window.dialog, "Restore")
    expect(window.notice("Restored legacy.txt")).to_be_visible()
    assert work.sh("cat legacy.txt a.txt").stdout == "second\nanother\n"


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


def test_a_guard_is_set_shown_and_lifted(window, work):
    work.sh("echo mine >secret.key")
    window.run("ckptfs: Guards")
    window.pick("Guard a pattern")
    expect(window.box).to_have_attribute("placeholder", ".env*")
    window.enter("*.key")
    expect(window.status).to_contain_text("1 guard")
    Agent(work).turn("Clean up", "rm secret.key || true")
    row = window.rows("Checkpoints", "Clean up")
    expect(row.locator(".codicon-lock")).to_be_visible()
    window.click_row(row, window.rows("Checkpoints", "refused to delete secret.key"))
    window.run("ckptfs: Guards")
    window.pick("*.key")
    expect(window.status).not_to_contain_text("guard")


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
    Agent(work).turn("Append", "echo theirs >>live.txt")
    window.choose(window.rows("Checkpoints", "Append"), "Explain", window.tab("Explanation"))
    window.key("workbench.action.keepEditor")
    window.open(work.root / "live.txt")
    window.line("before").click()
    window.page.keyboard.type(" and unsaved\nmine")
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
    wait_for(lambda: window.marked() == ["theirs"])
    expect(window.terminal).to_contain_text("shop")
    window.page.locator(".xterm-screen:visible").click()
    window.page.keyboard.type("cat live.txt\n")
    expect(window.terminal).to_contain_text("before")
    window.run("File: Revert File")
    expect(window.text).not_to_contain_text("unsaved")
    Agent(work).turn("Go on", "echo after >>live.txt")
    wait_for(lambda: window.marked() == ["theirs", "after"])
    expect(window.lenses("claude: Go on")).to_be_visible()
    window.page.locator(".tab", has_text="Explanation").click()
    expect(window.text).to_contain_text("live.txt")


def test_a_trusted_checkout_is_offered_a_mount_and_stands_alone(window, work, home):  # noqa: F811
    """It shares its one load of the window with the warning to upgrade."""
    work.sh("for each in api web; do git init -q $each; touch $each/{main,old-$each}.txt; done")
    for name in ("api", "web"):
        Agent(work).turn(f"Start the {name}", f"cd {name}; echo 1 >main.txt; rm old-*")
    upgraded = home / "upgraded"
    upgraded.write_text(f"""#!/bin/sh\n{BIN}/ckptfs "$@" | sed -u 's/"fingerprint": "/&new/'\n""")
    upgraded.chmod(0o755)
    work.unmount(force=True)
    expect(window.status).to_contain_text("Not protected")
    code_server.configure(home, "Machine", {"ckptfs.path": str(upgraded)})
    window.page.goto(f"{window.page.url}/api")
    expect(window.notice("shop is not protected")).to_be_visible()
    expect(window.notice("Run `ckptfs setup vscode` again")).to_be_visible()
    work.mount()
    expect(window.status).to_contain_text("Protected · 2 to review")
    window.status.click()
    row = window.rows("Checkpoints", "Start the api")
    expect(row).to_be_visible()
    expect(window.rows("Checkpoints", "Start the web")).to_have_count(0)
    window.run("ckptfs: Deleted Files")
    expect(window.choices).to_have_text([re.compile("^old-api.txt")])
    window.page.keyboard.press("Escape")
    window.choose(row, "Restore to Here", window.dialog)
    expect(window.dialog).to_contain_text("modified main.txt")
    window.press(window.dialog, "Restore")
    expect(window.notice("Restored")).to_be_visible()
    assert work.sh("wc -c <api/main.txt; cat web/main.txt").stdout == "0\n1\n"
