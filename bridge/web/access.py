"""Who may use a route. Every route names one of these rules, so none is open by accident."""

import secrets
from collections.abc import Awaitable, Callable, Sequence

import structlog
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response
from starlette.routing import Route

from bridge.web.bodies import read_form
from bridge.web.services import services_of

Rule = Callable[[Request], Awaitable[None]]
Handler = Callable[[Request], Awaitable[Response]]


async def anyone(request: Request) -> None:
    pass


async def token(request: Request) -> None:
    if not (presents(request, services_of(request).settings.token) or is_admin(request)):
        raise HTTPException(401, "Invalid or missing API key")


async def admin(request: Request) -> None:
    if not is_admin(request):
        raise HTTPException(401, "Invalid or missing admin token")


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


def route(path: str, methods: Sequence[str], rule: Rule, handler: Handler) -> Route:
    async def guarded(request: Request) -> Response:
        structlog.contextvars.clear_contextvars()
        structlog.contextvars.bind_contextvars(request=secrets.token_hex(6))
        await rule(request)
        return await handler(request)

    return Route(path, guarded, methods=methods, name=handler.__name__)


def is_admin(connection: HTTPConnection) -> bool:
    return presents(connection, services_of(connection).settings.admin_token)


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
