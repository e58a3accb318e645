"""The extension's child process. Each line of JSON on standard input gets one in answer.

A request is `{id, method, folder, arguments}`; an answer is `{id, result}` or `{id, cause, hint}`.
"""

import json
import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from ckptfs.editor import placing, protection, views
from ckptfs.errors import CkptfsError, NotFound
from ckptfs.interactive import actions, files, naming
from ckptfs.semantic.explain.results import Explanation
from ckptfs.store import location
from ckptfs.workspace import Workspace


def serve(render: Callable[[Explanation], Iterable[str]]) -> None:
    """Answer requests until the input ends, and then finish those in hand."""
    os.chdir("/")  # It must not stand in the workspace.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What a library or a child prints is no answer.
    one_at_a_time = threading.Lock()
    pulse = protection.Pulse()
    methods: dict[str, Callable[..., object]] = {
        "state": protection.state,
        "mount": protection.mount,
        "review": views.review,
        "place": placing.place,
        "timeline": views.timeline,
        "of_row": views.of_row,
        "between": files.between,
        "content": views.content,
        "explain": partial(views.explain, render),
        "blame": Workspace.blame,
        "history": Workspace.history,
        "deleted": views.deleted,
        "guard": Workspace.guard,
        "save": Workspace.save,
        "name_of": naming.name_of,
        "rename": naming.rename,
        "review_keep": Workspace.review_keep,
        "review_unkeep": Workspace.review_unkeep,
        "review_comment": Workspace.review_comment,
        "review_uncomment": Workspace.review_uncomment,
        "act": actions.act,
    }

    def call(request: dict[str, Any]) -> object:
        """Paths are from the workspace's root, and the folder says which checkout is meant."""
        folder = root = request["folder"]
        with suppress(NotFound):
            root = location.find(folder).root
        with Workspace(root, checkout=folder) as workspace:
            return methods[request["method"]](workspace, **request["arguments"])

    def answer(request: dict[str, Any], work: Callable[[dict[str, Any]], object]) -> None:
        try:
            found = {"result": msgspec.to_builtins(work(request))}
        except CkptfsError as error:
            found = {"cause": error.cause, "hint": error.hint}
        except Exception as error:
            traceback.print_exc()
            hint = "The Output panel has the details, and `ckptfs doctor` checks the set-up."
            found = {"cause": f"{type(error).__name__}: {error}.", "hint": hint}
        with one_at_a_time:
            # `json` escapes the surrogates of names that are not UTF-8.
            print(json.dumps(found | {"id": request["id"]}), file=answers, flush=True)

    for line in sys.stdin.buffer:
        request = json.loads(line)
        if request["method"] == "pulse":  # It keeps a store open, which takes a single thread.
            answer(request, lambda asked: pulse.take(asked["folder"]))
        else:
            threading.Thread(target=answer, args=(request, call)).start()
