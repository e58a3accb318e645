"""Who may ask, and what a browser may do with the answers."""

import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ckptfs.web.assets import page

# Any port, since editors and ssh forward one to another. A rebound DNS name never matches.
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
    " base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    """There is no cookie: browsers send one to every port, and none from an editor's frame."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self.token = secrets.token_urlsafe(24)
        self._ticket = ""

    def new_ticket(self) -> str:
        """Issue a key for one visit, since other users can read a browser's command line."""
        self._ticket = secrets.token_urlsafe(24)
        return self._ticket

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        request = HTTPConnection(scope)
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        has_token = _matches(bearer or request.query_params.get("token", ""), self.token)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                # An editor's pane is a frame, so whoever knows the token may frame the page.
                framing = "" if has_token else "; frame-ancestors 'none'"
                headers["Content-Security-Policy"] = _POLICY + framing
                if scope["path"] == "/" and has_token:
                    headers["Cross-Origin-Resource-Policy"] = "cross-origin"
            await send(message)

        await (self._intercept(request, has_token) or self._app)(scope, receive, send_guarded)

    def _intercept(self, request: HTTPConnection, has_token: bool) -> Response | None:
        host, path = request.headers.get("host", ""), request.scope["path"]
        if not _LOOPBACK_HOST.fullmatch(host):
            return _refusal(403, "The timeline answers only at 127.0.0.1 and localhost.")
        if request.headers.get("origin") not in (None, f"http://{host}"):
            return _refusal(403, "Requests from other sites are refused.")
        if has_token or path.startswith("/static/"):
            return None
        if path != "/":
            return _refusal(401, "This address has no valid token.")
        if _matches(request.query_params.get("ticket", ""), self._ticket):
            self._ticket = ""
            return RedirectResponse(f"/?token={self.token}", 303)
        # The page holds no data. From an old bookmark, it tries the token that it last saw.
        return page(401)


def _matches(given: str, secret: str) -> bool:
    return bool(secret) and secrets.compare_digest(given.encode(), secret.encode())


def _refusal(status: int, cause: str) -> Response:
    hint = "Open the address that `ckptfs ui` printed."
    return JSONResponse({"cause": cause, "hint": hint}, status)
