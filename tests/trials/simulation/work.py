"""What actors do to the files: through the handlers, or behind their back."""

import contextlib
import os
import shutil

from ckptfs.server.directories import RENAME_EXCHANGE
from tests.trials.simulation.model import MARK, RULES, above

_FOLDERS = [b"a", b"b", b"data", b"node_modules"]
_FILES = [b"f", b"g", b"h", b"x.iso"]
REQUESTS = (
    "create", "mkdir", "symlink", "link", "remove", "rename", "replace", "truncate", "chmod",
    "write", "write to a deleted file",
)  # fmt: skip
_RULES = [b"", b"data/\n", b"*.iso\n", b"/a/b/\n", b"data/\n*.iso\n/a/b/\n"]


class Work:
    def __init__(self, scenario):
        self._scenario = scenario
        self._rng, self._model, self._machine = scenario.rng, scenario.model, scenario.machine
        self._thread = None
        self._handles = []
        """Of the writers that live on: thread, node and real inode."""
        self._writer_of = {}
        self._serial = 0

    @property
    def _mount(self):
        return self._scenario.mount

    def held(self):
        return [node for _, node, _ in self._handles]

    def close_all(self):
        self._handles.clear()

    def _pick(self, wanted=lambda file: True):
        paths = [path for path, file in self._model.now.items() if wanted(file) and path != RULES]
        return self._rng.choice(paths or [b"absent"])

    def _file(self):
        return self._pick(lambda file: file.is_file)

    def _name(self, names):
        folder = self._pick(lambda file: file.is_dir) if self._rng.random() < 0.7 else b"absent"
        name = self._rng.choice(names)
        return name if folder == b"absent" or folder.count(b"/") > 1 else folder + b"/" + name

    def _data(self):
        self._serial += 1
        return b"<%d>" % self._serial * self._rng.choice([1, 1, 20, 120])

    def _call(self, what, handler, at_stake=()):
        """One request. What it destroys is owed, also if the server dies with it half done."""
        scenario, model = self._scenario, self._model
        scenario.say(scenario.runs[self._thread].actor, self._thread, *what)
        owed = [version for path in at_stake for version in model.at_stake(path)]
        started = self._machine.now()
        self._mount.server.caller.thread = self._thread
        self._mount.server.caller.uid, self._mount.server.caller.gid = os.geteuid(), os.getegid()
        try:
            result = handler()
            self._after_answer()
        except OSError as error:
            scenario.say("  fails:", error.strerror)
            self._after_answer()
            raise
        finally:
            model.observe()
            span = started, self._machine.now()
            model.owed += [(*version, *span) for version in owed if not model.still_has(*version)]
        return result

    def _after_answer(self):
        """The caller has heard, and the server may die before it has kept its books."""
        if self._machine.server_dies_in is not None:
            self._scenario.say("  is answered")
        self._machine.server_step()
        self._mount.server.caller.keep_books()

    def operate(self):
        rng, troubles = self._rng, self._scenario.troubles
        operations = {
            self._overwrite: 6, self._patch: 3, self._remove: 3, self._remove_tree: 1.5,
            self._rename: 4, self._make_folder: 3, self._change_attributes: 1, self._truncate: 1,
            self._open_for_long: 1, self._write_on: 4, self._save_atomically: 1, self._symlink: 0.3,
            self._link: 2 * ("links" in troubles), self._exchange: "links" in troubles,
            self._change_rules: 2 * ("rules" in troubles), self._mark: 2 * ("marks" in troubles),
        }  # fmt: skip
        if self._machine.tick:  # These matter only when little time passes between changes.
            operations |= {self._rewrite_newest: 12, self._write_across_a_move: 2}
        (operation,) = rng.choices(list(operations), list(operations.values()))
        if self._thread is None or rng.random() < 0.6:
            self._machine.living_threads.discard(self._thread)
            actor = rng.choice(["user", "claude", "codex"])
            self._thread = self._scenario.new_command(actor, rng.choice(["edit", "rm -rf x"]))
        command = self._thread
        with contextlib.suppress(OSError):
            try:
                operation()
            finally:
                self._thread = command

    def _write(self, node, real, offset, data):
        paths = [path for path, file in self._model.now.items() if file.inode == real]
        is_anothers = self._writer_of.get(real) != self._thread
        write = self._mount.live.write
        self._call(
            ["write", paths, offset, data[:8], len(data)],
            lambda: write(node, offset, memoryview(data), 0, False),
            paths * is_anothers,
        )
        self._writer_of[real] = self._thread

    def _open(self, path, truncates):
        file = self._model.now.get(path)
        if file is None:
            node = self._call(["create", path], lambda: self._mount.create(path))
        elif not file.is_file:
            raise IsADirectoryError
        else:
            node = self._mount.find(path)
            if truncates:
                self._call(["truncate", path], lambda: self._mount.set(node, size=0), [path])
        return node, self._model.now[path].inode

    def _overwrite(self, path=None, data=None):
        handle = self._open(path or self._name(_FILES), True)
        if data != b"":
            self._write(*handle, 0, data or self._data())

    def _patch(self):
        path = self._file()
        handle = self._open(path, False)
        size = len(self._model.now[path].data)
        self._write(*handle, self._rng.choice([0, size // 2, size]), self._data())

    def _rewrite_newest(self):
        """With its size kept, within one tick, the file looks just as it did."""
        files = self._model.now
        newest = max((file.mtime_ns for file in files.values() if file.is_file), default=0)
        path = self._pick(lambda file: file.is_file and file.data and file.mtime_ns == newest)
        if path not in files:
            raise FileNotFoundError
        self._write(*self._open(path, False), 0, self._data()[: len(files[path].data)])

    def _write_across_a_move(self):
        folder = self._pick(lambda file: file.is_dir)
        handle = self._open(folder + b"/" + self._rng.choice(_FILES), True)
        self._write(*handle, 0, self._data())
        self._rename(folder)
        self._write(*handle, 0, self._data())

    def one_request(self, kind, server_dies_in):
        """Set the scene for one of `REQUESTS`, and make it."""
        self._thread = self._scenario.new_command("user", "prepare")
        self._overwrite(b"other")
        node, real = self._open(b"one", True)
        self._write(node, real, 0, b"large" * 100)
        if kind == "write to a deleted file":
            self._remove(b"one")
        self._thread = self._scenario.new_command("claude", kind)
        self._machine.server_dies_in = server_dies_in
        live = self._mount.live
        if kind.startswith("write"):
            self._write(node, real, 3, self._data())
        else:
            request = {
                "create": lambda: self._mount.create(b"new"),
                "mkdir": lambda: live.mkdir(*self._mount.name(b"new"), 0o755),
                "symlink": lambda: live.symlink(*self._mount.name(b"new"), b"one"),
                "link": lambda: live.link(node, *self._mount.name(b"new")),
                "remove": lambda: live.remove(*self._mount.name(b"one")),
                "rename": lambda: live.rename(*map(self._mount.name, (b"one", b"new")), 0),
                "replace": lambda: live.rename(*map(self._mount.name, (b"other", b"one")), 0),
                "truncate": lambda: self._mount.set(node, size=0),
                "chmod": lambda: self._mount.set(node, mode=0o600),
            }[kind]
            self._call([kind], request, [b"one"])

    def _truncate(self):
        path = self._file()
        node = self._mount.find(path)
        size = len(self._model.now[path].data or b"") // 2
        self._call(["truncate", path, size], lambda: self._mount.set(node, size=size), [path])
        self._writer_of[self._model.now[path].inode] = self._thread

    def _open_for_long(self):
        self._thread = self._scenario.new_command("server", "serve")
        self._handles.append((self._thread, *self._open(self._name(_FILES), False)))
        del self._handles[:-3]

    def _write_on(self):
        for thread, node, real in self._rng.choices(self._handles, k=2 * bool(self._handles)):
            self._thread = thread
            self._write(node, real, self._rng.choice([0, 3, 200, 400]), self._data())

    def _remove(self, path=None):
        path = path or self._pick()
        place, file = self._mount.name(path), self._model.now.get(path)
        if file is None:
            raise FileNotFoundError
        list(self._mount.live.readdir(place.parent, 0))  # The server then looks ahead.
        remove = self._mount.live.remove
        self._call(["remove", path], lambda: remove(*place, is_dir=file.is_dir), [path])

    def _remove_tree(self):
        top = self._pick(lambda file: file.is_dir)
        for path in reversed([path for path in self._model.now if top in above(path)]):
            self._remove(path)

    def _rename(self, old=None, new=None, flags=0):
        old = old or self._pick()
        file = self._model.now.get(old)
        new = new or self._name(_FOLDERS if file and file.is_dir else _FILES)
        if file is None or old in above(new) or new in above(old):
            raise FileNotFoundError
        places = self._mount.name(old), self._mount.name(new)
        rename = self._mount.live.rename
        self._call(["rename", old, new, flags], lambda: rename(*places, flags), [old, new])

    def _exchange(self):
        if (other := self._pick()) in self._model.now:
            self._rename(None, other, RENAME_EXCHANGE)

    def _save_atomically(self):
        path = self._name(_FILES)
        self._overwrite(path + b".tmp")
        self._rename(path + b".tmp", path)

    def _make(self, what, path, handler):
        if path in self._model.now:
            raise FileExistsError
        place = self._mount.name(path)
        self._call([what, path], lambda: handler(*place))

    def _make_folder(self):
        self._make("mkdir", self._name(_FOLDERS), lambda *at: self._mount.live.mkdir(*at, 0o755))

    def _symlink(self):
        target = self._data()[:20]
        self._make("symlink", self._name(_FILES), lambda *at: self._mount.live.symlink(*at, target))

    def _link(self):
        node = self._mount.find(path := self._file())
        self._make(f"link {path}", self._name(_FILES), lambda *at: self._mount.live.link(node, *at))

    def _change_attributes(self):
        node = self._mount.find(path := self._file())
        wanted = self._rng.choice(
            [{"mode": 0o600}, {"mode": 0o755}, {"mtime_ns": self._machine.now()}]
        )
        self._call(["set", path, wanted], lambda: self._mount.set(node, **wanted))

    def _change_rules(self):
        text, way = self._rng.choice(_RULES), self._rng.randrange(3)
        if way == 0 and RULES in self._model.now:
            self._remove(RULES)
        elif way == 1:
            self._overwrite(b"rules.tmp", text)
            self._rename(b"rules.tmp", RULES)
        else:
            self._overwrite(RULES, text)

    def _mark(self):
        model = self._model
        folder = self._pick(lambda file: file.is_dir)
        if (mark := folder + b"/" + MARK) not in model.now:
            self._overwrite(mark)
            return
        self._remove(mark)
        if self._rng.random() < 0.5:  # It is put to another use.
            model.marked.discard(model.now[folder].inode)
            self._overwrite(folder + b"/f")

    def outside(self):
        """An edit in the same tick as another can pass for it, as docs/limits.md says."""
        self._machine.wait_for_next_tick()
        rng, root = self._rng, os.fsencode(self._scenario.root) + b"/"
        is_mounted = bool(self._mount and self._mount.server)
        way = rng.choice(["write"] * 3 + ["patch", "mkdir", "mkdir", "remove", "rename"])
        if "rules" in self._scenario.troubles and not is_mounted and rng.random() < 0.2:
            way = "rules"
        path = {"write": self._name(_FILES), "mkdir": self._name(_FOLDERS), "rules": RULES}.get(way)
        path = path or (self._file() if way == "patch" else self._pick())
        target = self._name(_FOLDERS if self._model.now.get(path, (0,))[0] >> 12 == 4 else _FILES)
        self._model.gaps_are_excused |= self._mount is not None
        self._scenario.say("outside", way, path, target * (way == "rename"))
        with contextlib.suppress(OSError):
            if way == "mkdir":
                os.mkdir(root + path)
            elif way == "remove":
                (shutil.rmtree if os.path.isdir(root + path) else os.unlink)(root + path)
            elif way == "rename":
                os.rename(root + path, root + target)
            else:
                flags = os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW | os.O_TRUNC * (way != "patch")
                with open(os.open(root + path, flags, 0o644), "wb") as file:
                    file.write(rng.choice(_RULES) if way == "rules" else self._data())
                    self._model.written_outside.add(os.fstat(file.fileno()).st_ino)
                os.utime(root + path, ns=(0, self._machine.file_time()))
        self._model.observe()
        self._machine.wait_for_next_tick()
        if way == "rules":
            self._model.excuse_skipped(self._scenario.caught_up_ns)
