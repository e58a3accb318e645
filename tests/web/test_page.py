"""The page, in Chromium, against a real mount."""

import os
import re
import struct
import zlib

from playwright.sync_api import expect

from ckptfs import Workspace
from tests.agents.replay import Claude
from tests.web.pages import card, confirm, press, row, take_back, write

HOSTILE = "<img src=x onerror=alert(1)>"


def png(width):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + zlib.crc32(kind + data).to_bytes(4)

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, 1, 8, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(bytes(width + 1)))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")


def test_compare_two_checkpoints(work, url, page):
    padding = "".join(f"# line {number}\n" for number in range(30))
    cart = padding + "def total(items):\n    return '🛒', sum(items) + {}\n"
    user = "from cart import total\n\ndef pay():\n    return total([])\n"
    first = write(work, {"cart.py": cart.format(10), "pay.py": user, "logo.png": png(3)})
    write(work, {"cart.py": cart.format(20)})
    last = write(work, {"cart.py": cart.format(30), "logo.png": png(5)})

    page.goto(url)
    row(page, first).click()
    expect(row(page, first)).to_have_attribute("aria-current", "true")
    row(page, last).click(modifiers=["Shift"])
    expect(page).to_have_url(re.compile(rf"#/compare\?from={first}&to={last}$"))
    page.reload()
    expect(page.locator(".tree a")).to_have_text(["Mcart.py", "Mlogo.png"])
    expect(page.locator(".diff")).to_have_attribute("data-layout", "split")
    expect(page.locator(".code mark")).to_have_text(["10", "30"])
    expect(page.locator(".code.new .syntax-constant")).to_have_text(["sum", "30"])
    expect(page.locator("figcaption")).to_contain_text(["Before · 3", "After · 5"])
    page.keyboard.press("s")
    expect(page.locator(".diff-row")).to_have_count(5)
    press(page, "Show 28 unchanged lines")
    expect(page.locator(".diff-row")).to_have_count(33)

    page.get_by_role("tab", name="Meaning").click()
    headline = Workspace(work.root).explain(first, last).headline
    expect(page.locator(".meaning .headline")).to_have_text(headline.replace("`", ""))
    expect(page.locator(".meaning .item", has_text="total").first).to_be_visible()
    expect(page.locator(".graph g text")).to_have_text(["pay.py", "cart.py"])
    expect(page.locator(".graph path")).to_have_count(1)


def test_restore_does_only_what_its_preview_showed(work, url, page):
    good = write(work, {"stale/a": "good"})
    write(work, {"stale/a": "bad"})
    page.goto(f"{url}#/checkpoint?ref={good}")
    press(page, "Restore…")
    expect(page.locator("dialog .path")).to_have_text(["stale/a"])
    (work.root / "stale/late").write_text("made meanwhile")
    press(page.locator("dialog"), "Restore")
    expect(page.locator("dialog [role=alert]")).to_contain_text("changed since the preview")
    expect(page.locator("dialog .path")).to_have_text(["stale/a", "stale/late"])
    assert (work.root / "stale/a").read_text() == "bad"
    confirm(page, "Restore")
    assert os.listdir(work.root / "stale") == ["a"]
    assert (work.root / "stale/a").read_text() == "good"


def test_undo_one_actor(work, url, page):
    write(work, {"shared": "1\n2\n3\n4\n5\n6\n"})
    work.sh("sed -i s/1/bot/ shared; echo x >litter", actor="bot")
    work.save()
    work.sh("sed -i s/6/mine/ shared")
    work.save()

    page.goto(url)
    page.get_by_label("Actor").select_option("bot")
    expect(page.locator(".row")).to_have_count(1)
    page.locator(".row").click()
    expect(page.locator(".about .actor")).to_have_text("bot")
    press(page, "Undo…")
    page.get_by_label("Everything by bot").check()
    expect(page.locator("dialog .preview")).to_contain_text("the work by bot")
    confirm(page, "Undo")
    assert (work.root / "shared").read_text() == "1\n2\n3\n4\n5\nmine\n"
    assert not (work.root / "litter").exists()
    expect(page).to_have_url(re.compile("by=bot"))


def test_a_session_appears_live_under_its_prompt(work, url, page, home):
    page.goto(url)
    expect(page.locator("#protection")).to_contain_text("Protected")
    login = ("live/auth.py", "def login():\n    return True\n")
    Claude(work, home).start().turn("add a login", "It is added.", write=login).end().play()
    turn = card(page, "add a login").locator(".head")
    expect(turn.locator(".actor")).to_have_text("claude")
    expect(turn.locator(".changed")).to_have_text("+ login")
    expect(turn.locator(".gist")).to_contain_text("+2")
    turn.locator(".prompt").click()
    expect(page.locator("h1")).to_have_text("add a login")
    expect(page.locator(".tree a")).to_have_text(["Aauth.py"])
    page.get_by_role("tab", name="Conversation").click()
    expect(page.locator(".message p")).to_have_text(["add a login", "It is added."])

    page.get_by_label("Path", exact=True).fill("live")
    expect(page.locator(".card")).to_have_count(1)
    page.get_by_label("Search").fill("said by nobody")
    expect(page.locator("#timeline")).to_contain_text("Nothing matches")


def test_hostile_names_and_contents_stay_text(work, url, page, home):
    script = "<script>alert(2)</script>"
    drawing = f'<svg xmlns="http://www.w3.org/2000/svg" onload="alert(3)">{script}</svg>'
    odd = os.fsdecode(b"evil/#?&%u80+\xff\n\xe2\x80\xae.txt")
    files = {f"evil/{HOSTILE}.html": script, "evil/a.svg": drawing, "evil/b.png": drawing, odd: "o"}
    saved = write(work, files, name=HOSTILE, message=script, tags=[HOSTILE])
    work.sh(f"sh -c 'echo 1 >evil/c' '{HOSTILE}'", actor=HOSTILE)
    Claude(work, home).start().turn(HOSTILE, script).end().play()

    page.goto(f"{url}#/checkpoint?ref=latest&tab=conversation")
    expect(page.locator(".message p")).to_have_text([HOSTILE, script])
    expect(page.locator(".prompt").first).to_have_text(HOSTILE)
    row(page, saved).click()
    expect(page.locator("h1")).to_contain_text(script)
    expect(page.locator(".code")).to_contain_text(["o", script, drawing])
    expect(page.locator(".images")).to_contain_text("cannot be shown")
    expect(page.locator("#panes :is(script, img, svg)")).to_have_count(0)

    page.locator(".file").first.get_by_role("link", name="History").click()
    expect(page.locator("h1")).to_have_text("evil/#?&%u80+\\xff␊‹U+202E›.txt")  # noqa: RUF001
    (work.root / odd).unlink()
    press(page, "Restore this version…")
    confirm(page, "Restore")
    assert (work.root / odd).read_text() == "o"


def test_slide_through_a_deleted_file_and_bring_it_back(work, url, page):
    for text in ("one\n", "two\n", "three\n"):
        write(work, {"gone/notes": text})
    (work.root / "gone/notes").unlink()

    page.goto(f"{url}#/deleted?path=gone")
    page.get_by_role("link", name="gone/notes", exact=True).click()
    expect(page.locator(".about")).to_contain_text("Version 4 of 4")
    page.get_by_label("Version", exact=True).fill("1")
    expect(page.locator(".code")).to_have_text(["one", "two"])
    page.reload()
    expect(page.locator(".about")).to_contain_text("Version 2 of 4")
    page.keyboard.press("d")
    press(page.locator(".deleted .item", has_text="gone/notes"), "Restore…")
    confirm(page, "Restore")
    assert (work.root / "gone/notes").read_text() == "three\n"


def test_name_export_and_delete(work, url, page, tmp_path):
    saved = write(work, {"kept": "k"}, message="worth keeping", name="former")
    write(work, {"kept": "later"})
    page.goto(f"{url}#/checkpoint?ref={saved}")
    with Workspace(work.root) as workspace:
        press(page, "Name…")
        page.keyboard.type("12")
        expect(page.get_by_role("textbox", name="Name")).to_have_value("12")
        press(page, "Save name")
        expect(page.locator("dialog [role=alert]")).to_contain_text("cannot be a name")
        page.get_by_role("textbox", name="Name").fill("milestone")
        confirm(page, "Save name")
        expect(page.locator("h1")).to_contain_text("milestone")
        before = workspace.log(symbols=0)  # How many symbols it has time for varies.

        press(page, "Delete…")
        confirm(page, "Delete")
        expect(row(page, saved)).to_have_count(0)
        assert saved not in [entry.id for entry in workspace.log()]
        take_back(page)
        expect(row(page, saved)).to_contain_text("milestone")
        assert workspace.log(symbols=0) == before
        workspace.name(saved, "renamed")
        take_back(page, "is named")
        expect(page.locator(".done")).to_contain_text("has since been named 'renamed'")
        workspace.name(saved, "milestone", expect="renamed")
        take_back(page, "is named")
        expect(row(page, saved)).to_contain_text("former")
        press(page, "Close")

        press(page, "Export…")
        with page.expect_download() as download:
            confirm(page, "Download")
        (arrived,) = workspace.import_(download.value.path()).checkpoints
        assert workspace.read("kept", arrived.ref) == b"k"
    page.get_by_label("Line of history").select_option(index=1)
    expect(page.locator(".row")).to_have_count(1)
    row(page, arrived.ref).click()
    expect(page.locator(".tree")).to_contain_text("kept")


def test_settings(work, url, page):
    page.goto(f"{url}#/settings")
    field = page.get_by_label("keep_daily")
    field.fill("soon")
    field.press("Enter")
    expect(page.locator(".setting [role=alert]")).to_contain_text("cannot be 'soon'")
    field.fill("2 Weeks")
    field.press("Enter")
    expect(field).to_have_value("14d")
    assert Workspace(work.root).config("keep_daily").text == "14d"
    take_back(page)
    expect(field).to_have_value("90d")


def test_an_old_bookmark_in_a_narrow_pane(url, page):
    origin = url.partition("?")[0]
    page.set_viewport_size({"width": 380, "height": 700})
    page.goto(f"{origin}?token=old#/checkpoint?ref=1")
    expect(page.locator("#banner")).to_contain_text("ckptfs ui")
    expect(page.locator(".row")).to_have_count(0)
    page.goto(url)
    expect(page.locator("#protection")).to_contain_text("Protected")
    expect(page.locator("#view")).to_be_hidden()
    page.goto(f"{origin}?token=old#/checkpoint?ref=1")
    expect(page.locator("h1")).to_contain_text("first copy")
    expect(page.locator("#side")).to_be_hidden()
    assert page.locator("html").evaluate("root => root.scrollWidth") == 380
    page.goto(f"{origin}?token=old#/checkpoint?ref=99999")
    expect(page.locator("#view")).to_contain_text("no checkpoint")


def test_it_works_in_an_editors_frame(url, page):
    allowed = "allow-scripts allow-forms allow-same-origin"
    page.set_content(f'<iframe sandbox="{allowed}" width=900 src="{url}#/checkpoint?ref=1">')
    expect(page.frame_locator("iframe").locator("h1")).to_contain_text("first copy")


def test_it_says_when_the_workspace_is_not_protected(work, url, page):
    page.goto(url)
    expect(page.locator("#protection")).to_contain_text("Protected")
    work.unmount()
    try:
        expect(page.locator("#protection")).to_contain_text("Not protected")
        expect(page.locator("#banner")).to_contain_text("ckptfs mount")
    finally:
        work.mount()
    expect(page.locator("#banner")).to_be_hidden()
