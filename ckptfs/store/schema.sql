-- A row of `entries` or `states` holds for each change v of its line with born <= v < died.
-- Rows that still hold have died = 2^62. docs/store-format.md explains the rest.

CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;

CREATE TABLE lines (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    uuid TEXT NOT NULL,
    root INTEGER NOT NULL,
    head INTEGER NOT NULL DEFAULT 0,
    last_checkpoint INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE entries (
    parent INTEGER NOT NULL,
    name BLOB NOT NULL,
    born INTEGER NOT NULL,
    died INTEGER NOT NULL,
    node INTEGER NOT NULL,
    line INTEGER NOT NULL,
    PRIMARY KEY (parent, name, born)
) WITHOUT ROWID;
CREATE INDEX entries_by_node ON entries (node, died);
CREATE INDEX entries_by_birth ON entries (line, born) WHERE born > 1;
CREATE INDEX entries_by_death ON entries (line, died) WHERE died < 4611686018427387904;

CREATE TABLE states (
    node INTEGER NOT NULL,
    born INTEGER NOT NULL,
    died INTEGER NOT NULL,
    mode INTEGER NOT NULL,
    size INTEGER NOT NULL,
    mtime_ns INTEGER NOT NULL,
    content BLOB,
    not_kept TEXT NOT NULL,
    line INTEGER NOT NULL,
    PRIMARY KEY (node, born)
) WITHOUT ROWID;
CREATE INDEX states_by_birth ON states (line, born) WHERE born > 1;
CREATE INDEX states_not_kept ON states (line, died) WHERE not_kept != '';

CREATE TABLE changes (
    line INTEGER NOT NULL,
    id INTEGER NOT NULL,
    time_ns INTEGER NOT NULL,
    run INTEGER NOT NULL,
    kind TEXT NOT NULL,
    node INTEGER NOT NULL,
    path BLOB NOT NULL,
    old_path BLOB,
    path_class TEXT NOT NULL,
    is_dir INTEGER NOT NULL,
    PRIMARY KEY (line, id)
) WITHOUT ROWID;
CREATE INDEX changes_by_time ON changes (line, time_ns);
CREATE INDEX changes_by_run ON changes (run);

CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    actor TEXT NOT NULL,
    command TEXT NOT NULL,
    session TEXT NOT NULL
);
CREATE INDEX runs_by_session ON runs (session);

CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    actor TEXT NOT NULL,
    started_ns INTEGER NOT NULL,
    last_ns INTEGER NOT NULL,
    ended_ns INTEGER,
    explicit INTEGER NOT NULL,
    details TEXT NOT NULL DEFAULT '{}'
);
CREATE INDEX sessions_by_actor ON sessions (actor, last_ns);

CREATE TABLE checkpoints (
    line INTEGER NOT NULL,
    id INTEGER NOT NULL,
    uuid TEXT NOT NULL,
    change INTEGER NOT NULL,
    time_ns INTEGER NOT NULL,
    trigger TEXT NOT NULL,
    name TEXT,
    message TEXT NOT NULL,
    summary TEXT NOT NULL,
    session TEXT NOT NULL,
    actors TEXT NOT NULL,
    tags TEXT NOT NULL,
    details TEXT NOT NULL,
    PRIMARY KEY (line, id)
) WITHOUT ROWID;
CREATE UNIQUE INDEX checkpoints_by_name ON checkpoints (line, name) WHERE name IS NOT NULL;
CREATE INDEX checkpoints_by_change ON checkpoints (line, change);

CREATE TABLE attachments (
    line INTEGER NOT NULL,
    checkpoint INTEGER NOT NULL,
    name TEXT NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (line, checkpoint, name)
) WITHOUT ROWID;

-- The trees at changes strictly between `after` and `before` can no longer be read.
-- They were current from `from_ns` until just before `until_ns`.
CREATE TABLE thinned (
    line INTEGER NOT NULL,
    after INTEGER NOT NULL,
    before INTEGER NOT NULL,
    from_ns INTEGER NOT NULL,
    until_ns INTEGER NOT NULL,
    PRIMARY KEY (line, after)
) WITHOUT ROWID;

CREATE TABLE gaps (
    from_ns INTEGER PRIMARY KEY,
    until_ns INTEGER NOT NULL,
    reason TEXT NOT NULL
);

-- How each file underneath the mount looked when its newest version was taken.
CREATE TABLE live (
    inode INTEGER PRIMARY KEY,
    node INTEGER NOT NULL UNIQUE,
    size INTEGER NOT NULL,
    mtime_ns INTEGER NOT NULL,
    ctime_ns INTEGER NOT NULL
);

CREATE TABLE packs (id INTEGER PRIMARY KEY AUTOINCREMENT, size INTEGER NOT NULL);

-- A chunk is LZ4-compressed unless stored = size.
CREATE TABLE chunks (
    hash BLOB PRIMARY KEY,
    pack INTEGER NOT NULL,
    start INTEGER NOT NULL,
    stored INTEGER NOT NULL,
    size INTEGER NOT NULL
) WITHOUT ROWID;

-- Content of several chunks. Its list of chunks is itself content.
CREATE TABLE manifests (
    hash BLOB PRIMARY KEY,
    size INTEGER NOT NULL,
    list BLOB NOT NULL
) WITHOUT ROWID;

-- What follows was added after the first release. These statements are also the migration:
-- schema.py runs each one that says IF NOT EXISTS on a store that lacks its table or index.
-- Such a table must mean the right thing while it is empty, unless schema.py fills it.

-- The node was being written from change `since` until change `until`, which has the new bytes.
CREATE TABLE IF NOT EXISTS mid_writes (
    until INTEGER NOT NULL,
    node INTEGER NOT NULL,
    since INTEGER NOT NULL,
    PRIMARY KEY (until, node)
) WITHOUT ROWID;

-- The changes from `first` to `last` are what one rename brought out of a skipped folder.
CREATE TABLE IF NOT EXISTS moves_in (last INTEGER PRIMARY KEY, first INTEGER NOT NULL);

-- Each file's unreviewed hunks, as of the change `reviewed_until` in `meta`.
CREATE TABLE IF NOT EXISTS reviews (
    path BLOB PRIMARY KEY,
    is_open INTEGER NOT NULL,
    time_ns INTEGER NOT NULL,
    record BLOB
);
CREATE INDEX IF NOT EXISTS reviews_open ON reviews (path) WHERE is_open;

-- Recent Keeps, by file. `record` is the file's row of `reviews` from just before.
CREATE TABLE IF NOT EXISTS keeps (
    path BLOB NOT NULL,
    number INTEGER NOT NULL,
    change INTEGER NOT NULL,
    time_ns INTEGER NOT NULL,
    hunks TEXT NOT NULL,
    record BLOB NOT NULL,
    PRIMARY KEY (path, number)
);

-- Comments on hunks that their agents have not yet been given. No id is given twice.
CREATE TABLE IF NOT EXISTS comments (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    hunk TEXT NOT NULL,
    path BLOB NOT NULL,
    start INTEGER NOT NULL,
    patch TEXT NOT NULL,
    version BLOB,
    actor TEXT NOT NULL,
    session TEXT NOT NULL,
    text TEXT NOT NULL,
    time_ns INTEGER NOT NULL
);

-- The number in each local command's id, in the order of their first changes. None is given twice.
-- The migration fills it. While it is empty, readers work out the same numbers from `changes`.
CREATE TABLE IF NOT EXISTS command_numbers (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    run INTEGER NOT NULL UNIQUE,
    first INTEGER NOT NULL
);

-- These find the checkpoints of plans without reading all the others.
CREATE INDEX IF NOT EXISTS plans_by_change ON checkpoints (line, change) WHERE trigger = 'restore';
CREATE INDEX IF NOT EXISTS plans_by_run ON checkpoints (json_extract(details, '$.run'))
    WHERE trigger = 'restore';

-- A turn has the id of its first checkpoint, and its changes come later than `after`.
CREATE TABLE IF NOT EXISTS turns (
    line INTEGER NOT NULL,
    id INTEGER NOT NULL,
    session TEXT NOT NULL,
    actor TEXT NOT NULL,
    after INTEGER NOT NULL,
    stop INTEGER,
    ended_ns INTEGER,
    PRIMARY KEY (line, id)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS turn_runs (
    run INTEGER PRIMARY KEY,
    line INTEGER NOT NULL,
    turn INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS turn_runs_by_turn ON turn_runs (line, turn);

-- The commands that a subagent started.
CREATE TABLE IF NOT EXISTS task_runs (run INTEGER PRIMARY KEY, task TEXT NOT NULL);

-- Which turn each agent and subagent was working on. assignments.py describes the columns.
CREATE TABLE IF NOT EXISTS assignments (
    actor TEXT NOT NULL,
    session TEXT NOT NULL,
    process TEXT NOT NULL,
    thread TEXT NOT NULL,
    task TEXT NOT NULL,
    turn INTEGER NOT NULL,
    exchange TEXT NOT NULL,
    subject INTEGER NOT NULL,
    since_ns INTEGER NOT NULL,
    until_ns INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS assignments_by_worker ON assignments (thread, task);
CREATE INDEX IF NOT EXISTS assignments_by_end ON assignments (until_ns);

-- What agents were refused for a guard's sake. Each has a change that touches the root folder.
CREATE TABLE IF NOT EXISTS attempts (
    change INTEGER PRIMARY KEY,
    run INTEGER NOT NULL,
    action TEXT NOT NULL,
    path BLOB NOT NULL,
    pattern BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS attempts_by_run ON attempts (run);

-- This finds the checkouts. The names are .git, .jj, .hg and .sl.
CREATE INDEX IF NOT EXISTS entries_of_checkouts ON entries (parent)
    WHERE name IN (x'2e676974', x'2e6a6a', x'2e6867', x'2e736c');
