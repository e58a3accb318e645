"""The routes. Each request runs in a thread, with a `Workspace` of its own."""

import json
import logging
import os
from collections.abc import Callable
from functools import partial

import msgspec
import trio
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ckptfs.errors import BadInput, CkptfsError, NotFound
from ckptfs.web import actions, assets, changes, files, review, views
from ckptfs.web.colouring import Colourer
from ckptfs.web.query import Query
from ckptfs.workspace import Workspace

Handler = Callable[[Workspace, Query], object]

_STATUS = {BadInput: 400, NotFound: 404}
_REFUSED = 409


def create_app(root: str, folder: str | None) -> Starlette:
    """The page stands in the checkout of `folder`, or in all. A request may name another."""
    # Separate queues, so that slow analysis never holds up the list or a diff.
    reading = trio.CapacityLimiter(4)
    analysing, marking, colouring, writing, watching = (trio.CapacityLimiter(1) for _ in range(5))
    watched = Workspace(root)
    bin_ = actions.Bin()

    def route(name: str, handler: Handler, queue: trio.CapacityLimiter) -> Route:
        def call(query: Query) -> Response:
            wait = queue is writing or not query.flag("watching")
            place = os.path.join(root, named) if (named := query.path("checkout")) else folder
            with Workspace(root, wait=wait, checkout=place, everywhere=not place) as workspace:
                result = handler(workspace, query)
            return result if isinstance(result, Response) else _json(result)

        return _route(name, call, queue, "POST" if queue is writing else "GET")

    return Starlette(
        routes=[
            Route("/", assets.home),
            Route("/static/{name}", assets.static),
            _route("revision", lambda query: _json(watched.revision()), watching, "GET"),
            route("status", views.status, reading),
            route("log", views.log, reading),
            route("timeline", views.timeline, reading),
            route("changes", changes.changes, reading),
            route("work", changes.work, reading),
            route("conversation", views.conversation, reading),
            route("history", views.history, reading),
            route("deleted", views.deleted, reading),
            route("settings", views.settings, reading),
            route("review", review.review, reading),
            route("diff", files.diff, reading),
            route("image", files.image, reading),
            route("syntax", partial(files.syntax, Colourer()), colouring),
            route("explain", changes.explain, analysing),
            route("gist", changes.gist, marking),
            route("restore", actions.restore, writing),
            route("restore-version", actions.restore_version, writing),
            route("undo", actions.undo, writing),
            route("review-keep", review.keep, writing),
            route("review-unkeep", review.unkeep, writing),
            route("review-comment", review.comment, writing),
            route("review-uncomment", review.uncomment, writing),
            route("review-undo", review.undo, writing),
            route("name", actions.name, writing),
            route("delete", bin_.delete, writing),
            route("revive", bin_.revive, writing),
            route("export", actions.export, writing),
            route("guard", actions.guard, writing),
            route("config", actions.config, writing),
        ]
    )


def _route(
    name: str, call: Callable[[Query], Response], queue: trio.CapacityLimiter, method: str
) -> Route:
    def answer(raw: bytes) -> Response:
        try:
            return call(Query(raw))
        except CkptfsError as error:
            status = _STATUS.get(type(error), _REFUSED)
            return _json({"cause": error.cause, "hint": error.hint}, status)
        except Exception as error:
            logging.getLogger(__name__).exception("/api/%s failed", name)
            hint = "The terminal that runs `ckptfs ui` has the details."
            return _json({"cause": f"{type(error).__name__}: {error}", "hint": hint}, 500)

    async def endpoint(request: Request) -> Response:
        async with queue:
            if method == "GET" and await request.is_disconnected():
                return Response(status_code=204)
            raw = request.scope["query_string"]
            # Stopping the server waits for a restore, and not for a read.
            return await trio.to_thread.run_sync(answer, raw, abandon_on_cancel=method == "GET")

    return Route(f"/api/{name}", endpoint, methods=[method])


def _json(value: object, status: int = 200) -> Response:
    """Encode with `json`, which escapes the surrogates of names that are not UTF-8."""
    text = json.dumps(msgspec.to_builtins(value), separators=(",", ":"))
    return Response(text, status, media_type="application/json")
