"""Who may use a route. Every route names one of these rules, so none is open by accident."""

import secrets
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Literal

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response
from starlette.routing import Route

from bridge.settings.tokens import derived_key
from bridge.web.bodies import read_form
from bridge.web.services import services_of

Rule = Callable[[Request], Awaitable[None]]
Handler = Callable[[Request], Awaitable[Response]]
Purpose = Literal["link", "session"]

SESSION_COOKIE = "bridge_session"
CONSOLE_HEADER = "x-bridge-console"


async def anyone(request: Request) -> None:
    pass


async def token(request: Request) -> None:
    if not (presents(request, services_of(request).settings.token) or is_admin(request)):
        raise HTTPException(401, "Invalid or missing API key")


async def admin(request: Request) -> None:
    if not is_admin(request):
        raise HTTPException(401, "Invalid or missing admin token")


async def admin_page(request: Request) -> None:
    """For a page with no data and no effects, which a link from anywhere may open."""
    if not has_session(request):
        await admin(request)


async def twilio(request: Request) -> None:
    if is_admin(request):
        return
    query = request.scope["query_string"].decode("latin-1")
    url = (
        public_origin(request)
        + request.scope["raw_path"].decode("latin-1")
        + (query and f"?{query}")
    )
    signature = request.headers.get("x-twilio-signature")
    if not services_of(request).signatures.covers_webhook(signature, url, await read_form(request)):
        raise HTTPException(
            403,
            "Twilio's signature is missing or wrong: check TWILIO_AUTH_TOKEN and BRIDGE_PUBLIC_URL",
        )


class Guarded(Route):
    rule: Rule


def route(
    path: str,
    methods: Sequence[str],
    rule: Rule,
    handler: Handler,
    *,
    refusal: Handler | None = None,
) -> Guarded:
    """`refusal` answers those whom the rule turns away, in place of the usual JSON."""

    async def endpoint(request: Request) -> Response:
        try:
            await rule(request)
        except HTTPException:
            if refusal is None:
                raise
            return await refusal(request)
        return await handler(request)

    guarded = Guarded(path, endpoint, methods=methods, name=handler.__name__)
    guarded.rule = rule
    return guarded


def is_admin(connection: HTTPConnection) -> bool:
    return presents(connection, services_of(connection).settings.admin_token) or (
        is_from_console(connection) and has_session(connection)
    )


def is_from_console(connection: HTTPConnection) -> bool:
    """SameSite ignores ports and subdomains, and plain HTTP carries no `Sec-Fetch-Site`. But no
    other origin can add a header without leave from CORS, which the bridge never gives."""
    headers = connection.headers
    return CONSOLE_HEADER in headers and headers.get("sec-fetch-site") in (None, "same-origin")


def has_session(connection: HTTPConnection) -> bool:
    admin_token = services_of(connection).settings.admin_token
    return is_valid_pass(connection.cookies.get(SESSION_COOKIE, ""), "session", admin_token)


def issue_pass(purpose: Purpose, admin_token: str, ttl_s: int) -> str:
    """Signed and not stored, so that it works on every instance."""
    return signed(f"{int(time.time()) + ttl_s}.{secrets.token_hex(4)}", purpose, admin_token)


def is_valid_pass(offered: str, purpose: Purpose, admin_token: str) -> bool:
    genuine = signed(offered.rpartition(".")[0], purpose, admin_token)
    return (
        secrets.compare_digest(offered.encode(), genuine.encode())
        and int(offered.partition(".")[0]) > time.time()
    )


def signed(claim: str, purpose: Purpose, admin_token: str) -> str:
    return f"{claim}.{derived_key(admin_token, f'console {purpose} {claim}')[:32]}"


def presents(connection: HTTPConnection, expected: str) -> bool:
    headers = connection.headers
    scheme, _, bearer = headers.get("authorization", "").partition(" ")
    offered = (
        bearer if scheme.lower() == "bearer" else "",
        headers.get("x-vapi-secret"),
        headers.get("x-api-key"),
    )
    return any(
        each and secrets.compare_digest(each.strip().encode(), expected.encode())
        for each in offered
    )


def public_origin(connection: HTTPConnection) -> str:
    """Where the outside world reaches the bridge."""
    if configured := services_of(connection).settings.public_url:
        return configured
    secure = connection.scope["scheme"] in ("https", "wss")
    return f"{'https' if secure else 'http'}://{connection.headers.get('host', 'localhost')}"
