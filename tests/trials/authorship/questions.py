"""Asks log, diff, blame and review, and compares their answers with the model."""

import re
from collections import Counter
from typing import NamedTuple

from tests.trials.authorship.files import keys_in, patch_keys
from tests.trials.authorship.model import AGENTS, UNKNOWN, Listed

_MODELLED = re.compile(r"[^/]*\.py")


class Fault(Exception):
    """ckptfs has broken a rule. `shown_by` is a command that shows it."""

    def __init__(self, kind, detail, shown_by=None):
        super().__init__(f"{kind}: {detail}")
        self.kind = kind
        self.shown_by = shown_by


def refuse_any(keys, kind, shown_by=None):
    if keys:
        raise Fault(kind, " ".join(sorted(keys)), shown_by)


class Hunk(NamedTuple):
    id: str
    actor: str
    path: str
    number: int
    """Its place among the hunks of its file."""
    files: set
    added: set
    removed: set
    respelt: set
    """These statements are on both sides of the file's hunks."""
    unspoken: set
    """A deletion that is given in words may hold these statements too."""
    renamed_from: str | None


def check_blame(workspace, model, path):
    shown_by = f"ckptfs blame {path}"
    blamed = workspace.blame(path)
    if [line.text.rstrip("\n") for line in blamed] != model.now.texts[path].splitlines():
        raise Fault("blame shows other text than the file has", path, shown_by)
    for found in blamed:
        for key in keys_in(found.text, path):
            line = model.lines[key]
            if line.forgotten and (found.actor == UNKNOWN or line.file in model.in_transit):
                continue
            if found.actor != line.author:
                detail = f"{key} is by {line.author}, not {found.actor}"
                raise Fault("blame names the wrong author", detail, shown_by)
            if (found.prompt or None) != line.prompt and not (line.forgotten and not found.prompt):
                detail = f"{key} is for {line.prompt!r}, not {found.prompt!r}"
                raise Fault("blame names the wrong turn", detail, shown_by)


def read_review(workspace, model, **selection):
    hunks = []
    review = workspace.review(**selection)
    for file in review:
        sides = [_sides(model, review, file, hunk) for hunk in file.hunks]
        every_added = set().union(*(added for added, _, _ in sides))
        every_removed = set().union(*(removed for _, removed, _ in sides))
        if strangers := (every_added | every_removed) - model.lines.keys():
            refuse_any(strangers, "review shows lines in the wrong file", "ckptfs review --list")
        respelt = every_added & every_removed
        files = {known for known, names in model.names.items() if file.path in names}
        for number, hunk in enumerate(file.hunks):
            added, removed, unspoken = sides[number]
            hunks.append(
                Hunk(
                    *(hunk.id, hunk.actor, file.path, number, files),
                    *(added - respelt, removed - respelt, (added | removed) & respelt, unspoken),
                    file.old_path if _is_rename(file, hunk) else None,
                )
            )
    return hunks


def _is_rename(file, hunk):
    return file.change == "renamed" and file.old_path in hunk.patch


def _sides(model, review, file, hunk):
    """Returns what a hunk adds, removes and may remove. A whole file can be given in words."""
    if hunk.patch.startswith("@@"):
        return *patch_keys(hunk.patch, file.path), set()
    if file.change == "added":
        return set(model.now.order.get(file.path, ())), set(), set()
    if file.change == "deleted" or _is_rename(file, hunk):
        gone = {known for known, names in model.names.items() if file.path in names}
        gone -= model.paths().keys()
        if file.change == "renamed":
            # A rename also stands for the file whose name it took, unless that is listed.
            deleted = {other.path for other in review if other.change == "deleted"}
            gone = {known for known in gone if not model.names[known] & deleted}
        keys = {key for key, line in model.lines.items() if line.file in gone}
        for other in file.hunks:  # That file may also have a hunk of its own.
            keys -= patch_keys(other.patch, file.path)[1] if other.patch[:2] == "@@" else set()
        listed = {key: model.removal_listed(key) for key in keys}
        removed = {key for key in keys if listed[key] is Listed.MUST}
        return set(), removed, {key for key in keys if listed[key] is Listed.MAY}
    return set(), set(), set()


def check_review(workspace, model):
    """Returns the hunks, once they are known to agree with the model."""
    shown_by = "ckptfs review --list"
    hunks = read_review(workspace, model)
    lines = {key: line for key, line in model.lines.items() if line.file not in model.in_transit}
    present = model.now.keys & lines.keys()
    absent = lines.keys() - present
    added = {key for hunk in hunks for key in hunk.added if key in lines}
    removed = {key for hunk in hunks for key in hunk.removed if key in lines}
    respelt = {key for hunk in hunks for key in hunk.respelt if key in lines}
    unwanted = {key for key in added if lines[key].listed is Listed.NOT}
    expected = {key: model.removal_listed(key) for key in absent}
    for keys, kind in (
        ((added | respelt) - present, "review lists a line that is not there"),
        (removed & present, "review lists the removal of a line that is there"),
        ({k for k in unwanted if lines[k].author not in AGENTS}, "review lists another's line"),
        (unwanted, "review lists a line that was kept or committed"),
        ({k for k in present - added if lines[k].listed is Listed.MUST}, "review omits a line"),
        (
            {k for k in removed & absent if expected[k] is Listed.NOT},
            "review lists a removal that is not to review",
        ),
        ({k for k in absent - removed if expected[k] is Listed.MUST}, "review omits a removal"),
        (
            {
                key
                for key in respelt
                if lines[key].listed is Listed.NOT and not lines[key].reformatted_by_agent
            },
            "review lists a reformatting that no agent did",
        ),
    ):
        refuse_any(keys, kind, shown_by)
    for hunk in hunks:
        if hunk.files & model.in_transit:
            continue
        if not any(hunk.actor in model.agents[file] for file in hunk.files):
            raise Fault("review names the wrong agent", f"{hunk.actor} in {hunk.path}", shown_by)
        if hunk.renamed_from and not hunk.files & model.renamed_by_agent:
            raise Fault("review lists a rename that no agent did", hunk.path, shown_by)
    return hunks


def check_file_is_listed(workspace, model, file, kind):
    if not any({listed.path, listed.old_path} & model.names[file] for listed in workspace.review()):
        raise Fault(kind, file, "ckptfs review --list")


def check_review_of_turn(workspace, model, prompt, turn):
    lines = {key: model.lines[key] for key in model.now.keys}
    wanted = {
        key
        for key, line in lines.items()
        if line.prompt == prompt and line.listed is Listed.MUST
        if not (line.put_back or line.forgotten)
    }
    if wanted:
        listed = {key for hunk in read_review(workspace, model, turn=turn) for key in hunk.added}
        shown_by = f'ckptfs review --list --turn "$(turn {prompt})"'
        refuse_any(wanted - listed, "review of a turn omits its line", shown_by)


def check_last_step(workspace, model, command):
    """The log's last step is the edit that has just been made."""
    step = workspace.last_step()
    paths = {model.paths()[file] for file in command.files}
    found = step and (step.actor, {(file.path, file.change) for file in step.files})
    if found != (command.actor, {(path, "modified") for path in paths}):
        raise Fault("log misreports an edit", f"{found}", "ckptfs log --steps")


def is_left_in_peace(model, commands):
    """Says whether others have since changed these commands' files only by edits elsewhere."""
    own = {id(command) for command in commands}
    files = set().union(*(command.files for command in commands))
    places = set().union(*(command.places for command in commands))
    first = next(at for at, command in enumerate(model.commands) if id(command) in own)
    others = [c for c in model.commands[first:] if id(c) not in own and c.files & files]
    only_edits = all(command.only_edits for command in (*commands, *others) if command.files)
    return not others or (only_edits and not any(other.places & places for other in others))


def check_turn(workspace, model, agent, row):
    """Checks the row and the diff of a turn that has just ended."""
    prompt, turn = row.prompt, row.id
    commands = [command for command in model.commands if command.prompt == prompt]
    if not commands or any(command.forgotten for command in commands):
        return
    if row.actor != agent:
        raise Fault("log misreports a turn", prompt, "ckptfs log --turns")
    if not is_left_in_peace(model, commands):
        return
    shown_by = f'ckptfs log --turns; ckptfs diff --turn "$(turn {prompt})"'
    net = Counter(key for command in commands for key in command.came)
    net.subtract(key for command in commands for key in command.went)
    came, went = set(+net), set(-net)
    edits = [edit for command in commands for edit in command.edits]
    written = {key for edit in edits for key in edit.written}
    removed = {key for edit in edits for key in edit.removed}
    plus, minus = patch_keys(b"".join(workspace.compare(turn=turn).patch()).decode())
    refuse_any((plus - minus - came) | (minus - plus - went), "diff has another's edit", shown_by)
    refuse_any(
        ((came & written) - plus) | ((went & removed) - minus), "diff omits an edit", shown_by
    )
    if any(command.moves and command.files for command in commands):
        return
    in_log = {(file.path, file.change, file.old_path) for file in row.files}
    in_diff = {(file.path, file.change, file.old_path) for file in workspace.diff(turn=turn)}
    # The model knows only the main checkout, and so not who else has changed a worktree's files.
    in_log, in_diff = (
        {(path, str(change), old) for path, change, old in found if _MODELLED.fullmatch(path)}
        for found in (in_log, in_diff)
    )
    if in_log != in_diff:
        raise Fault("log and diff disagree", f"{sorted(in_log)} and {sorted(in_diff)}", shown_by)
