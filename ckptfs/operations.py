"""What the store's writer runs for other processes. The recorder is handed this list.

Each is `function(store, ...)`, and runs inside a transaction. A generator is committed at each
`yield`, and recording goes on between its steps. Arguments and result travel as JSON, by their
annotations. One that drops history, or can lead to that, is marked `for_the_person`.
"""

from ckptfs.agents import comments as delivering
from ckptfs.agents import recording, reminders
from ckptfs.edits import upkeep
from ckptfs.experiments.bisecting import verdicts
from ckptfs.health import live
from ckptfs.recorder.jobs import Operation
from ckptfs.restore.attributes import carry_attributes
from ckptfs.sharing.line_writer import add_to_line
from ckptfs.store import (
    bookmarks,
    comments,
    forks,
    guards,
    keeps,
    purge,
    repair,
    retention,
    reviews,
    sessions,
)
from ckptfs.telling.teller import Teller

OPERATIONS: list[Operation] = [
    add_to_line,
    bookmarks.delete,
    bookmarks.delete_revivably,
    bookmarks.revive,
    bookmarks.set_name,
    carry_attributes,
    comments.add,
    comments.remove,
    delivering.due,
    forks.note_merge,
    forks.note_origin,
    guards.change,
    keeps.write,
    live.distrust,
    live.look,
    purge.purge,
    recording.attach,
    recording.close,
    recording.record,
    reminders.note,
    repair.repair,
    reviews.write,
    sessions.end,
    sessions.start,
    upkeep.gc,
    verdicts.keep,
]

BEFORE_DROPPING: retention.BeforeDropping = upkeep.bring_up_to_date
"""The recorder hands this to retention when it starts a gc by itself."""

TELLER = Teller
"""The recorder has this answer the hooks that ask what there is to tell."""
