"""Hands seeds to workers, which run today's ckptfs or that of a commit."""

import json
import queue
import subprocess
import sys
import threading
from pathlib import Path

from tests.installing import CLONE
from tests.support import BIN, GIT_IDENTITY

STEPS = range(1, 23)


def _start_worker(programs):
    """A worker is an orphan with a clean environment, so that ckptfs takes it for the person."""
    python = Path(programs, "python") if programs else sys.executable
    # The clone goes last on the path, so that it gives the trial and not its own ckptfs.
    start = (
        f"import sys; sys.path.append({str(CLONE)!r});"
        " from tests.trials.authorship.worker import main; main()"
    )
    path = f"{programs or BIN}:{BIN}:/usr/local/bin:/usr/bin:/bin"
    return subprocess.Popen(
        ["setsid", "--fork", python, "-P", "-c", start],
        cwd="/",
        env=GIT_IDENTITY | {"PATH": path, "LANG": "C.UTF-8", "GIT_CONFIG_NOSYSTEM": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def simulate(
    seeds, *, jobs=1, steps=STEPS, without=(), ignored=(), shrink=False, keep=None, programs=None
):
    """Yields each seed's result as it comes. A result with a `kind` is a failure."""
    waiting, results = queue.SimpleQueue(), queue.SimpleQueue()
    for seed in (*seeds, *[None] * jobs):
        waiting.put(seed)
    asked = {
        "steps": list(steps),
        "without": without,
        "ignored": ignored,
        "shrink": shrink,
        "keep": keep,
    }

    def feed():
        try:
            with _start_worker(programs) as worker:
                while (seed := waiting.get()) is not None:
                    print(json.dumps(asked | {"seed": seed}), file=worker.stdin, flush=True)
                    if not (answer := worker.stdout.readline()):
                        raise ChildProcessError(f"The worker died while it played seed {seed}.")
                    results.put(json.loads(answer))
        except Exception as error:
            results.put(error)

    for _ in range(jobs):
        threading.Thread(target=feed, daemon=True).start()
    for _ in seeds:
        if isinstance(result := results.get(), Exception):
            raise result
        yield result


def describe(result):
    """Returns a result as a bash script, headed by its seed and its fault."""
    steps = ",".join(map(str, result["steps"]))
    head = f"seed {result['seed']}: {result.get('detail') or result['cut_short'] or 'no fault'}"
    head += f"\nTo check it again, give --seeds {result['seed']} --steps {steps}"
    comments = [f"# {line}" for line in head.splitlines()]
    return "\n".join([*comments, ". tests/trials/authorship/replay.sh", *result["script"], ""])
