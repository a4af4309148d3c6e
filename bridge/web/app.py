from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext

from starlette.applications import Starlette
from starlette.types import ASGIApp

from bridge.settings import Settings
from bridge.web import calls, console, errors, outbound, probes, prompts, tts, twilio, vapi
from bridge.web.request_ids import with_request_id
from bridge.web.services import Services, open_services

ROUTES = [
    *vapi.routes,
    *tts.routes,
    *prompts.routes,
    *twilio.routes,
    *calls.routes,
    *outbound.routes,
    *console.routes,
    *probes.routes,
]


def create_app(services: Services | None = None) -> ASGIApp:
    """With no `services` it opens its own, for any ASGI server: `uvicorn --factory` takes this."""

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[dict[str, Services]]:
        opening = (
            nullcontext(services) if services else open_services(Settings.load().with_tokens())
        )
        async with opening as opened:
            yield {"services": opened}

    app = Starlette(routes=ROUTES, exception_handlers=errors.HANDLERS, lifespan=lifespan)
    return with_request_id(app)
