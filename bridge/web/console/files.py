"""The page and its static files."""

from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.staticfiles import StaticFiles

from bridge.web import access

FOLDER = Path(__file__).with_name("static")
FILES = StaticFiles(directory=FOLDER)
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
    return FileResponse(FOLDER / "index.html", headers=HEADERS)


async def locked_page(request: Request) -> Response:
    """The same page, which holds no data and shows the sign-in form when it is refused any."""
    return FileResponse(FOLDER / "index.html", 401, HEADERS | {"www-authenticate": "Bearer"})


async def static_file(request: Request) -> Response:
    response = await FILES.get_response(request.path_params["name"], request.scope)
    response.headers.update(HEADERS)
    return response


routes = [
    access.route("/", ["GET"], access.admin_page, page, refusal=locked_page),
    access.route("/console/static/{name}", ["GET"], access.anyone, static_file),
]
