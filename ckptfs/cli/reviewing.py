"""Going through hunks on a terminal. Answers take effect at the end, so any can be taken back."""

import os
import sys
from collections.abc import Iterator

from ckptfs.cli import diffs, output
from ckptfs.cli.command import Arguments
from ckptfs.cli.commands.restoring import print_outcome
from ckptfs.errors import Refused
from ckptfs.restore.review.hunks import FileReview, Hunk, HunkTurn
from ckptfs.workspace.review import ReviewMixin

NOTHING = "Nothing to review."
_ANSWERS = {"k": "keep", "u": "undo", "s": "skip", "b": "back", "q": "quit"}
_HELP = """k  keep this hunk
u  undo this hunk
s  skip it, and leave it to review
K, U, S  the same for this hunk and the rest of the file
b  go back one hunk
q  quit, and carry out the answers so far
Ctrl-C  quit, and change nothing"""
_LONGEST_PROMPT = 100
_MOST_ROWS = 4


def is_possible() -> bool:
    return output.can_ask() and sys.stdout.isatty()


def _place(args: Arguments, file: FileReview, hunk: Hunk) -> str:
    return f"{output.path(file.path, args.root, args.directory)}:{hunk.start}"


def _credits(turns: list[HunkTurn]) -> Iterator[str]:
    """The commands of an agent that has no hooks share one line."""
    for actor, number, prompt in dict.fromkeys((t.actor, t.turn, t.prompt) for t in turns):
        rows = dict.fromkeys(t.row for t in turns if t.row and (t.actor, t.turn) == (actor, number))
        where = f", {output.some(rows, _MOST_ROWS)}" if rows else ""
        quoted = f' "{output.shorten(prompt, _LONGEST_PROMPT)}"' if prompt else ""
        yield f"by {output.actor(actor)}{where}{output.safe(quoted)}"


def shown(args: Arguments, file: FileReview, hunk: Hunk, label: str) -> Iterator[str]:
    first, *later = _credits(hunk.turns)
    yield (
        f"{output.style(label, 'yellow')}  {output.style(_place(args, file, hunk), 'bold')}"
        f"  {output.change(file.change)} {first}"
    )
    yield from (f"{' ' * len(label)}  and {credit}" for credit in later)
    # Line endings are shown only where they are what changed.
    is_mixed = hunk.patch.count("\r\n") < hunk.patch.count("\n") - 1
    yield from diffs.coloured(
        [os.fsencode(hunk.patch if is_mixed else hunk.patch.replace("\r\n", "\n"))]
    )


def agrees(workspace: ReviewMixin, ids: list[str], accepted: set[str]) -> bool:
    """Show what speaks against an undo, unless it has been `accepted` before, and ask."""
    preview = workspace.review_undo(ids, dry_run=True)
    new = [warning for warning in preview.warnings if warning not in accepted]
    for warning in new:
        output.warn(warning)
    if new and not output.confirm("Undo all the same?"):
        return False
    accepted.update(new)
    return True


def go_through(args: Arguments, files: list[FileReview]) -> int:
    hunks = [(file, hunk) for file in files for hunk in file.hunks]
    try:
        answers = _ask_all(args, hunks)
    except KeyboardInterrupt:
        print("\nNothing was kept or undone.")
        raise
    workspace = args.open(ReviewMixin)
    present = {hunk.id for file in workspace.review() for hunk in file.hunks}
    chosen: dict[str, list[str]] = {"k": [], "u": []}
    code = 0
    for (file, hunk), answer in zip(hunks, answers, strict=True):
        if answer in chosen and hunk.id in present:
            chosen[answer].append(hunk.id)
        elif answer in chosen:
            output.warn(f"{_place(args, file, hunk)} has changed since it was shown, and was left.")
            code = 1
    if chosen["k"]:
        print(f"Kept {output.safe(workspace.review_keep(chosen['k']).scope)}.")
    if chosen["u"]:
        outcome = workspace.review_undo(chosen["u"])
        outcome.warnings = []  # They were shown with the question.
        code |= print_outcome(args, outcome, "undo", "Undid")
    left = sum(len(file.hunks) for file in workspace.review())
    print(f"{output.plural(left, 'hunk')} left to review." if left else "Nothing left to review.")
    return code


def _ask_all(args: Arguments, hunks: list[tuple[FileReview, Hunk]]) -> list[str]:
    answers = [""] * len(hunks)
    accepted: set[str] = set()
    at = 0
    while at < len(hunks):
        file, hunk = hunks[at]
        print(*shown(args, file, hunk, f"({at + 1}/{len(hunks)})"), sep="\n")
        answer = _ask(answers[at])
        print()
        if answer == "q":
            break
        if answer == "b":
            at = max(at - 1, 0)
            continue
        covered = file.hunks[file.hunks.index(hunk) :] if answer.isupper() else [hunk]
        try:
            ids = [each.id for each in covered]
            if answer in "uU" and not agrees(args.open(ReviewMixin), ids, accepted):
                continue
        except Refused as error:
            output.warn(error.cause)
            answer = "s"
        answers[at : at + len(covered)] = answer.lower() * len(covered)
        at += len(covered)
    return answers


def _ask(earlier: str) -> str:
    question = "Keep, undo, skip, back or quit [k,u,s,K,U,S,b,q,?]"
    question += f" (was: {_ANSWERS[earlier]})? " if earlier else "? "
    while True:
        print(output.style(question, "bold", "blue"), end="", flush=True)
        if not (line := output.read_answer()):
            return "q"
        typed = line.strip()
        if typed in ("K", "U", "S"):
            return typed
        for key, word in _ANSWERS.items():
            if typed.lower() in (key, word):
                return key
        print(_HELP)
