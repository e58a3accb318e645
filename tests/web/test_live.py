"""Every view follows the workspace, and says what is wrong with it."""

from pathlib import Path

from playwright.sync_api import expect

from ckptfs import Workspace, config
from ckptfs.protocol import client
from tests.agents.replay import Claude
from tests.support import wait_for
from tests.web.pages import confirm, press, shown_files, take_back, write


def test_open_views_follow(work, url, page):
    write(work, {"follow/a": "1\n", "follow/b": "1\n", "follow/c": "1\n"})
    work.sh("echo 2 >follow/a")
    compare, deleted, versions = page, page.context.new_page(), page.context.new_page()
    compare.goto(f"{url}#/compare?from=latest&to=now")
    deleted.goto(f"{url}#/deleted?path=follow")
    versions.goto(f"{url}#/file?path=follow/c")
    expect(compare.locator(".code")).to_have_text(["1", "2"])
    expect(deleted.locator("#view")).to_contain_text("No deleted files")
    expect(versions.locator(".about")).to_contain_text("Version 1 of 1")
    compare.get_by_label("Filter files").fill("follow")
    unchanged = compare.locator(".diff").element_handle()

    work.sh("rm follow/b; echo 3 >follow/c; echo 4 >elsewhere")
    expect(shown_files(compare)).to_have_text(["follow/a", "follow/b", "follow/c"])
    expect(compare.get_by_label("Filter files")).to_be_focused()
    assert unchanged.is_visible()
    expect(deleted.locator(".deleted .path")).to_have_text(["follow/b"])
    expect(versions.locator(".code")).to_have_text(["1", "3"])


def test_settings_follow_and_undo_writes_back_nothing_stale(work, url, page):
    workspace, field = Workspace(work.root), page.get_by_label("burst_window")
    page.goto(f"{url}#/settings")
    expect(field).to_have_value("5s")
    workspace.config("burst_window", "7s")
    expect(field).to_have_value("7s")
    field.fill("8s")
    field.press("Tab")
    expect(page.locator(".toast")).to_contain_text("is now 8s; it was 7s")
    workspace.config("burst_window", "9s")
    take_back(page)
    expect(page.locator(".done")).to_contain_text("has since been set to 9s")
    assert workspace.config("burst_window").text == "9s"


def test_a_setting_that_drops_history_asks_first(work, url, page):
    for number in range(3):
        write(work, {"dropped": str(number)})
    workspace, field = Workspace(work.root), page.get_by_label("max_store_size")
    total = len(workspace.log(symbols=0))
    page.goto(f"{url}#/settings")
    field.fill("10")
    field.press("Tab")
    expect(page.locator("dialog")).to_contain_text(f"drops {total - 1} of {total} checkpoints")
    press(page, "Cancel")
    expect(field).to_have_value("5 GiB")
    assert workspace.config("max_store_size").text == "5 GiB"
    field.fill("10")
    field.press("Tab")
    confirm(page, "Change it and drop them")
    assert workspace.config("max_store_size").value == 10
    press(page.locator(".setting", has_text="max_store_size"), "Reset")
    expect(field).to_have_value("5 GiB")


def test_a_typo_in_the_settings_is_a_warning(work, url, page):
    saved = write(work, {"typo.py": "def f(): ...\n"})
    path = Path(config.config_path(work.place.store))
    good = path.read_text()
    path.write_text(f"{good}max_stor_size = 1\n")
    try:
        page.goto(f"{url}#/status")
        expect(page.locator("#view .note", has_text="max_stor_size")).to_be_visible()
        expect(page.locator("#protection")).to_contain_text("Protected")
        page.goto(f"{url}#/checkpoint?ref={saved}")
        press(page, "Export…")
        page.get_by_label("With the explanation").check()
        with page.expect_download():
            confirm(page, "Download")
    finally:
        path.write_text(good)


def test_review(work, url, page, home):
    write(work, {"review": "a\n" + "-\n" * 9 + "m\n" + "-\n" * 9 + "z\n"})
    page.goto(f"{url}#/review")
    expect(page.locator("#view")).to_contain_text("Nothing to review")
    script = "sed -i 's/a/good/;s/z/bad/' review; echo 1 >extra"
    Claude(work, home).start().turn("two edits", "Done.", shell=script).play()
    work.sh("sed -i s/m/mine/ review")
    hunks = page.locator(".hunk")
    expect(hunks.locator(".code.new")).to_have_text(["1", "good", "bad"])
    turn = work.json("log", "--turns")[0]["row"]
    expect(hunks.locator("header").last).to_contain_text(f"claude{turn}two edits")
    press(hunks.filter(has_text="good"), "Keep")
    expect(hunks).to_have_count(2)
    press(hunks.filter(has_text="bad"), "Undo…")
    confirm(page, "Undo")
    assert (work.root / "review").read_text().replace("-\n", "") == "good\nmine\nz\n"
    expect(hunks).to_have_count(1)

    press(page, "Undo all…")
    expect(page.locator("dialog .path")).to_have_text(["extra"])
    work.sh("echo 2 >>extra", actor="claude")
    press(page.locator("dialog"), "Undo")
    expect(page.locator("dialog [role=alert]").first).to_contain_text("changed since")
    press(page, "Cancel")
    expect(hunks.locator(".code.new")).to_have_text(["1", "2"])
    press(page, "Keep all…")
    confirm(page, "Keep")
    expect(page.locator("#view")).to_contain_text("Nothing to review")
    assert (work.root / "extra").read_text() == "1\n2\n"


def test_an_open_status_says_that_the_mount_died(work, url, page):
    page.goto(f"{url}#/status")
    expect(page.locator("h1")).to_contain_text("Protected")
    work.sh("echo last >edit")
    work.kill("keeper", "server", "recorder")
    wait_for(lambda: not client.is_running(work.place.store))
    try:
        for _ in ("left open", "opened afresh"):
            expect(page.locator("h1")).to_have_text("Not protected")
            for place in ("#banner", "#view"):
                expect(page.locator(place)).to_contain_text("The mount died")
                expect(page.locator(place)).to_contain_text(f"ckptfs mount {work.root}")
            expect(page.locator(".facts")).to_contain_text("checkpointunknown")
            page.reload()
    finally:
        work.ckptfs("mount", work.root, cwd="/")
    expect(page.locator("h1")).to_contain_text("Protected")
    assert (work.root / "edit").read_text() == "last\n"
