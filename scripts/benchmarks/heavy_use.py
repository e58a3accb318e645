"""Writes the history of an agent that edits, builds and commits all day, without a mount.

The files and git's commits are real. The changes go straight into the store, in the order and with
the temporary files that `sed -i` and git produce, since recording them would take hours.
"""

import os
import random
import stat
import time
from pathlib import Path

import pygit2

from ckptfs.model import FIRST_COPY, Change, ChangeKind, Checkpoint, Entry, PathClass, Run, Trigger
from ckptfs.recorder.replay import FIRST_COPY_DONE
from ckptfs.store import conversations, older_turns, sessions
from ckptfs.store.store import Store

TURNS_PER_DAY = 5000 / 30
TURNS_PER_SESSION = 20
EDITS, BUILT_FILES, LOG_WRITES = 4, 36, 12
_DAY_NS = 24 * 3600 * 10**9
_LARGEST_LOG = 200_000


class Recording:
    """Notes in the store what has been done to the real files."""

    def __init__(self, store: Store, root: Path, start_ns: int) -> None:
        self.store, self.root, self.now = store, root, start_ns
        self.nodes = {"": store.tree().root}
        self.last_node = store.journal.next_node()
        self.change = FIRST_COPY
        self.run = Run(start_ns, "outside")
        store.journal.add_run(self.run)
        for path in sorted(root.rglob("*")):
            name = str(path.relative_to(root))
            self._link(name, self._new_node(None if path.is_dir() else path.read_bytes()))
        self._note(ChangeKind.FIRST_COPY, "", self.nodes[""])
        self.checkpoint(Trigger.FIRST_COPY)

    def command(self, text: str, session: str) -> None:
        self.now += 10**9
        self.run = Run(self.now, "claude", text, session)
        self.store.journal.add_run(self.run)

    def checkpoint(self, trigger: Trigger, **fields: object) -> Checkpoint:
        made = Checkpoint(change=self.change - 1, time_ns=self.now, trigger=trigger, **fields)
        return self.store.checkpoints.add(made)

    def write(self, path: str, data: bytes | None) -> None:
        """In place. None makes a folder."""
        if (folder := os.path.dirname(path)) not in self.nodes:
            self.write(folder, None)
        if path in self.nodes:
            self.store.journal.set_state(self._entry(self.nodes[path], data), self.change)
            self._note(ChangeKind.MODIFIED, path, self.nodes[path])
        else:
            self._link(path, self._new_node(data))
            self._note(ChangeKind.ADDED, path, self.nodes[path], is_dir=data is None)

    def replace(self, path: str, temporary: str) -> None:
        """The real file's bytes arrive under a temporary name, which is then renamed."""
        self.write(temporary, (self.root / path).read_bytes())
        kind = ChangeKind.MODIFIED if path in self.nodes else ChangeKind.RENAMED
        if path in self.nodes:
            self.store.journal.retire(self._unlink(path), self.change)
        self._link(path, self._unlink(temporary))
        self._note(kind, path, self.nodes[path], temporary)

    def add_object(self, name: str) -> None:
        """Git links a new object into place, and then removes its temporary name."""
        path, temporary = f".git/objects/{name[:2]}/{name[2:]}", f".git/objects/{name[:2]}/tmp_obj"
        if path not in self.nodes:
            self.write(temporary, (self.root / path).read_bytes())
            self._link(path, self.nodes[temporary])
            self._note(ChangeKind.ADDED, path, self.nodes[path])
            self._note(ChangeKind.DELETED, temporary, self._unlink(temporary))

    def _entry(self, node: int, data: bytes | None) -> Entry:
        if data is None:
            return Entry(node, stat.S_IFDIR | 0o755, 0, self.now, None)
        return Entry(node, stat.S_IFREG | 0o644, len(data), self.now, self.store.content.put(data))

    def _new_node(self, data: bytes | None) -> int:
        self.last_node += 1
        self.store.journal.add_node(self._entry(self.last_node, data), self.change)
        return self.last_node

    def _link(self, path: str, node: int) -> None:
        folder, name = os.path.split(path)
        self.store.journal.link(self.nodes[folder], name.encode(), node, self.change)
        self.nodes[path] = node

    def _unlink(self, path: str) -> int:
        folder, name = os.path.split(path)
        self.store.journal.unlink(self.nodes[folder], name.encode(), self.change)
        return self.nodes.pop(path)

    def _note(
        self, kind: ChangeKind, path: str, node: int, old: str = "", *, is_dir: bool = False
    ) -> None:
        path_class = PathClass.QUIET if path.startswith(("dist", "dev.log")) else PathClass.NORMAL
        if path.startswith(".git/"):
            path_class = PathClass.REPOSITORY
        self.now += 10**6
        what = (kind, node, path.encode(), old.encode() or None, path_class, is_dir)
        self.store.journal.add_change(Change(self.change, self.now, self.run.id, *what))
        self.change += 1


class Agent:
    def __init__(self, recording: Recording, sources: list[str]) -> None:
        self.recording, self.root, self.sources = recording, recording.root, sources
        self.repository = pygit2.Repository(str(self.root))
        self.rng = random.Random(0)
        self.outputs: dict[str, bytes] = {}
        self.transcript = b""
        self.last_hook: Checkpoint | None = None

    def turn(self, number: int) -> None:
        session, prompt = f"session-{number // TURNS_PER_SESSION}", f"make change {number}"
        if number % TURNS_PER_SESSION == 0:
            self.transcript, self.last_hook = b"", None
            store, now = self.recording.store, self.recording.now
            sessions.start(store, "claude", session)
            times = "started_ns = ?1, last_ns = ?1"
            store.db.execute(f"UPDATE sessions SET {times} WHERE id = ?2", (now, session))
        self._hook(Trigger.PROMPT, prompt, session)
        edited = self.rng.sample(self.sources, EDITS)
        for path in edited:
            self._edit(path, number, session)
        self._build(number, session)
        self.recording.checkpoint(Trigger.FILES, session=session)
        self._commit(edited, prompt, session)
        self._hook(Trigger.TURN, prompt, session)

    def _some_source(self, size: int) -> bytes:
        return (self.root / self.rng.choice(self.sources)).read_bytes()[:size]

    def _hook(self, trigger: Trigger, prompt: str, session: str) -> None:
        details = {"actor": "claude", "conversation": {"agent": "claude", "session": session}}
        hook = self.recording.checkpoint(trigger, summary=prompt, session=session, details=details)
        self.transcript += b"%d %b\n" % (hook.id, self._some_source(20_000))
        conversations.write(self.recording.store, hook, self.transcript, self.last_hook)
        conversations.write_message(self.recording.store, hook, prompt)
        self.last_hook = hook

    def _edit(self, path: str, number: int, session: str) -> None:
        self.recording.command(f"sed -i '…' {path}", session)
        lines = (self.root / path).read_bytes().splitlines(keepends=True)
        lines.insert(self.rng.randrange(len(lines) + 1), b"# change %d\n" % number)
        (self.root / path).write_bytes(b"".join(lines))
        self.recording.replace(path, os.path.join(os.path.dirname(path), "sedAbc123"))

    def _build(self, number: int, session: str) -> None:
        self.recording.command("make test", session)
        for index in self.rng.sample(range(5 * BUILT_FILES), BUILT_FILES):
            self._output(f"dist/{index}.js", b"// %d\n%b" % (number, self._some_source(8000)))
        for index in range(LOG_WRITES):
            log = self.outputs.get("dev.log", b"")
            line = b"%d test %d of turn %d passed\n" % (self.recording.now, index, number)
            self._output("dev.log", (log if len(log) < _LARGEST_LOG else b"") + line)

    def _output(self, path: str, data: bytes) -> None:
        self.outputs[path] = data
        self.recording.write(path, data)

    def _commit(self, edited: list[str], message: str, session: str) -> None:
        recording, repository = self.recording, self.repository
        recording.command(f"git commit -am '{message}'", session)
        index = repository.index
        for path in edited:
            index.add(path)
        tree = repository[index.write_tree()]
        index.write()
        author = pygit2.Signature("Agent", "agent@example.invalid", recording.now // 10**9)
        parents = [repository.head.target]
        commit = repository.create_commit("HEAD", author, author, message, tree.id, parents)
        folders = {str(folder) for path in edited for folder in Path(path).parents[:-1]}
        for made in (*(tree[path].id for path in (*edited, *sorted(folders))), tree.id, commit):
            recording.add_object(str(made))
        recording.replace(".git/index", ".git/index.lock")
        self._output(".git/COMMIT_EDITMSG", message.encode())
        for path in (".git/logs/HEAD", ".git/logs/refs/heads/main"):
            recording.write(path, (self.root / path).read_bytes())
        recording.replace(".git/refs/heads/main", ".git/refs/heads/main.lock")


def build(root: Path, days: int) -> None:
    """`root` is a repository on the branch `main`, in which git ignores `dist` and `dev.log`."""
    sources = sorted(str(path.relative_to(root)) for path in root.rglob("*.py"))
    # An hour is left over, so that the first day has not expired when it is measured.
    span_ns = days * _DAY_NS - _DAY_NS // 24
    start_ns, turns = time.time_ns() - span_ns, round(days * TURNS_PER_DAY)
    with Store(Store.create(str(root)).store, write=True) as store:
        store.db.execute("PRAGMA synchronous = OFF")
        with store.transaction():
            agent = Agent(Recording(store, root, start_ns), sources)
        for number in range(turns):
            agent.recording.now = start_ns + 10**9 + span_ns * number // turns
            store.begin()
            agent.turn(number)
            if number % 100 == 0:
                store.commit()
        store.begin()
        older_turns.derive_all(store.db)
        store.set_meta(FIRST_COPY_DONE, 1)
        store.commit()
        _make_files_match(root, store, agent.outputs)


def _make_files_match(root: Path, store: Store, outputs: dict[str, bytes]) -> None:
    """Otherwise mounting would record every file as changed."""
    (root / "dist").mkdir()
    for name, data in outputs.items():
        (root / name).write_bytes(data)
    for path, entry in store.tree().walk():
        (root / os.fsdecode(path)).chmod(stat.S_IMODE(entry.mode))
        os.utime(root / os.fsdecode(path), ns=(entry.mtime_ns, entry.mtime_ns))
