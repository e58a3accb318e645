"""The page's own files, from memory: reading each in a thread would slow the first screen."""

import re
from pathlib import Path

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_FILES = {
    path.name: path.read_text("utf-8") for path in Path(__file__).with_name("static").iterdir()
}
_STYLES = ("base", "timeline", "diff", "views", "dialog")
_FILES["all.css"] = "".join(_FILES[f"{name}.css"] for name in _STYLES)


def _imported(name: str, found: dict[str, None]) -> dict[str, None]:
    for other in re.findall(r'from "\./([\w-]+\.js)";', _FILES[name]):
        if other not in found:
            found[other] = None
            _imported(other, found)
    return found


def page(status: int = 200) -> Response:
    """The page names every module, so that a browser need not find them one import at a time."""
    names = _imported("main.js", {})
    links = "".join(f'<link rel="modulepreload" href="/static/{name}">' for name in names)
    return HTMLResponse(_FILES["index.html"].replace("</head>", f"{links}</head>"), status)


async def home(request: Request) -> Response:
    return page()


async def static(request: Request) -> Response:
    name = request.path_params["name"]
    if name not in _FILES:
        return Response(status_code=404)
    return Response(_FILES[name], media_type=_TYPES.get(Path(name).suffix))
