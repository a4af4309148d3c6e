"""Signing in, with the admin token or with the link that `bridge serve` prints."""

import secrets

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from bridge.web import access
from bridge.web.bodies import read_form
from bridge.web.services import services_of

LINK_S = 15 * 60
SESSION_S = 12 * 3600


def sign_in_link(origin: str, admin_token: str) -> str:
    """A fragment reaches no server's log, and what a browser's history keeps of it is spent."""
    return f"{origin}/#code={access.issue_pass('link', admin_token, LINK_S)}"


async def token_or_link(request: Request) -> None:
    """A session is not enough, or it could renew itself for ever."""
    services = services_of(request)
    admin_token = services.settings.admin_token
    form = await read_form(request)
    if (code := form.get("code")) is None:
        if not secrets.compare_digest(form.get("token", "").strip().encode(), admin_token.encode()):
            raise HTTPException(401, "That is not the admin token")
    elif not (
        access.is_valid_pass(code, "link", admin_token)
        and await services.store.swap("spent-links", code, None, b"spent", LINK_S)
    ):
        raise HTTPException(401, "That link has expired or has been used")


async def sign_in(request: Request) -> Response:
    admin_token = services_of(request).settings.admin_token
    return with_cookie(request, access.issue_pass("session", admin_token, SESSION_S), SESSION_S)


async def sign_out(request: Request) -> Response:
    return with_cookie(request, "", 0)


def with_cookie(request: Request, session: str, age_s: int) -> Response:
    # The browser's own word counts too, since not every proxy passes the scheme on.
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    response = Response(status_code=204)
    response.set_cookie(
        access.SESSION_COOKIE, session, age_s, secure=secure, httponly=True, samesite="strict"
    )
    return response


routes = [
    access.route("/console/sign-in", ["POST"], token_or_link, sign_in),
    access.route("/console/sign-out", ["POST"], access.admin, sign_out),
]
