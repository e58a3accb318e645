"""Plays a day of the authorship simulation for each seed, and then checks its views."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

from ckptfs.protocol import process
from tests.installing import CLONE
from tests.preloading import Preloaded
from tests.support import BIN, GIT_IDENTITY, Folder
from tests.trials.authorship import scenes
from tests.trials.authorship.day import Day
from tests.trials.authorship.desk import Desk, make_project
from tests.trials.authorship.files import Tangled
from tests.trials.authorship.questions import Fault
from tests.trials.views.checks import Checks
from tests.trials.views.in_browser import SCREEN, Browser
from tests.trials.views.servers import EditorServer, PageServer
from tests.web.browser import chromium, serving


def results(seeds, *, steps, controls, in_browser=False):
    """Yields each seed's result. The worker is an orphan, so ckptfs takes it for the person."""
    asked = json.dumps([list(seeds), steps, controls, in_browser])
    with subprocess.Popen(
        ["setsid", "--fork", sys.executable, "-m", __name__, asked],
        cwd=CLONE,
        env=GIT_IDENTITY | {"PATH": f"{BIN}:/usr/local/bin:/usr/bin:/bin", "LANG": "C.UTF-8"},
        stdout=subprocess.PIPE,
        text=True,
    ) as worker:
        for seed in seeds:
            if not (answer := worker.stdout.readline()):
                raise ChildProcessError(f"The worker died while it played seed {seed}.")
            yield json.loads(answer)


def _check_day(project, seed, steps, controls, in_browser):
    with contextlib.ExitStack() as stack:
        top = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ckptfs-trial-")))
        desk = stack.enter_context(Desk(top, project))
        folder = Folder(desk.root)
        editor = stack.enter_context(contextlib.closing(EditorServer(desk.root)))
        # The simulation judges its own answers. Here any history will do, however it ends.
        with contextlib.suppress(Fault, Tangled):
            day = Day(desk, seed, ignored=[""])
            for step in range(1, steps + 1):
                scenes.play_step(day, step)
        signal.alarm(0)
        folder.sync()
        url = stack.enter_context(serving(folder))
        server = PageServer(url)
        front_ends = [server, editor]
        if in_browser:
            page = stack.enter_context(chromium(top, light=True)).new_page(viewport=SCREEN)
            front_ends = [Browser(page, url, server)]
        checks = Checks(folder, server, front_ends)
        try:
            checks.run(seed, controls)
        except Exception:
            checks.faults.append(traceback.format_exc())
        return {"seed": seed, "done": checks.done, "faults": checks.faults}


def main(seeds, *asked):
    with (
        tempfile.TemporaryDirectory(prefix="ckptfs-trial-") as top,
        contextlib.closing(Preloaded("mounts")) as mounts,
        contextlib.closing(Preloaded("commands")) as commands,
    ):
        process.spawn, Folder.preloaded = mounts.spawn, commands
        os.environ |= {"HOME": top, "GIT_CONFIG_NOSYSTEM": "1"}
        make_project(project := Path(top, "project"))
        for seed in seeds:
            print(json.dumps(_check_day(project, seed, *asked)), flush=True)


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
