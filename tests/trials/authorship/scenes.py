"""What can happen in one step of a day. A scene that makes no sense just then does nothing."""

from pathlib import Path

from tests.trials.authorship import decisions, questions, undoing
from tests.trials.authorship.files import id_of, is_copy, key_of
from tests.trials.authorship.model import AGENTS, PERSON, Edit, Listed
from tests.trials.authorship.questions import refuse_any

_STYLES = {
    **dict.fromkeys(("tight", "spaced", "single-quotes", "double-quotes", "unwrapped"), 1),
    "wrapped": 3,
    "ruff": 2,
}
_POP = "git stash pop -q || git reset -q --merge || true"


def edit(day, actor):
    if not (path := day.any_path()):
        return None
    command, made = day.plan_edit(actor, path)
    if day.dice.chance("after ckptfs", 0.015):
        command = f"ckptfs --version; {command}"
    done = day.run(actor, command, [made])
    if day.dice.chance("last step", 0.3):
        day.ask(questions.check_last_step, done)
    return done


def add_file(day, actor):
    path = f"new{day.step:02}.py"
    ids = day.new_ids(actor, 6)
    made = Edit(actor, day.prompt_of(actor), path, ids, [])
    day.run(actor, f"statements {' '.join(ids)} >{path}", [made])


def _movable(day, other=None):
    """Picks a file that is neither a copy nor a copy's original."""
    originals = {path for _, path in day.model.originals.values()}
    return day.any_path(lambda path: not is_copy(path) and path not in {*originals, other})


def _deletion(day, actor, path):
    order = day.model.now.order[path]
    return Edit(actor, day.prompt_of(actor), day.model.file_at(path), [], order)


def delete_file(day, actor):
    if len(day.model.now.order) > 2 and (path := _movable(day)):
        day.run(actor, f"rm {path}", [_deletion(day, actor, path)])


def copy_file(day, actor):
    if path := _movable(day):
        name = f"copy{day.step:02}.py"
        day.model.originals[name] = day.model.file_at(path), path
        keys = [key_of(key, name) for key in day.model.now.order[path]]
        day.run(actor, f"cp {path} {name}", [Edit(actor, day.prompt_of(actor), name, keys, [])])


def rename(day, actor, target=None):
    if not (path := _movable(day, target)):
        return
    file, target = day.model.file_at(path), target or f"name{day.step:02}.py"
    is_new_name = target not in day.model.names[file]
    ways = (f"mv {path} {target}", f"cp {path} {target} && rm {path}")
    command, edits = day.dice.pick("way", ways), []
    if day.dice.chance("chained", 0.25):
        editing, made = day.plan_edit(actor, path, chained=True)
        command, edits = f"{command}; {editing.replace(path, target)}", [made]
    day.run(actor, command, edits)
    if actor in AGENTS and is_new_name:
        day.ask(questions.check_file_is_listed, file, "review omits a rename")


def rename_onto_deleted(day, actor):
    if len(day.model.now.order) > 2 and (path := _movable(day)):
        remover = day.anybody()
        deletion = _deletion(day, remover, path)
        day.run(remover, f"rm {path}", [deletion])
        day.perhaps_check()
        if actor == PERSON:  # The person's taking of the name may count as replacing the deletion.
            for _, removal in day.model.removals_in(deletion.file):
                day.model.overtake(removal)
        rename(day, actor, path)


def rename_to_ignored(day, actor):
    if not (path := _movable(day)):
        return
    model = day.model
    file, remembered = model.file_at(path), model.remember()
    is_settled = any(model.lines[key].listed is Listed.NOT for key in model.now.order[path])
    is_shared = any(names & model.names[file] for f, names in model.names.items() if f != file)
    model.in_transit = {file}
    model.names[file].add(f"{path}.bak")
    day.run(actor, f"mv {path} {path}.bak", moves=True)
    day.perhaps_check()
    if actor in AGENTS and is_settled and not is_shared:
        kind = "review omits a move to an ignored name"
        day.ask(questions.check_file_is_listed, file, kind)
        if day.dice.chance("undo", 0.5) and undoing.undo_move_to_ignored(
            day.desk, model, file, remembered
        ):
            day.run(PERSON, f"rm -f {path}.bak")
            return
    day.run(actor, f"mv {path}.bak {path}", moves=True)
    model.come_back(remembered)


def put_back(day, actor):
    """The person deletes a statement, and an agent types it again."""
    order = day.model.now.order.get(path := day.any_path(), [])
    if len(order) < 3:
        return
    key = day.dice.pick("target", order[1:])
    file, above = day.model.file_at(path), id_of(order[order.index(key) - 1])
    command = f"replace {day.way_to_save()} {path} {id_of(key)}"
    day.run(PERSON, command, [Edit(PERSON, None, file, [], [key])])
    day.perhaps_check()
    agent = actor if actor in AGENTS else AGENTS[0]
    command = f"insert {day.way_to_save()} {path} {above} {id_of(key)}"
    day.run(agent, command, [Edit(agent, day.prompt_of(agent), file, [key], [])])


def reformat(day, actor):
    if not (path := day.any_path()):
        return
    model = day.model
    paths = day.dice.pick("files", {path: 2, "*.py": 1})
    style = day.dice.pick("style", _STYLES)
    command, edits = f"reformat {style} {day.way_to_save()} {paths}", []
    if style == "ruff":
        command = f"ruff format -q --no-cache --isolated --line-length 40 {paths}"
    if day.dice.chance("on save", 0.35):
        editing, made = day.plan_edit(actor, path)
        command, edits = f"{editing}; {command}", [made]
    file = model.file_at(path)
    is_first = file not in model.formatted
    done = day.run(actor, command, edits, formats=True)
    if actor in AGENTS and is_first and not edits and file in done.files:
        day.ask(questions.check_file_is_listed, file, "review omits a reformatting")


def _modified(day):
    """Returns the files that differ from HEAD, but for names that two files have had."""
    names = day.model.names.values()
    changed = day.desk.git("diff", "--name-only", "--diff-filter=M", "HEAD").split()
    present = [path for path in changed if path in day.model.now.order]
    return [path for path in present if sum(path in known for known in names) == 1]


def commit(day, actor, *, everything=False):
    if not day.desk.git("status", "--porcelain"):
        return
    tracked = _modified(day)
    command = f"git add -A; git commit -q --allow-empty -m step-{day.step}"
    if tracked and not everything and day.dice.chance("one file", 0.3):
        command = f"git commit -qm step-{day.step} {day.dice.pick('committed', tracked)}"
    day.run(actor, command)
    if actor == PERSON:
        day.model.commit(day.desk.committed("HEAD^"), day.desk.committed("HEAD"))


def stash(day, actor):
    day.run_move(actor, "git stash -qu")


def stash_pop(day, actor):
    if day.desk.git("stash", "list"):
        if day.dice.chance("commit first", 0.5):
            commit(day, actor, everything=True)
        day.run_move(actor, _POP)
    else:
        stash(day, actor)


def discard(day, actor):
    tracked = _modified(day)
    if tracked:
        day.run_move(actor, f"git checkout -q HEAD -- {day.dice.pick('discarded', tracked)}")


def _other_branch(day):
    listed = day.desk.git("branch", "--format=%(HEAD)%(refname:short)").splitlines()
    return day.dice.pick("branch", [name.strip() for name in listed if name[0] != "*"])


def switch(day, actor):
    if day.dice.chance("new branch", 0.3):
        day.run(actor, f"git switch -qc topic{day.step:02}")
    commit(day, actor, everything=True)
    day.run_move(actor, f"git switch -q {_other_branch(day)}")


def merge(day, actor):
    commit(day, actor, everything=True)
    day.run_move(actor, f"git merge -q --no-edit {_other_branch(day)} || git merge --abort")


def rebase(day, actor):
    commit(day, actor, everything=True)
    day.run_move(actor, f"git rebase -q {_other_branch(day)} || git rebase --abort")


def _round_trip(day, actor, away, back, files=()):
    """Text leaves and returns, in one command or in two. `files` go by other means than git."""
    if day.dice.chance("one command", 0.5):
        day.run_move(actor, f"{away}; {back}", moves=False)
        return
    remembered = day.model.remember()
    day.model.in_transit = set(files)
    day.run(actor, away, hidden=day.dice.chance("hidden", 0.25), moves=True)
    day.perhaps_check()
    day.run(actor, back, hidden=day.dice.chance("hidden", 0.25), moves=True)
    day.model.come_back(remembered)


def git_round_trip(day, actor):
    away, back = f"git switch -q {_other_branch(day)}", "git switch -q -"
    if day.desk.git("status", "--porcelain"):
        if day.dice.chance("only stash", 0.6):
            away, back = "git stash -qu", "git stash pop -q"
        else:
            away, back = f"git stash -qu; {away}", f"{back}; git stash pop -q"
    _round_trip(day, actor, away, back)


def copy_round_trip(day, actor):
    if not (path := _movable(day)):
        return
    file, back = day.model.file_at(path), f'cp "$T/aside" {path}'
    is_plain = path in _modified(day)
    way = day.dice.pick("way", ("reset", "try", "move") if is_plain else ("try", "move"))
    if way == "reset":
        away = f'cp {path} "$T/aside"; git checkout -q HEAD -- {path}'
        _round_trip(day, actor, away, back, [file])
    elif way == "move":
        _round_trip(day, actor, f'mv {path} "$T/aside"', f'mv "$T/aside" {path}', [file])
    else:
        remembered = day.model.remember()
        editing, made = day.plan_edit(actor, path)
        day.run(actor, f'cp {path} "$T/aside"; {editing}', [made])
        day.perhaps_check()
        day.run(actor, back, moves=True)
        day.model.come_back(remembered)


def patch_round_trip(day, actor):
    model = day.model
    if paths := _modified(day):
        program = day.dice.pick("program", ("patch -sp1", "git apply"))
        away = f'git diff HEAD -- {" ".join(paths)} >"$T/patch"; {program} -R <"$T/patch"'
        _round_trip(day, actor, away, f'{program} <"$T/patch"', map(model.file_at, paths))


def fork(day, actor):
    """Somebody edits a fork while work goes on here, and the person merges it."""
    if not (path := day.any_path()):
        return
    desk, model, name = day.desk, day.model, f"fork{day.step:02}"
    prompt = f"task-in-{name}" if actor in AGENTS else None
    command, made = day.plan_edit(actor, path, chained=True, prompt=prompt)
    made.in_fork = True
    if path == _movable(day) and day.dice.chance("rename", 0.5):
        command += f"; mv {path} {name}.py"
        if actor in AGENTS:
            model.renamed_by_agent.add(made.file)
    with desk.fork(name) as forked:
        desk.note(f'cd "$T/{name}"')
        if prompt:
            desk.prompt(actor, prompt, forked)
        desk.run(actor, command, root=Path(forked.root))
        if prompt:
            desk.stop(actor, prompt, forked)
        desk.note('cd "$T/work"')
        edit(day, day.anybody())
        desk.note(f'ckptfs merge "$T/{name}"')
        before, outcome = model.now, day.workspace.merge(forked.root)
    after = desk.files()
    if outcome.conflicts:
        expected = before.keys
    else:
        expected = (before.keys | set(made.written)) - set(made.removed)
    refuse_any(after.keys ^ expected, "a fork's merge gives other lines", "tail -n 99 ./*.py")
    made.removed = [key for key in made.removed if key in before.keys]
    model.observe(PERSON, None, after, [made]).only_edits = False


def undo_last(day, actor):
    if done := edit(day, actor):
        decisions.undo_selection(day, [done], "")


def remount(day, _):
    day.desk.remount()
    day.check(afresh=True)


def retention(day, _):
    day.stop_all()
    day.desk.note("ckptfs save; ckptfs config -y keep_versions 1ms; ckptfs gc")
    day.desk.note("ckptfs config keep_versions --unset")
    workspace = day.workspace
    workspace.save()
    workspace.config("keep_versions", "1ms")
    workspace.gc()
    workspace.config("keep_versions", unset=True)
    day.model.forget()
    day.check(afresh=True)


_WEIGHTS = {
    edit: 34,
    add_file: 1.5,
    delete_file: 1,
    copy_file: 0.7,
    rename: 3.5,
    rename_onto_deleted: 0.8,
    rename_to_ignored: 1,
    put_back: 1,
    reformat: 6,
    commit: 4,
    stash: 2,
    stash_pop: 4,
    discard: 1,
    switch: 3,
    merge: 3,
    rebase: 2,
    git_round_trip: 4,
    copy_round_trip: 3,
    patch_round_trip: 2,
    fork: 0.5,
    decisions.keep: 3,
    decisions.undo_hunks: 4,
    decisions.undo_turn: 5,
    decisions.undo_agent: 2,
    undo_last: 1.5,
    remount: 0.5,
    retention: 1,
}
SCENES = {scene.__name__: scene for scene in _WEIGHTS}


def play_step(day, step, without=()):
    """Plays one step. A scene that is left out becomes an edit."""
    day.begin(step)
    name = day.dice.pick("scene", {scene.__name__: weight for scene, weight in _WEIGHTS.items()})
    if name in without or step <= 2:
        name = "edit"
    day.desk.note(f"# {step}: {name.replace('_', ' ')}")
    actor = day.anybody()
    SCENES[name](day, actor)
    if day.dice.chance("stop", 0.5):
        day.stop(actor)
    day.perhaps_check()
