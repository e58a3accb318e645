"""One seed's story: who does what to the files, and what goes wrong meanwhile."""

import contextlib
import errno
import os
import random
import shutil
import tempfile
from unittest import mock

from ckptfs.attribution.actors import new_run_id
from ckptfs.model import Run
from ckptfs.protocol import counters
from ckptfs.store.store import Store
from tests.trials.simulation.machine import SECOND, Killed, Machine
from tests.trials.simulation.model import Model, Wrong
from tests.trials.simulation.mount import Mount
from tests.trials.simulation.work import Work

TROUBLES = (
    "remount", "outside", "reuse", "clock", "full spool", "full store", "kill server",
    "kill recorder", "crash", "power cut", "damage", "overlap", "rules", "marks", "links",
)  # fmt: skip
_FOREVER = 2**63
_TICKS = (0, SECOND // 100, 0, SECOND)
"""Files' times may move with the kernel's tick, and on some file systems by whole seconds."""


class Endless(BaseException):
    """A seed has had a hundred times the usual processor time. Nothing in ckptfs catches this."""


class Scenario:
    def __init__(self, seed, scratch):
        self.rng = rng = random.Random(seed)
        # Each seed has only some of the troubles, so that no one of them hides the others.
        self.troubles = {name for name in TROUBLES if rng.random() < 0.3}
        tick = _TICKS[seed % len(_TICKS)]
        if tick:
            self.troubles.add(f"ticks of {tick / SECOND} s")
        self.trace = [f"seed {seed}: {', '.join(sorted(self.troubles))}"]
        self.machine = Machine(rng, tick)
        self.root = os.path.join(scratch, "work")
        self.model = Model(self.root, self.machine.number)
        self.mount = None
        self.runs = {}
        self.work = Work(self)
        self._eagerness = rng.choice([0.02, 0.1, 0.4])
        self.caught_up_ns = 0
        self._saves = {}
        self._is_calm = False
        self._depth = 0

    def say(self, *words):
        self.trace.append("  " * self._depth + " ".join(map(str, words)))

    def may(self, trouble, chance):
        return not self._is_calm and trouble in self.troubles and self.rng.random() < chance

    def new_command(self, actor, command):
        thread = len(self.runs) + 1
        self.runs[thread] = Run(new_run_id(), actor, command)
        self.machine.living_threads.add(thread)
        return thread

    def run(self):
        machine = self.machine
        os.mkdir(self.root)
        self.place = Store.create(self.root)
        self._spool = os.path.join(self.place.store, "spool")
        self._root = os.open(self.root, os.O_RDONLY | os.O_DIRECTORY)
        machine.set_root(self._root)
        machine.reuses_inodes = "reuse" in self.troubles
        machine.inodes_in_use = self._inodes_in_use
        machine.in_recorder = self._during_recording
        try:
            self.model.observe()
            for _ in range(self.rng.randrange(12)):
                self.work.outside()
            self._mount()
            self.play()
            self._finish()
            with Store(self.place.store) as store:
                query = (
                    "SELECT changes.id, kind, path, old_path, node, actor"
                    " FROM changes LEFT JOIN runs ON runs.id = run"
                )
                self.trace += [f"change {row}" for row in store.db.execute(query)]
                self.model.check(store)
        finally:
            self._kill_all()
            os.close(self._root)

    def play(self):
        for _ in range(self.rng.choice([15, 40, 70])):
            self._step()

    def _inodes_in_use(self):
        found = set()
        for top in (self.root, self._spool):
            for folder, _, names in os.walk(top):
                found.add(os.lstat(folder).st_ino)
                found.update(os.lstat(f"{folder}/{name}").st_ino for name in names)
        return found

    def _step(self):
        rng, machine = self.rng, self.machine
        if not machine.tick or rng.random() < 0.3:
            machine.sleep(rng.choice([0.001, 0.001, 0.02, 0.15, 0.4, 1.5, 6]))
        if self.may("clock", 0.04):
            self.say("the clock jumps")
            machine.clock_offset += rng.choice([-1, 1]) * rng.choice([30, 86400 * 365]) * SECOND
            self.model.clock_has_jumped = True
        if self.may("full spool", 0.3 if machine.spool_is_full else 0.04):
            machine.spool_is_full = not machine.spool_is_full
            self.model.gaps_are_excused = True
            self.say("spool full:", machine.spool_is_full)
        if self.may("outside", 0.08):
            self.go_blind()
            self.work.outside()
        elif endings := [name for name in _ENDINGS if self.may(name, 0.03)]:
            self._remount(endings[0])
            return
        else:
            self.serve(self.work.operate)
        if rng.random() < 0.4:
            self.serve(lambda: self._tick(rng.random() < 0.5))
        if rng.random() < 0.07:
            self.save()
        if rng.random() < self._eagerness:
            self.record()
        if rng.random() < 0.6:
            self.serve(self.mount.deliver)
        if rng.random() < 0.1:
            self.mount.forget_all_but(self.work.held())

    def go_blind(self):
        """A recorder that lags can meet such a change at any record that it has yet to read."""
        self.model.blind.append([self.caught_up_ns, _FOREVER, self.machine.now()])

    def _see_again(self, sweep_ns):
        for span in self.model.blind:
            if span[2] <= sweep_ns:
                span[1] = min(
                    span[1], sweep_ns if sweep_ns == self._started_ns else self.machine.now()
                )

    def _tick(self, is_idle):
        self.say("tick", "idle" * is_idle)
        self.mount.server.tick(is_quiet=is_idle, is_idle=is_idle)

    # The server.

    def serve(self, request):
        if self.may("kill server", 0.06):
            self.machine.server_dies_in = self.rng.randrange(1, 10)
        try:
            request()
        except Killed:
            self.say("the server is killed")
            self.machine.server_dies_in = None
            self.mount.kill_server(keeper_lives=True)
            self.work.close_all()
            self.mount.start_server(replaces=True)
            self._started_ns = self.machine.now()
        self.machine.server_dies_in = None

    def save(self):
        token = len(self._saves) + 1
        self.say("save", token)
        self._saves[token] = None
        self.mount.ask(token, {"save": {"message": str(token)}})
        self.serve(self.mount.deliver)
        if not self.mount.inbox:
            self._saves[token] = self.model.expect_save()
        self.mount.inbox.clear()

    # The recorder.

    def _during_recording(self, step):
        if self._depth != 1:
            return
        if step == "advance" and self.rng.random() < 0.1:
            self.machine.sleep(1.1)  # It commits in the middle of a batch.
        if self.may("kill recorder", 0.2 if step == "commit" else 0.004):
            raise Killed("recorder")
        if step == "commit" and self.may("full store", 0.15):
            self.say("the store is full")
            self.model.gaps_are_excused = True
            raise OSError(errno.ENOSPC, "No space left on device")
        if self.mount.server and self.may("overlap", 0.04):
            self._depth += 1
            self.serve(self.mount.deliver)
            self.serve(self.work.operate)
            self._depth -= 1

    @contextlib.contextmanager
    def _recording(self):
        mount = self.mount
        self._depth += 1
        try:
            yield mount.recorder
        except Killed:
            self.say("the recorder is killed")
            mount.kill_recorder()
            mount.start_recorder()
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            mount.sweep = None
            mount.recorder.recover(error)
        finally:
            self._depth -= 1

    def record(self, *, sweep=False):
        mount, started = self.mount, self.machine.now()
        self.say("the recorder runs")
        with self._recording() as recorder:
            recorder.catch_up()
            self.caught_up_ns = started
            if self._started_ns < started and not mount.shared[counters.LOST_SINCE]:
                self._see_again(self._started_ns)
            if not recorder.first_copy_done:
                return
            if sweep or self.may("outside", 0.3):
                self.say("it sweeps")
                ended = mount.continue_sweep(whole=True)
                while not ended:
                    recorder.catch_up()
                    ended = mount.continue_sweep()
                if not mount.shared[counters.LOST_SINCE]:
                    self._see_again(started)
            elif mount.sweep or recorder.replay.unswept:
                mount.continue_sweep()
            checkpointer = recorder.replay.checkpointer
            checkpointer.set_clock(self.machine.now())
            if (due := checkpointer.due_ns()) is not None and due <= self.machine.now():
                mount.ask(0, {"rules": True})

    # Mounts.

    def _mount(self):
        self.say("mount")
        self.model.marked.clear()
        self.model.observe()
        self.mount = Mount(self.place, self._root, self.runs)
        self._started_ns = self.machine.now()

    def _kill_all(self):
        if self.mount:
            self.mount.kill_server()
            self.mount.kill_recorder()
        self.work.close_all()

    def _unmount(self):
        mount = self.mount
        mount.server.versions.seal_all()
        mount.kill_server()
        mount.shared[counters.SERVER_PID] = 0
        with self._recording() as recorder:
            recorder.drain()

    def _remount(self, how):
        self.say(how)
        if how == "remount":
            self._unmount()
        self._kill_all()
        if how in ("power cut", "damage"):
            self.model.gaps_are_excused = True
            self._harm_spool(how)
        if self.rng.random() < 0.6:
            self.go_blind()
            for _ in range(self.rng.randrange(1, 5)):
                self.work.outside()
        self._mount()

    def _harm_spool(self, how):
        rng = self.rng
        paths = [f"{self._spool}/{name}" for name in sorted(os.listdir(self._spool))]
        segments = [path for path in paths if path.endswith(".spool") and os.path.getsize(path)]
        if how == "power cut":
            self.machine.boots += 1
            for path in segments[rng.randrange(len(segments) + 1) :]:
                os.truncate(path, rng.choice([0, rng.randrange(os.path.getsize(path))]))
        elif segments:
            path = rng.choice(segments)
            with open(path, "r+b") as file:
                at = rng.randrange(os.path.getsize(path))
                byte = os.pread(file.fileno(), 1, at)[0] ^ 1 << rng.randrange(8)
                os.pwrite(file.fileno(), bytes([byte]), at)

    def _finish(self):
        self.say("all is calm")
        self._is_calm, self.machine.spool_is_full = True, False
        for _ in range(3):
            self.machine.sleep(6)
            self._tick(True)
            self.record(sweep=any(end == _FOREVER for _, end, _ in self.model.blind))
            self.mount.deliver()
        recorder = self.mount.recorder
        if (
            due := recorder.replay.checkpointer.due_ns()
        ) and due > self.machine.now() + 60 * SECOND:
            raise Wrong("the next automatic checkpoint is put off")
        self.machine.sleep(6)
        self.save()
        self.record()
        if abs(recorder.store.checkpoints.latest().time_ns - self.machine.now()) > 60 * SECOND:
            raise Wrong("a new checkpoint does not have the time of the clock")
        for checkpoint in recorder.store.checkpoints.newest_first():
            if checkpoint.message and (expected := self._saves[int(checkpoint.message)]):
                self.model.saves[checkpoint.id] = expected
        if recorder.store.checkpoints.latest().id not in self.model.saves:
            raise Wrong("the last save made no checkpoint")
        self._unmount()


_ENDINGS = ("remount", "crash", "power cut", "damage")


def simulate(seed, kind=Scenario):
    """Returns the story, and what was wrong with its outcome if anything."""
    scratch = tempfile.mkdtemp(dir="/dev/shm", prefix="ckptfs-simulation-")
    scenario = kind(seed, scratch)
    places = {"HOME": scratch, "CKPTFS_HOME": f"{scratch}/home"}
    try:
        with mock.patch.dict(os.environ, places), scenario.machine.running():
            scenario.run()
    except (Exception, Endless) as error:
        return scenario.trace, error
    finally:
        shutil.rmtree(scratch)
    return scenario.trace, None
