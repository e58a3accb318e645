"""The list says who did what as the API does, and each control acts as it is labelled."""

import random
import re

from playwright.sync_api import expect

from ckptfs import Workspace
from tests.agents.replay import Claude, Codex
from tests.web.pages import card, confirm, press, read_at, row, shown_files, write

SEED = 7


def edit(agent, script):
    agent.steps.append(["shell", script, agent.markers()])
    return agent


def stop(agent):
    return agent.hook(2)


def planned_authors(page):
    """The names in the lines that a preview would remove."""
    for _ in range(page.locator(".planned:not([open])").count()):
        page.locator(".planned:not([open]) summary").first.click()
    expect(page.locator(".planned .diff")).to_have_count(page.locator(".planned").count())
    return {line.split("-")[0] for line in page.locator(".planned .code.old").all_text_contents()}


def test_random_actors_are_never_mistaken_for_each_other(work, url, page, home):
    """Each actor writes only lines that bear its name, also in the file that they share."""
    chance = random.Random(SEED)
    agents = {"claude": Claude(work, home).start(), "codex": Codex(work, home).start()}
    slots = "".join(f"slot{number}\n" + "-\n" * 7 for number in range(14))
    work.sh("mkdir mix; cat >mix/shared", actor="seed", input=slots)
    start = work.save()
    busy = set()
    for number in range(14):
        who = chance.choice([*agents, "user"])
        line = f"{who}-{number}"
        script = chance.choice(
            [f"echo {line} >mix/{line}", f"sed -i s/^slot{number}$/{line}/ mix/shared"]
        )
        if who == "user":
            work.sh(script)
            continue
        if who not in busy or chance.random() < 0.3:
            agents[who].prompt(f"mix {number}")
        edit(agents[who], script)
        busy.add(who)
        if chance.random() < 0.3:
            stop(agents[who])
            busy.remove(who)
        agents[who].play()
    for agent in agents.values():
        agent.end().play()
    with Workspace(work.root) as workspace:
        rows = [each for each in workspace.timeline(since=str(start)).rows if each.selection]
        diffs = {t.prompt: workspace.diff(turn=t.id) for t in workspace.turns(grep="mix")}
    assert {each.actor for each in rows} == {"claude", "codex", "user"}
    assert len(diffs) > 3

    page.goto(f"{url}#/status")
    for index, expected in enumerate(rows):
        head = page.locator(".head:has(> button)").nth(index)
        expect(head.locator(".actor")).to_have_text(expected.actor)
        press(head, "Undo")
        for choice in page.locator("dialog [name=scope]").all():
            choice.check()
            expect(page.locator("dialog .whose .actor")).to_have_text([expected.actor])
            assert planned_authors(page) == {expected.actor}
        press(page, "Cancel")
    for prompt, files in diffs.items():
        page.locator(".prompt").get_by_text(prompt, exact=True).click()
        expect(page.locator("h1 .words")).to_have_text(prompt)
        expect(shown_files(page)).to_have_text([file.path for file in files])


def test_undo_on_an_agents_row_takes_its_work_and_no_other(work, url, page, home):
    write(work, {"own/.env": "SECRET=1\n", "own/mine": "1\n"})
    claude = edit(Claude(work, home).start().prompt("clean up"), "rm own/.env")
    claude.play()
    work.sh("echo 2 >>own/mine")
    stop(edit(claude, "echo x >own/litter")).play()
    work.sh("echo 3 >>own/mine")

    page.goto(url)
    expect(card(page, "clean up").locator(".actor")).to_have_text("claude")
    press(card(page, "clean up"), "Undo")
    expect(page.locator("dialog .whose .actor")).to_have_text(["claude"])
    expect(page.locator("dialog .code")).to_have_text(["SECRET=1", "x"])
    confirm(page, "Undo")
    found = {path.name: path.read_text() for path in (work.root / "own").iterdir()}
    assert found == {".env": "SECRET=1\n", "mine": "1\n2\n3\n"}
    expect(card(page, "clean up").locator(".head")).to_contain_text("undone")


def test_a_prompt_shows_all_of_its_turn_and_nothing_else(work, url, page, home):
    write(work, {"turn/shared": "a\n" + "-\n" * 9 + "z\n"})
    claude, codex = Claude(work, home).start(), Codex(work, home).start()
    edit(claude.prompt("first task"), "sed -i s/a/claude/ turn/shared").play()
    edit(codex.prompt("other task"), "echo 1 >turn/codex").play()
    work.sh("sed -i s/z/person/ turn/shared")
    work.save()
    edit(claude, "echo 1 >turn/late").play()
    stop(edit(claude.prompt("after an interruption"), "echo 1 >turn/next")).play()
    stop(codex).play()

    page.goto(url)
    for prompt, paths in {
        "other task": ["turn/codex"],
        "after an interruption": ["turn/next"],
        "first task": ["turn/late", "turn/shared"],
    }.items():
        page.locator(".prompt", has_text=prompt).click()
        expect(shown_files(page)).to_have_text(paths)
    expect(page.locator("h1")).to_contain_text("interrupted")
    expect(page.locator("#view .code:is(.old, .new)")).to_have_text(["1", "a", "claude"])
    press(page, "Export…")
    with page.expect_download():
        confirm(page, "Download")

    page.goto(f"{url}#/status?under=turn/late")
    expect(page.locator(".card")).to_have_count(1)
    page.locator(".prompt").click()
    expect(shown_files(page)).to_have_text(["turn/late", "turn/shared"])


def test_filter_reload_and_back(work, url, page):
    work.sh("echo 1 >wanted", actor="filtered")
    work.sh("echo 1 >newest")
    work.sync()
    page.goto(url)
    expect(shown_files(page)).to_have_text(["newest"])
    page.get_by_label("Actor").select_option("filtered")
    expect(shown_files(page)).to_have_text(["wanted"])
    page.reload()
    expect(shown_files(page)).to_have_text(["wanted"])
    expect(page.get_by_label("Actor")).to_have_value("filtered")
    page.go_back()
    expect(shown_files(page)).to_have_text(["newest"])
    expect(page.get_by_label("Actor")).to_have_value("")


def test_a_bare_name_or_a_glob_finds_a_file(work, url, page):
    work.sh("mkdir -p src/flask/json; echo 1 >src/flask/json/tag.py")
    work.sh("rm src/flask/json/tag.py")
    for typed in ("tag.py", "*.py"):
        page.goto(f"{url}#/deleted")
        # The view with the last word stays until the new one has loaded.
        expect(page.get_by_label("Name or folder")).to_have_value("")
        page.get_by_label("Name or folder").fill(typed)
        page.keyboard.press("Enter")
        expect(page).to_have_url(re.compile("path="))
        expect(page.locator(".deleted .path")).to_have_text(["src/flask/json/tag.py"])
        page.get_by_label("Path", exact=True).fill(typed)
        expect(page.locator(".card .title")).to_contain_text(["rm src/", "mkdir -p src"])
        expect(page.locator(".card")).to_have_count(2)


def test_a_rename_with_a_small_edit(work, url, page):
    body = "".join(f"value_{number} = {number}\n" for number in range(79))
    first = write(work, {"move/old.py": body})
    write(work, {"move/old.py": body.replace("= 40\n", "= 41\n")})
    work.sh("mv move/old.py move/new.py; sed -i '1,3d;9a one = 1\\ntwo = 2' move/new.py", actor="m")
    renamed = work.save()
    # Each program is a command of its own; one that does both is one row.
    work.sh(
        """python -c 'import os; text = open("move/new.py").readlines(); os.remove("move/new.py")
open("move/newer.py", "w").writelines(text[3:] + ["a = 1\\n", "b = 2\\n"])'"""
    )

    page.goto(f"{url}#/checkpoint?ref={first}")
    expect(card(page, "import os").locator(".gist .lines")).to_have_text("+2−3")  # noqa: RUF001
    page.locator('[data-path="move/old.py"]').get_by_role("link", name="History").click()
    expect(page.locator(".about").last).to_contain_text("Version 1 of")
    expect(page.locator(".renamed")).to_contain_text("move/newer.py")
    expect(page.locator(".file-title")).to_contain_text("Amove/old.py")

    work.sh("mv move/newer.py move/new.py")
    page.goto(f"{url}#/checkpoint?ref={renamed}")
    press(page.locator('[data-path="move/new.py"]'), "Restore before")
    confirm(page, "Restore")
    assert [path.name for path in (work.root / "move").iterdir()] == ["old.py"]


def test_a_long_list_and_a_long_diff(work, url, page):
    """Each of these saves makes two rows: a command and a checkpoint."""
    saved = [write(work, {"far": str(number)}) for number in range(150)]
    last = write(work, {"long.txt": "".join(f"line {number}\n" for number in range(20_000))})
    page.goto(f"{url}#/checkpoint?ref={last}")
    expect(page.locator(".code").first).to_have_text("line 0")
    page.locator("#view").evaluate("view => view.scrollTo(0, view.scrollHeight)")
    expect(page.locator(".code").last).to_have_text("line 19999")
    assert page.locator(".diff-row").count() < 400
    assert page.locator(".row").count() <= 100
    page.keyboard.press("j")
    expect(page).to_have_url(re.compile("#/work"))
    expect(page.locator(".about .actor")).to_have_count(1)
    page.keyboard.press("j")
    expect(page.locator("h1 .ref")).to_have_text(str(saved[-1]))

    # The list grows as it is scrolled. Once it is full, newer rows must not push these out.
    page.wait_for_function(
        "() => (document.querySelector('#timeline').scrollTop = 1e6,"
        " document.querySelectorAll('.card').length === 300)",
        polling=50,
    )
    check = read_at(page, "#timeline", ".card .ref", 10**6)
    newest = [write(work, {"far": f"again {number}"}) for number in range(8)][-1]
    expect(page.get_by_role("button", name="Show newer")).to_be_attached()
    check()

    page.goto(f"{url}#/checkpoint?ref={saved[-35]}")
    page.reload()
    page.keyboard.press("j")
    page.wait_for_url(re.compile("#/work"))
    page.keyboard.press("j")
    start = saved[-36]
    expect(page.locator("h1 .ref")).to_have_text(str(start))
    for other in (start + 5, start - 3):
        page.goto(f"{url}#/checkpoint?ref={start}")
        page.reload()
        expect(row(page, start)).to_have_attribute("aria-current", "true")
        row(page, other).click(modifiers=["Shift"])
        expect(page.locator("h1")).to_have_text("From {} to {}".format(*sorted((start, other))))
    press(page, "Show newer")
    expect(row(page, newest)).to_be_attached()
