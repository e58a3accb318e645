import pytest

from ckptfs.errors import Refused
from tests.restore.review.listing import ids, listed
from tests.support import snapshot
from tests.turns import Agent


def test_hunks_name_their_turn_and_leave_out_the_persons_lines(mounted, workspace, claude):
    claude.turn("spell them", "sed -i 's/^2$/two/; /^10$/d' f")
    mounted.sh("sed -i 's/^3$/mine/; 1i top' f; echo mine >notes")
    Agent(mounted, "codex").turn("add one", "echo 21 >>f")
    (file,) = workspace.review()
    second, first = (turn.id for turn in workspace.turns())
    assert (file.path, file.change, file.old_path) == ("f", "modified", None)
    assert [(h.actor, h.turn, h.prompt, h.start, h.lines) for h in file.hunks] == [
        ("claude", first, "spell them", 3, 1),
        ("claude", first, "spell them", 11, 0),
        ("codex", second, "add one", 21, 1),
    ]
    assert file.hunks[0].patch == "@@ -1,6 +1,6 @@\n top\n 1\n-2\n+two\n mine\n 4\n 5\n"
    assert listed(workspace, by="codex") == listed(workspace, turn="latest") == {"f": ["+21"]}
    assert listed(workspace, turn=first) == {"f": ["-2 +two", "-10"]}
    assert listed(workspace, "notes") == listed(workspace, since="latest") == {}


def test_keep_changes_no_file_and_lasts_until_an_agent_changes_the_line(mounted, workspace, claude):
    claude.sh("sed -i 's/^2$/two/; s/^9$/nine/' f")
    chosen = ids(workspace, "-2 +two")
    before, revision = snapshot(mounted.root, times=True), workspace.revision()
    assert workspace.review_keep(chosen).applied
    assert workspace.revision() != revision
    assert snapshot(mounted.root, times=True) == before
    mounted.unmount()
    assert listed(workspace) == {"f": ["-9 +nine"]}
    mounted.mount()
    claude.sh("sed -i 's/two/TWO/; s/nine/NINE/' f")
    assert listed(workspace) == {"f": ["-two +TWO", "-9 +NINE"]}


def test_undo_is_a_plan_that_can_be_undone(mounted, workspace, claude):
    claude.turn("edit", "sed -i '2s/$/\\nextra/; 9d; s/^15$/x/' f")
    first, second, third = ids(workspace)
    edited = snapshot(mounted.root)
    preview = workspace.review_undo([first], dry_run=True)
    assert ([c.path for c in preview.changes], preview.warnings) == (["f"], [])
    assert snapshot(mounted.root) == edited
    done = [workspace.review_undo([each]) for each in (first, second)]
    assert ids(workspace) == [third]
    assert mounted.sh("seq 20 | diff - f | grep '^[<>]'").stdout == "< 15\n> x\n"
    for outcome in done:
        workspace.undo(outcome.after)
    assert snapshot(mounted.root) == edited
    assert ids(workspace) == [first, second, third]


def test_a_stale_id_is_refused_with_all_that_came_with_it(mounted, workspace, claude):
    mounted.sh("printf 'a\\nx\\nb\\na\\nx\\nb\\n' >g")
    claude.sh("sed -i 's/^2$/two/' f; sed -i s/x/y/ g")
    two, first, second = ids(workspace)
    mounted.sh("sed -i s/two/mine/ f")
    workspace.review_undo([first])
    before = snapshot(mounted.root)
    for act in (workspace.review_keep, workspace.review_undo):
        for stale in (two, first, "nonsense"):
            with pytest.raises(Refused, match=stale):
                act([second, stale])
    assert (snapshot(mounted.root), ids(workspace)) == (before, [second])


def test_whole_files_are_one_hunk_each(mounted, workspace, claude):
    mounted.sh("echo g >g; echo h >h; printf 'a\\0' >bin; echo s >s; mkdir d; echo e >d/e")
    before = snapshot(mounted.root)
    claude.sh("sed -i s/g/G/ g; mkdir -p new/deep")
    claude.sh("rm g; mv h i; printf 'b\\0' >bin; chmod +x s; seq 2 >new/deep/n; ln -s f l; mv d z")
    claude.sh("echo 3 >>new/deep/n; echo tmp >tmp; : >empty")
    claude.sh("rm tmp")
    assert listed(workspace) == {
        "bin": ["File modified, 2 bytes, not shown"],
        "empty": ["Empty file added"],
        "g": ["-g"],
        "i": ["Renamed from h to i"],
        "l": ["Link added"],
        "new/deep/n": ["+1 +2 +3"],
        "s": ["Mode changed from 644 to 755"],
        "z/e": ["Renamed from d/e to z/e"],
    }
    edited, shown = snapshot(mounted.root), listed(workspace)
    outcome = workspace.review_undo(ids(workspace))
    assert (snapshot(mounted.root), listed(workspace)) == (before, {})
    workspace.undo(outcome.after)
    assert (snapshot(mounted.root), listed(workspace)) == (edited, shown)


def test_undoing_a_new_file_leaves_what_the_person_wrote_in_it(mounted, workspace, claude):
    claude.sh("seq 3 >new")
    mounted.sh("sed -i '1a mine' new; mv new moved")
    assert listed(workspace) == {"moved": ["+1", "+2 +3"]}
    workspace.review_undo(ids(workspace))
    assert (mounted.root / "moved").read_text() == "mine\n"


def test_a_copy_and_a_later_deletion_are_undone_and_redone_as_two(mounted, workspace, claude):
    claude.turn("rename it", "cp f g", "rm f")
    shown = listed(workspace)
    assert list(shown) == ["f", "g"]
    outcome = workspace.review_undo(ids(workspace))
    assert (listed(workspace), [path.name for path in mounted.root.iterdir()]) == ({}, ["f"])
    workspace.undo(outcome.after)
    assert listed(workspace) == shown


def test_a_folder_that_ceases_to_be_skipped_is_nobodys_work(mounted, workspace, claude):
    mounted.sh("echo datasets/ >.ckptignore")
    mounted.sync()
    mounted.sh("mkdir datasets; seq 3 >datasets/a")
    mounted.sync()
    claude.sh("mv datasets data")
    assert (listed(workspace), workspace.read("data/a")) == ({}, b"1\n2\n3\n")


def test_a_change_of_encoding_is_listed(mounted, workspace, claude):
    claude.sh("seq 20 | iconv -t utf-16 >f")
    workspace.review_undo(ids(workspace))
    mounted.sh("seq 20 | cmp - f")


def test_line_endings(mounted, workspace, claude):
    mounted.sh("printf 'a\\nb' >g; printf 'a\\nb\\n' >h")
    claude.sh("sed -i s/^2$/two/ f; printf 'a\\nc' >g; sed -i 's/$/\\r/' h")
    mounted.sh("sed -i 's/$/\\r/' f; printf '\\nmine\\n' >>g")
    folded = ["Reformatted in 1 place, +2 -2 lines, not shown"]
    assert listed(workspace) == {"f": ["-2 +two"], "g": ["-b +c"], "h": folded}
    workspace.review_undo(ids(workspace))
    mounted.sh("seq 20 | sed 's/$/\\r/' | cmp - f")
    assert mounted.sh("cat g h").stdout == "a\nb\nmine\na\nb\n"


def test_only_what_the_person_commits_is_kept(mounted, workspace, claude):
    mounted.repo().sh("git add f; git commit -qm f")
    claude.sh("echo v2 >a; git commit -qam mine; sed -i s/^2$/two/ f; echo n >n")
    mounted.sh("git add f n")
    claude.sh("sed -i s/^9$/nine/ f")
    assert listed(workspace) == {"a": ["-v1 +v2"], "f": ["-2 +two", "-9 +nine"], "n": ["+n"]}
    mounted.sh("git commit -qm some")
    assert listed(workspace) == {"a": ["-v1 +v2"], "f": ["-9 +nine"]}


def test_a_commit_keeps_an_agents_return_to_the_committed_layout(mounted, workspace, claude):
    mounted.repo().sh("printf 'a = f(1)\\nb = f(2)\\n' >g.py; git add g.py; git commit -qm g")
    mounted.sh("sed -i 's/ //g' g.py")
    claude.sh("printf 'a = f(1)\\nnew = 3\\nb = f(2)\\n' >g.py")
    mounted.sh("git commit -qam new")
    assert listed(workspace) == {}


def test_a_removal_keeps_its_place_above_reformatted_lines(mounted, workspace, claude):
    text = "first = f(1)\nsecond = f(2)\nthird = f(3)\n"
    mounted.repo().sh(f"printf '{text}' >g.py; git add g.py; git commit -qm g")
    claude.sh("sed -i 1d g.py")
    claude.sh("sed -i 's/ //g' g.py")
    claude.sh("cp g.py ../aside; git checkout -q HEAD -- g.py; cp ../aside g.py")
    workspace.review_undo(ids(workspace))
    assert mounted.sh("cat g.py").stdout == text


def test_moving_text_is_not_writing_it(mounted, workspace, claude):
    mounted.repo().sh("git add f; git commit -qm f; git switch -qc other")
    mounted.sh("sed -i s/^18$/other/ f; echo o >o; git add .; git commit -qm o; git switch -q -")
    claude.sh("sed -i 's/^2$/two/; s/^6$/six/; 12d' f; echo n >n")
    workspace.review_keep(ids(workspace, "-6 +six"))
    mounted.sh("sed -i s/^9$/mine/ f")
    shown = listed(workspace)
    assert shown == {"f": ["-2 +two", "-12"], "n": ["+n"]}
    claude.sh("git stash -qu && echo stashed")
    assert listed(workspace) == {}
    claude.sh("git switch -q other && echo switched")
    assert listed(workspace) == {}
    claude.sh("git stash pop -q && echo popped")
    assert listed(workspace) == shown
    claude.sh("git checkout -qb third; echo p >p; git add p")
    assert listed(workspace) == shown | {"p": ["+p"]}
    claude.sh("sed -i s/v1/v2/ a; git stash -q; true; git stash pop -q")
    assert listed(workspace) == shown | {"p": ["+p"], "a": ["-v1 +v2"]}


def test_undoing_under_an_agent_at_work_warns(workspace, claude):
    claude.prompt("edit")
    claude.sh("echo 21 >>f")
    (warning,) = workspace.review_undo(ids(workspace), dry_run=True).warnings
    assert warning.startswith("claude is still at work")
    claude.stop()
    assert workspace.review_undo(ids(workspace), dry_run=True).warnings == []


def test_a_hunk_that_two_agents_wrote_says_so(mounted, workspace, claude):
    claude.sh("sed -i s/^2$/two/ f")
    Agent(mounted, "codex").sh("sed -i s/two/TWO/ f")
    assert listed(workspace, by="claude") == listed(workspace, by="codex") == {"f": ["-2 +TWO"]}
    outcome = workspace.review_undo(ids(workspace), dry_run=True)
    assert outcome.warnings == ["A hunk in f holds edits by claude, codex."]


def test_what_the_person_writes_after_an_undo_is_theirs(mounted, workspace, claude):
    mounted.sh("echo g >g")
    claude.sh("sed -i s/^2$/two/ f; rm g")
    mounted.sh("sed -i s/two/2/ f")
    assert listed(workspace) == {"g": ["-g"]}
    mounted.sh("sed -i s/^2$/two/ f")  # As with Ctrl-Z.
    assert listed(workspace) == {"f": ["-2 +two"], "g": ["-g"]}
    workspace.review_undo(ids(workspace))
    mounted.sh("sed -i s/^2$/two/ f; rm g")
    assert listed(workspace) == {}


def test_undoing_a_deletion_after_a_checkout_revives_no_settled_removal(mounted, workspace, claude):
    mounted.repo().sh("git add f; git commit -qm f")
    claude.sh("sed -i 's/^2$/two/; s/^9$/nine/' f")
    mounted.sh("sed -i s/two/mine/ f")
    claude.sh("rm f")
    mounted.sh("git stash -q")
    mounted.sh("git stash pop -q")
    workspace.review_undo(ids(workspace))
    mounted.sh("seq 20 | sed s/^2$/mine/ | cmp - f")
    assert listed(workspace) == {}
