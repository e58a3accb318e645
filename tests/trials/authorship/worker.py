"""Plays the seeds that it is sent, one JSON line each, and answers each with a line."""

import contextlib
import functools
import json
import os
import sys
import tempfile
import traceback
from pathlib import Path

from ckptfs.protocol import process
from tests.preloading import Preloaded
from tests.trials.authorship import background, decisions, scenes
from tests.trials.authorship.day import Day
from tests.trials.authorship.desk import Desk, make_project
from tests.trials.authorship.files import Tangled
from tests.trials.authorship.questions import Fault


def play(project, seed, steps, without, ignored, keep):
    """Plays these steps of a seed, until the first fault."""
    result = {"seed": seed, "kind": None, "cut_short": None, "steps": []}
    with (
        tempfile.TemporaryDirectory(prefix="ckptfs-trial-") as top,
        Desk(Path(top), project) as desk,
    ):
        try:
            if seed < background.FIRST_SEED:
                day, play_step = Day(desk, seed, ignored), scenes.play_step
            else:
                day = background.BackgroundDay(desk, seed, ignored)
                play_step = background.BackgroundDay.play_step
            for step in steps:
                result["steps"].append(step)
                play_step(day, step, without)
            decisions.end_day(day)
            if logged := desk.logged_fault():
                raise Fault("a background process logs a traceback", logged)
        except Tangled as error:
            result["cut_short"] = str(error)
        except Fault as fault:
            result |= {"kind": fault.kind, "detail": str(fault)}
            if keep:
                desk.copy_to(Path(keep, str(seed)))
            if fault.shown_by:
                desk.note(fault.shown_by)
        except Exception as error:
            kind = f"{type(error).__name__} is raised"
            result |= {"kind": kind, "detail": f"{kind}\n{traceback.format_exc()}"}
    return result | {"script": desk.script}


def shrink(failure, play_steps):
    """Leaves out steps for as long as the same kind of fault remains."""
    size = max(len(failure["steps"]) // 3, 1)
    while True:
        start, count = 0, len(failure["steps"])
        while start < len(steps := failure["steps"]):
            tried = play_steps(steps=steps[:start] + steps[start + size :])
            if tried["kind"] == failure["kind"]:
                failure = tried
            else:
                start += size
        if size == 1 and len(failure["steps"]) == count:
            return failure
        size = max(size // 2, 1)


def main():
    with (
        tempfile.TemporaryDirectory(prefix="ckptfs-trial-") as top,
        contextlib.closing(Preloaded("mounts")) as preloaded,
    ):
        process.spawn = preloaded.spawn
        os.environ["HOME"] = top
        make_project(project := Path(top, "project"))
        for line in sys.stdin:
            asked = json.loads(line)
            shrinks = asked.pop("shrink")
            result = play(project, **asked)
            if result["kind"] and shrinks:
                result = shrink(result, functools.partial(play, project, **asked))
            print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
