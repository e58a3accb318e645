"""A folder of projects and worktrees, each of which is to feel like a workspace of its own."""

import pytest

from ckptfs import Workspace
from ckptfs.errors import NotFound, Refused
from ckptfs.mcp.paths import from_the_root
from tests.support import Folder
from tests.turns import Agent

INNER = ".claude/worktrees/fix"


@pytest.fixture
def checkouts(project):
    """A repository with an inner and a sibling worktree, and then another project."""
    project.sh(
        "for name in shop blog; do git init -q --template= -b main $name; seq 9 >$name/a;"
        " echo .claude/ >$name/.gitignore; git -C $name add -A; git -C $name commit -qm first;"
        f"done; cd shop; git worktree add -q {INNER} -b fix; git worktree add -q ../shop-try -b try"
    )
    project.save()
    return [Folder(project.root / name) for name in ("shop", f"shop/{INNER}", "shop-try", "blog")]


def last_lines(checkouts):
    return [(each.root / "a").read_text().split()[-1] for each in checkouts]


def test_undo_latest_and_redo_mean_the_checkout_that_is_stood_in(checkouts):
    for number, each in enumerate(checkouts):
        Agent(each, session=f"s{number}").turn(f"task {number}", f"echo agent{number} >>a")
    shop, fix, trial, blog = (Workspace(each.root) for each in checkouts)
    with shop, fix, trial, blog:
        rows = shop.turns()
        assert [(row.prompt, row.where, row.changed) for row in rows] == [
            ("task 1", "fix (fix)", "~ a"),
            ("task 0", "shop (main)", "~ a"),
        ]
        assert [row.prompt for row in fix.timeline().rows if row.kind == "turn"] == ["task 1"]
        assert "another checkout" in " ".join(shop.undo().warnings)
        assert last_lines(checkouts) == ["9", "agent1", "agent2", "agent3"]
        fix.undo(turn="latest")
        trial.undo(by="claude")
        assert last_lines(checkouts) == ["9", "9", "9", "agent3"]
        with pytest.raises(NotFound, match="no undo"):
            blog.redo()
        shop.redo()
        assert last_lines(checkouts) == ["agent0", "9", "9", "agent3"]
        fix.undo("latest")
        blog.undo(rows[1].row)
        assert last_lines(checkouts) == ["9", "agent1", "9", "agent3"]
    checkouts[0].ckptfs("undo", "--turn", "latest", "--everywhere")
    assert last_lines(checkouts) == ["9", "agent1", "9", "9"]


def test_restore_review_and_diff_cover_the_checkout(checkouts, project):
    start = project.save()
    project.sh(f"echo agent | tee -a shop/a shop/{INNER}/a shop-try/a blog/a", "claude")
    for each in checkouts:
        with Workspace(each.root) as workspace:
            own = [f"{workspace.checkout}/a"]
            assert [file.path for file in workspace.review()] == own
            assert [file.path for file in workspace.diff(start)] == own
    checkouts[1].ckptfs("restore", start)
    assert last_lines(checkouts) == ["agent", "9", "agent", "agent"]
    checkouts[1].sh("echo again >>a")
    assert "a checkout of its own" in checkouts[0].ckptfs("restore", start).stdout
    assert last_lines(checkouts) == ["9", "again", "agent", "agent"]
    checkouts[3].sh("rm -rf .git a")
    checkouts[3].ckptfs("restore", start)
    assert last_lines(checkouts) == ["9", "again", "agent", "9"]
    checkouts[3].sh("git fsck")
    checkouts[3].ckptfs("restore", start, "--everywhere")
    assert last_lines(checkouts) == ["9"] * 4


def test_git_commands_belong_to_the_checkout_whose_state_they_changed(checkouts):
    shop, fix, trial, _ = checkouts
    shop.sh("git branch spare; echo mine >>a")
    fix.sh("git commit -q --allow-empty -m empty")
    with Workspace(shop.root) as main, Workspace(fix.root) as inner:
        assert "mine" in main.last_step().command
        assert "empty" in inner.last_step().command
        trial.sh("git branch -qD spare")
        assert "spare" in main.last_step().command == inner.last_step().command
        shop.sh("git worktree remove ../shop-try")
        assert "remove" in main.last_step().command
        assert "remove" not in inner.last_step().command
        shop.sh(f"cd {INNER}; rm .git; rm a .gitignore")
        assert main.last_step().counts["deleted"] == 2


def test_undo_leaves_a_new_worktree_whole_while_others_have_work_there(checkouts, project):
    shop, late = checkouts[0], Folder(project.root / "late")
    shop.sh("git worktree add -q ../late")
    late.sh("echo work >new", "claude")
    assert "others have worked in" in shop.ckptfs("undo", check=False).stdout
    assert late.sh("git --no-optional-locks status -s").stdout == "?? new\n"
    late.ckptfs("undo")
    shop.ckptfs("undo")
    assert "late" not in shop.sh("git worktree list").stdout
    assert not (late.root / "a").exists()


def test_questions_about_code_stay_in_the_checkout(checkouts):
    for each in checkouts:
        each.sh("echo 'def total(): pass' >cart.py; echo 'import cart' >app.py; rm a")
    with Workspace(checkouts[1].root) as fix:
        top = fix.checkout
        for path in ("app.py", f"{top}/app.py"):
            assert from_the_root(fix, {"paths": [path]}) == {"paths": [f"{top}/app.py"]}
        assert [line.path for line in fix.search("total")] == [f"{top}/cart.py"]
        assert [file.path for file in fix.history(deleted=True)] == [f"{top}/a"]
        assert fix.importers(["cart.py"], "now") == [(f"{top}/app.py", f"{top}/cart.py")]
        assert {file.path.rpartition("/")[0] for file in fix.context("total").files} == {top}


def test_a_submodule_is_part_of_its_parent_and_a_renamed_project_keeps_its_rows(checkouts, project):
    *_, blog = checkouts
    blog.sh("git -c protocol.file.allow=always submodule -q add ../shop lib; git commit -qm lib")
    blog.sh("echo mine >>a")
    project.sh("mv blog journal")
    with Workspace(project.root / "journal/lib") as workspace:
        assert workspace.checkout == f"{project.root.name}/journal"
        assert any("mine" in (row.command or "") for row in workspace.timeline().rows)


def test_commit_is_made_in_the_checkout_with_nothing_of_the_others(checkouts, project):
    shop, fix, _, blog = checkouts
    Agent(fix, session="s1").turn("add a file", "echo new >new")
    Agent(blog, session="s2").turn("a private plan", "echo secret >plan")
    shop.sh("echo mine >>a")
    end = project.save()
    row = fix.json("log", "--turns")[0]["row"]
    for name, where, ref in (("own", shop, row), ("point", fix, end)):
        where.ckptfs("commit", ref, "-b", name)
        assert shop.sh(f"git diff --name-only fix {name}").stdout == "new\n"
        message = shop.sh(f"git log -1 --format=%B {name}").stdout
        assert "add a file" in message
        assert "plan" not in message
        assert "Add new" in message
    shop.sh("git apply", input=fix.ckptfs("diff", row).stdout)
    both = project.sh("echo x | tee shop/x blog/x") and project.json("log", "--steps")[0]
    assert [each["branch"] for each in both["checkouts"]] == ["main", "main"]
    with Workspace(project.root) as outside, pytest.raises(Refused, match="several checkouts"):
        outside.commit(both["id"])
