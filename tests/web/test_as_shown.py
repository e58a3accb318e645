"""The page shows what is true, acts on what it showed, and keeps the reader's place."""

from playwright.sync_api import expect

from ckptfs import Workspace
from tests.support import Folder
from tests.trials.views.servers import PageServer
from tests.turns import Agent
from tests.web.browser import serving
from tests.web.pages import card, confirm, file_card, press, read_at, shown_files, take_back, write


def numbered(name, count):
    return "".join(f"{name} {number}\n" for number in range(count))


def test_review_keeps_only_the_hunk_that_was_read(work, url, page):
    agent, hunks = Agent(work), page.locator(".hunk")
    write(work, dict.fromkeys(("keep/a", "keep/b", "keep/c", "keep/d"), "old\n"))
    agent.turn("edit", "for name in b c d; do echo $name >keep/$name; done")

    def waiting():
        with Workspace(work.root) as workspace:
            return [file.path for file in workspace.review()]

    page.goto(f"{url}#/review")
    hunks.first.get_by_role("button", name="Keep").hover()
    page.mouse.down()
    page.mouse.up()
    expect(hunks.locator(".code.new")).to_have_text(["c", "d"])
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)

    # The pointer now rests on the Keep of c, above which an agent puts another hunk.
    agent.turn("more", "echo a >keep/a")
    expect(card(page, "more")).to_contain_text("keep/a")
    page.mouse.down()
    page.mouse.up()
    expect(hunks.locator(".code.new")).to_have_text(["a", "d"])
    assert waiting() == ["keep/a", "keep/d"]
    press(page.locator(".toast"), "Undo")
    expect(hunks.locator(".code.new")).to_have_text(["a", "c", "d"])

    press(hunks.first, "Comment…")
    page.get_by_role("textbox", name="Comment").fill("<b>Why?</b> " + "🙂" * 900)
    confirm(page, "Comment")
    expect(hunks.first.locator(".comments")).to_contain_text("<b>Why?</b> 🙂")
    press(hunks.first, "Undo…")
    expect(page.locator("dialog .code")).to_have_text(["a", "old"])
    press(page, "Cancel")
    press(page, "Keep all…")
    page.locator("dialog footer").get_by_role("button", name="Keep").dblclick()
    expect(page.locator("#view")).to_contain_text("Nothing to review")
    expect(page.locator(".comments")).to_contain_text("keep/a:1")
    press(page, "Withdraw")
    expect(page.locator(".comments")).to_have_count(0)
    expect(page.locator("#done .count")).to_have_text("4")
    expect(page.locator(".toast .minus")).to_have_count(0)
    take_back(page, "3 hunks")
    expect(hunks).to_have_count(3)


def test_a_version_goes_to_the_present_name_of_its_file(work, url, page):
    first = write(work, {"names/util.py": numbered("old", 9)})
    second = write(work, {"names/util.py": numbered("old", 10)})
    work.sh("mv names/util.py names/legacy.py")
    write(work, {"names/util.py": "new\n"})

    def texts():
        return {path.name: path.read_text() for path in (work.root / "names").iterdir()}

    page.goto(f"{url}#/file?path=names/legacy.py")
    page.get_by_label("Version", exact=True).fill("0")
    press(page, "Restore this version…")
    expect(page.locator("dialog .path")).to_have_text(["names/legacy.py"])
    expect(page.locator("dialog .code.old")).to_have_text(["old 9"])
    confirm(page, "Restore")
    assert texts() == {"legacy.py": numbered("old", 9), "util.py": "new\n"}

    page.goto(f"{url}#/compare?from={first}&to={second}")
    press(page, "Restore after")
    expect(page.locator("dialog .code.new")).to_have_text(["old 9"])
    write(work, {"names/legacy.py": "unseen\n"})
    press(page.locator("dialog footer"), "Restore")
    expect(page.locator("dialog [role=alert]")).to_contain_text("changed since the preview")
    expect(page.locator("dialog .code.old")).to_have_text(["unseen"])
    confirm(page, "Restore")
    assert texts() == {"legacy.py": numbered("old", 10), "util.py": "new\n"}

    work.sh("mv names/util.py names/legacy.py")
    press(page, "Restore before")
    confirm(page, "Restore")
    assert texts() == {"legacy.py": "new\n", "util.py": numbered("old", 9)}


def test_a_row_and_its_view_have_the_same_files(work, url, page):
    files = {f"same/src/{name}": numbered(name, 9) for name in "abcd"}
    files |= {f"same/{name}": numbered(name, 9) for name in ("linked", "copied", "moved")}
    write(work, files | {"same/.gitignore": ".env\n", "same/.env": "KEY=1\n"})
    work.sh("ln same/linked same/twin")
    agent = Agent(work)
    agent.turn("rename", "sed -i 1d same/src/a; echo more >>same/src/b", "mv same/src same/lib")
    agent.turn("link", "echo more >>same/linked; echo KEY=2 >same/.env")
    agent.turn("at once", "sed s/8/eight/ same/moved >same/there; rm same/moved")
    agent.turn("in steps", "cp same/copied same/copy", "rm same/copied")
    changed = page.locator("#view .code:is(.old, .new)")

    page.goto(f"{url}#/?under=same")
    expect(file_card(page, "same/copy")).to_contain_text("moved from same/copied")
    press(file_card(page, "same/copy"), "Undo")
    expect(page.locator("dialog .path")).to_have_text(["same/copied", "same/copy"])
    confirm(page, "Undo")
    assert (work.root / "same/copied").read_text() == numbered("copied", 9)
    assert not (work.root / "same/copy").exists()

    card(page, "at once").locator(".prompt").click()
    expect(changed).to_have_text(["moved 8", "moved eight"])
    for counts in (card(page, "at once").locator(".lines"), page.locator(".file .lines")):
        expect(counts).to_have_text("+1−1")  # noqa: RUF001
    card(page, "rename").locator(".prompt").click()
    expect(changed).to_have_text(["a 0", "more"])
    expect(shown_files(page)).to_have_count(4)
    expect(card(page, "rename").locator(".head .changed")).to_have_text("→4 files")
    card(page, "link").locator(".prompt").click()
    expect(shown_files(page)).to_have_text(["same/.env", "same/linked", "same/twin"])
    expect(changed).to_have_text(["more", "more"])
    file_card(page, "same/.env").locator(".path").click()
    expect(changed).to_have_text(["KEY=1", "KEY=2", "more", "more"])

    work.sh("mv same/twin same/other")
    page.get_by_label("Path", exact=True).fill("twin")
    expect(page.locator(".card .title")).to_contain_text(["mv same/twin", "ln same/linked"])

    command = "rm -r same/lib && echo 'this command is long, and there is room for it' >/dev/null"
    work.sh(command, actor="remover")
    page.goto(f"{url}#/deleted?path=same")
    folder = page.locator(".deleted .item").first
    expect(folder.locator(".path")).to_have_text("same/lib/ 4 files")
    assert folder.locator(".command").evaluate("text => text.scrollWidth <= text.clientWidth")
    press(folder, "Restore…")
    confirm(page, "Restore")
    assert len(list((work.root / "same/lib").iterdir())) == 4


def test_guards_refused_attempts_and_destructive_rows(work, url, page):
    write(work, {"harm/secret": "1\n", "harm/notes": "mine\n"})
    page.goto(f"{url}#/guards?under=harm")
    page.get_by_label("Pattern").fill("harm/secret")
    press(page, "Guard")
    expect(page.locator(".guards .path")).to_contain_text(["harm/secret"])
    agent = Agent(work)
    agent.turn("try", "! rm harm/secret")
    agent.turn("tidy", "rm harm/notes", "! rm harm/secret")
    press(page, "Lift")
    expect(page.locator("#view")).to_contain_text("Nothing is guarded")

    expect(card(page, "try").locator(".head .badge")).to_have_text(["refused"])
    card(page, "try").locator(".prompt").click()
    expect(page.locator(".harm")).to_contain_text("refused to delete harm/secret")
    expect(page.locator(".actions")).to_have_count(0)
    page.get_by_label("Kind of row").select_option("destructive")
    expect(page.locator(".prompt")).to_have_text(["tidy"])
    page.locator(".prompt").click()
    expect(page.locator("h1 .badge")).to_have_text(["destructive", "refused"])
    expect(page.locator(".harm")).to_contain_text(['deleted "harm/notes"', "refused to delete"])
    page.locator(".steps .row").first.click()
    expect(page.locator(".harm")).to_contain_text(["refused to delete"])


def test_the_same_lines_stay_in_view_while_files_change(work, url, page):
    agent = Agent(work, "codex")
    start = write(work, {"place/z": ""})
    with Workspace(work.root) as workspace:
        workspace.review_keep(hunk.id for file in workspace.review() for hunk in file.hunks)
    agent.prompt("write a lot")
    agent.sh("seq -f 'line %g' 400 >place/m")
    work.sync()
    checks = []
    pages = [page, page.context.new_page(), page.context.new_page()]
    for one, view in zip(pages, ("", "compare?from=latest&to=now", "review"), strict=True):
        one.goto(f"{url}#/{view}")
        expect(one.locator("#view .code").first).to_have_text("line 1")
        checks.append(read_at(one, "#view", ".code", 3000))

    # A file comes above the one that is read, that one grows at its top, and there is newer work.
    agent.sh("seq 30 >place/a; sed -i '1i first\\nsecond' place/m")
    work.sh("echo mine >place/z", actor="later")
    work.save()
    for one, check in zip(pages, checks, strict=True):
        expect(file_card(one, "place/a")).to_be_attached()
        moved = one.locator('[data-number="162"] + .code', has_text="line 160")
        expect(moved).to_be_attached()
        check()
    expect(page.locator("h1 .words")).to_have_text("write a lot")
    expect(pages[1].locator("h1")).to_contain_text(f"From {start + 1} to now")
    for one in pages[1:]:
        one.close()
    agent.stop()


def test_a_row_is_acted_on_in_its_own_checkout(work, url, page):
    work.sh("git init -qb main shop; cd shop; echo 1 >a; git add a; git commit -qm a")
    work.sh("git -C shop worktree add -q ../fix -b login")
    Agent(work).turn("log in", "echo 2 >fix/a")
    work.sh("echo 3 >shop/a")
    page.goto(url)
    expect(card(page, "log in").locator(".checkout")).to_have_text("fix (login)")
    card(page, "log in").locator(".prompt").click()
    page.get_by_role("link", name="review there").click()
    expect(page.locator("h1")).to_have_text("Reviewfix")
    expect(shown_files(page)).to_have_text(["fix/a"])
    page.go_back()
    press(page, "Restore to before…")
    expect(page.locator("dialog .path")).to_have_text(["fix/a"])
    confirm(page, "Restore")
    assert [(work.root / name).read_text() for name in ("fix/a", "shop/a")] == ["1\n", "3\n"]

    with serving(Folder(work.root / "shop")) as inside:
        server = PageServer(inside)
        assert server.ask("status")["checkout"] == "shop"
        assert server.ask("timeline")["rows"][0]["command"] == "echo 3 >shop/a"
        assert "log in" not in [row["prompt"] for row in server.ask("timeline")["rows"]]
