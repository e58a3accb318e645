"""What is to review, counted by file."""

from msgspec import Struct

from ckptfs.model import ChangeKind
from ckptfs.restore.review.hunks import FileReview


class FileOverview(Struct):
    path: str
    change: ChangeKind
    old_path: str | None
    hunks: int
    added: int
    removed: int
    """Neither count has the lines of folded hunks."""
    folded: int
    """The number of hunks that show words in place of lines."""
    actors: list[str]
    comments: int


def overview_of(file: FileReview) -> FileOverview:
    patches = [hunk.patch for hunk in file.hunks if hunk.patch.startswith("@@")]
    return FileOverview(
        file.path,
        file.change,
        file.old_path,
        hunks=len(file.hunks),
        added=sum(patch.count("\n+") for patch in patches),
        removed=sum(patch.count("\n-") for patch in patches),
        folded=len(file.hunks) - len(patches),
        actors=list(dict.fromkeys(turn.actor for hunk in file.hunks for turn in hunk.turns)),
        comments=sum(len(hunk.comments) for hunk in file.hunks),
    )
