"""The page and its static files."""

from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from bridge.web import access

MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
FILES = {
    path.name: path.read_bytes()
    for path in Path(__file__).with_name("static").iterdir()
    if path.suffix in MEDIA_TYPES
}
HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
        " connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}


async def page(request: Request) -> Response:
    return serve("index.html")


async def locked_page(request: Request) -> Response:
    """The same page, which holds no data and shows the sign-in form when it is refused any."""
    response = serve("index.html", 401)
    response.headers["www-authenticate"] = "Bearer"
    return response


async def static_file(request: Request) -> Response:
    return serve(request.path_params["name"])


def serve(name: str, status: int = 200) -> Response:
    if name not in FILES:
        raise HTTPException(404)
    return Response(FILES[name], status, HEADERS, MEDIA_TYPES[Path(name).suffix])


routes = [
    access.route("/", ["GET"], access.admin_page, page, refusal=locked_page),
    access.route("/console/static/{name}", ["GET"], access.anyone, static_file),
]
