"""What the page's actions and diffs show, before and after."""

import os

from playwright.sync_api import expect

from ckptfs import Workspace
from tests.web.pages import card, confirm, file_card, press, shown_files, write


def test_export_holds_the_changes_shown_in_either_direction(work, url, page):
    saved = write(work, {"sent": "saved"})
    (work.root / "sent").write_text("unsaved")
    page.goto(f"{url}#/compare?from={saved}&to=now")
    for title in (f"From {saved} to now", f"From now to {saved}"):
        expect(page.locator("h1")).to_have_text(title)
        press(page, "Export…")
        with page.expect_download() as download:
            confirm(page, "Download")
        with Workspace(work.root) as workspace:
            arrived = workspace.import_(download.value.path()).checkpoints
            assert [workspace.read("sent", each.ref) for each in arrived] == [b"saved", b"unsaved"]
        press(page, "Swap")


def listed_under(page, heading):
    return page.locator(f"dialog h3:has-text('{heading}') + * .path")


def test_an_undo_past_conflicts_says_what_became_of_each_file(work, url, page):
    between = "-\n" * 9
    write(work, {"clash/text": f"1\n{between}a\n", "clash/data": b"\0a"})
    script = r"sed -i 's/1/2/;s/a/b/' clash/text; printf '\0b' >clash/data; echo 1 >clash/clean"
    work.sh(script, actor="clasher")
    work.sh(r"sed -i s/2/3/ clash/text; printf '\0c' >clash/data")
    page.goto(url)
    press(card(page, "clasher"), "Undo")
    expect(page.locator("dialog")).to_contain_text("cannot be applied")
    page.get_by_label("Where later edits clash").select_option("skip")
    press(page.locator("dialog footer"), "Undo")
    expect(listed_under(page, "Partly undone")).to_have_text(["clash/text"])
    expect(listed_under(page, "Skipped")).to_have_text(["clash/data"])
    assert (work.root / "clash/text").read_text() == f"3\n{between}a\n"
    press(page, "Close")

    press(card(page, "clasher"), "Undo")
    page.get_by_label("Where later edits clash").select_option("markers")
    press(page.locator("dialog footer"), "Undo")
    expect(listed_under(page, "Need attention")).to_have_text(["clash/text"])
    expect(listed_under(page, "Skipped")).to_have_text(["clash/data"])
    press(page, "Close")
    assert "<<<<<<<" in (work.root / "clash/text").read_text()
    assert (work.root / "clash/data").read_bytes() == b"\0c"


def test_a_running_restore_cannot_be_cancelled(work, url, page):
    good = write(work, {"slow": "good"})
    write(work, {"slow": "bad"})
    page.goto(f"{url}#/checkpoint?ref={good}")
    press(page, "Restore…")
    expect(page.locator("dialog .path")).to_have_text(["slow"])
    with work.paused("recorder"):
        press(page.locator("dialog footer"), "Restore")
        expect(page.locator("dialog footer")).to_contain_text("Working")
        for _ in range(3):
            page.keyboard.press("Escape")
        expect(page.locator("dialog button")).to_have_count(0)
        expect(page.locator("dialog")).to_be_visible()
    expect(page.locator("dialog")).to_have_count(0)
    assert (work.root / "slow").read_text() == "good"


def test_five_actions_can_each_be_taken_back(work, url, page):
    names = [f"five/{number}" for number in range(5)]
    write(work, dict.fromkeys(names, "old\n"))
    changed = write(work, dict.fromkeys(names, "new\n"))
    page.clock.install()
    page.goto(f"{url}#/checkpoint?ref={changed}")
    for count, name in enumerate(names, 1):
        press(file_card(page, name), "Restore before")
        expect(page.locator("dialog .code")).to_have_text(["new", "old"])
        assert (work.root / name).read_text() == "new\n"
        confirm(page, "Restore")
        texts = [(work.root / each).read_text() for each in names]
        assert texts == ["old\n"] * count + ["new\n"] * (len(names) - count)
        expect(page.locator(".toast")).to_contain_text(name)
    panes = page.locator("#panes").bounding_box()
    assert page.locator(".toast").bounding_box()["y"] >= panes["y"] + panes["height"] - 1
    page.clock.fast_forward(11_000)
    expect(page.locator(".toast")).to_have_count(0)

    page.locator("#done").click()
    expect(page.locator(".done .item")).to_contain_text(names[::-1])
    for name in names:
        item = page.locator(".done .item", has_text=f"Restored {name}")
        press(item, "Undo")
        confirm(page, "Undo")
        expect(item).to_contain_text("taken back")
        assert (work.root / name).read_text() == "new\n"


def test_changes_that_are_not_plain_text(work, url, page):
    (work.root / "odd/folder").mkdir(parents=True)
    before = write(work, {"odd/latin": b"caf\xe9\n", "odd/mode": "x\n"})
    (work.root / "odd/folder").rmdir()
    (work.root / "odd/mode").chmod(0o700)
    os.symlink("somewhere/else", work.root / "odd/link.png")
    saved = write(work, {"odd/latin": b"caf\xe8\n", "odd/wide": "café\n".encode("utf-16")})

    page.goto(f"{url}#/checkpoint?ref={saved}")
    expect(page.locator('[data-path="odd/latin"] .code')).to_have_text([r"caf\xe9", r"caf\xe8"])
    expect(page.locator('[data-path="odd/wide"] .code')).to_contain_text(["café"])
    expect(page.locator('[data-path="odd/link.png"] .code')).to_contain_text(["somewhere/else"])
    expect(page.locator('[data-path="odd/mode"] .content')).to_contain_text("→ 700")
    page.goto(f"{url}#/file?path=odd/mode")
    expect(page.locator(".file-title + * .content")).to_contain_text("→ 700")
    page.goto(f"{url}#/checkpoint?ref={before}")
    press(page, "Restore…")
    for path, text in (("odd/folder", "A folder."), ("odd/mode", "700 →")):
        planned = page.locator(".planned", has_text=path)
        planned.locator("summary").click()
        expect(planned).to_contain_text(text)


def test_meaning_says_each_thing_once_and_badges_only_a_likely_intent(work, url, page):
    code = "def {}(items):\n    return sum(item.price * item.count for item in items)\n"
    write(work, {"mean.py": code.format("total")})
    saved = write(work, {"mean.py": code.format("cost")})
    found = Workspace(work.root).explain(saved)
    [renaming] = found.intent.refactorings
    page.goto(f"{url}#/checkpoint?ref={saved}&tab=meaning")
    expect(page.locator(".headline")).to_have_text(found.headline.replace("`", ""))
    said = page.locator(".verdicts li").all_text_contents()
    assert said.count(renaming.description.replace("`", "")) == 1
    intent = page.locator(".verdicts section").first
    expect(intent.locator(".badge")).to_have_count(int(found.intent.likely))


def test_many_files_say_that_lines_are_not_counted(work, url, page):
    saved = write(work, {f"many/{number}": "x\n" for number in range(301)})
    page.goto(f"{url}#/checkpoint?ref={saved}")
    expect(page.locator(".toolbar")).to_contain_text("not counted above 300 files")
    expect(shown_files(page)).to_have_count(300)
