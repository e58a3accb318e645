"""Somebody works in a worktree while work goes on in the main checkout, and it is brought over."""

from ckptfs import Workspace
from tests.trials.authorship import scenes
from tests.trials.authorship.files import Files, patch_keys, read_texts
from tests.trials.authorship.model import AGENTS, PERSON
from tests.trials.authorship.questions import refuse_any

_WAYS = {
    "git merge -q --no-edit {0} || git merge --abort": 3,
    "git merge -q --squash {0} || git reset -q --hard": 2,
    "git cherry-pick {0} >/dev/null || git cherry-pick --abort": 2,
    "git diff {0}^ {0} | git apply || true": 1,
}


def play(day):
    if not (path := day.any_path()):
        return
    desk, dice, name = day.desk, day.dice, f"tree{day.step:02}"
    folder, actor = f".claude/worktrees/{name}", day.anybody()
    desk.note(f"# {day.step}: worktree")
    scenes.commit(day, day.anybody(), everything=True)
    ignoring = "mkdir -p .git/info; echo .claude/ >.git/info/exclude"
    day.run(day.anybody(), f"{ignoring}; git worktree add -q --detach {folder}")
    prompt = f"task-in-{name}" if actor in AGENTS else None
    command, made = day.plan_edit(actor, path, chained=True, prompt=prompt)
    made.in_fork = True
    is_kept = _work_there(day, actor, prompt, folder, f"{command}; git commit -qam work")
    if dice.chance("meanwhile", 0.6):
        scenes.edit(day, day.anybody())
        scenes.commit(day, day.anybody(), everything=True)
    desk.run(PERSON, f"git -C {folder} tag {name}")
    way = dice.pick("way", _WAYS)
    bringer = PERSON if "apply" in way else day.anybody()
    bringing, removing = way.format(name), f"git worktree remove {folder}"
    when = dice.pick("removed", ("before", "with it", "after", "never"))
    if when == "before":
        day.run(day.anybody(), removing)
        day.perhaps_check()
    before = day.model.now
    made.removed = [key for key in made.removed if key in before.keys]
    done = day.run(bringer, f"{bringing}; {removing}" if when == "with it" else bringing, [made])
    done.only_edits = False
    if is_kept and done.edits:
        day.model.accept(set(made.written), set(made.removed))
    if when == "after":
        day.perhaps_check()
        day.run(day.anybody(), removing)


def _work_there(day, actor, prompt, folder, command):
    """The worktree's own review has the edit and nothing else. Returns whether it is kept there."""
    desk, root = day.desk, day.desk.root / folder
    day.stop(actor)
    desk.note(f"cd {folder}")
    with Workspace(root) as there:
        before = Files(read_texts(root))
        if prompt:
            desk.prompt(actor, prompt, there)
        desk.run(actor, command, root=root)
        if prompt:
            desk.stop(actor, prompt, there)
        after = Files(read_texts(root))
        hunks = [(file.path, hunk) for file in there.review() for hunk in file.hunks]
        sides = [patch_keys(hunk.patch, path.rpartition("/")[2]) for path, hunk in hunks]
        listed = {key for added, removed in sides for key in added ^ removed}
        wrong = listed ^ (before.keys ^ after.keys if prompt else set())
        refuse_any(wrong, "a worktree's review is not its own work", "ckptfs review --list")
        is_kept = bool(hunks) and day.dice.chance("kept there", 0.25)
        if is_kept:
            desk.note("ckptfs review --keep-all")
            there.review_keep([hunk.id for _, hunk in hunks])
    desk.note('cd "$T/work"')
    return is_kept
