"""Going through hunks on a terminal. Answers take effect at the end, so any can be taken back."""

import os
import sys
from collections.abc import Iterator

from ckptfs.cli import diffs, output
from ckptfs.cli.command import Arguments
from ckptfs.cli.commands.restoring import print_outcome
from ckptfs.errors import BadInput, Refused
from ckptfs.restore.review import commenting
from ckptfs.restore.review.hunks import FileReview, Hunk, HunkTurn
from ckptfs.workspace.review import ReviewMixin

NOTHING = "Nothing to review."
COMMENTED = "Left a comment on {}."
_ANSWERS = {"k": "keep", "u": "undo", "s": "skip", "c": "comment", "b": "back", "q": "quit"}
_HELP = """k  keep this hunk
u  undo this hunk
s  skip it, and leave it to review
K, U, S  the same for this hunk and the rest of the file
c  write a comment, which the agent is given at its next prompt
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
    yield from (comment_line(hunk.turns[-1].actor, text) for text in hunk.comments)


def comment_line(actor: str, text: str) -> str:
    shown_text = output.safe(text, keep="\n").replace("\n", "\n  ")
    return f"{output.style(f'Comment for {actor}:', 'bold', 'magenta')} {shown_text}"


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
    comments: list[tuple[Hunk, str]] = []
    try:
        answers = _ask_all(args, hunks, comments)
    except KeyboardInterrupt:
        print("\nNothing was kept or undone.")
        raise
    workspace = args.open(ReviewMixin)
    present = {hunk.id for file in workspace.review() for hunk in file.hunks}
    chosen: dict[str, list[str]] = {"k": [], "u": []}
    code = _leave_comments(workspace, comments)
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


def _leave_comments(workspace: ReviewMixin, comments: list[tuple[Hunk, str]]) -> int:
    code = 0
    for hunk, text in comments:
        try:
            outcome = workspace.review_comment(hunk.id, text)
        except Refused as error:
            output.warn(f"This comment was not stored: {text!r}. {error.cause}")
            code = 1
            continue
        print(COMMENTED.format(output.safe(outcome.scope)))
        for warning in outcome.warnings:
            output.warn(warning)
    return code


def _ask_for_comment(hunk: Hunk, comments: list[tuple[Hunk, str]]) -> None:
    print(output.style("Comment (empty for none): ", "bold", "blue"), end="", flush=True)
    try:
        if typed := output.read_answer().strip():
            hunk.comments.append(commenting.checked(typed))
            comments.append((hunk, typed))
    except BadInput as error:
        output.warn(error.cause)


def _ask_all(
    args: Arguments, hunks: list[tuple[FileReview, Hunk]], comments: list[tuple[Hunk, str]]
) -> list[str]:
    """Return the answer for each hunk. The comments that are typed are added to `comments`."""
    answers = [""] * len(hunks)
    accepted: set[str] = set()
    at = 0
    while at < len(hunks):
        file, hunk = hunks[at]
        print(*shown(args, file, hunk, f"({at + 1}/{len(hunks)})"), sep="\n")
        while (answer := _ask(answers[at])) == "c":
            _ask_for_comment(hunk, comments)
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
    question = "Keep, undo, skip, comment, back or quit [k,u,s,K,U,S,c,b,q,?]"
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
