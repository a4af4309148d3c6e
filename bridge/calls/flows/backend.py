import asyncio
import re
from collections.abc import Mapping
from decimal import Decimal

import aiohttp
import msgspec
from yarl import URL

from bridge import limits
from bridge.calls.flows.model import Request
from bridge.calls.flows.template import Values
from bridge.engines.http import read_at_most
from bridge.errors import BridgeError

# As floats, 19.90 would lose its zero and a long account number its last digits.
REPLIES = msgspec.json.Decoder(float_hook=Decimal)
LONG_NUMBER = re.compile(rb"[0-9]{19}")


class BackendError(BridgeError):
    """It never quotes the URL or the reply, which may hold a caller's values."""


class Backend:
    """The user's own server, as a flow's `request` steps reach it."""

    def __init__(self, session: aiohttp.ClientSession, environ: Mapping[str, str]) -> None:
        self._session = session
        self._environ = environ

    async def ask(self, request: Request, values: Values, idempotency_key: str | None) -> object:
        headers = request.header_values(values, self._environ)
        if idempotency_key and "idempotency-key" not in map(str.lower, headers):
            headers["Idempotency-Key"] = idempotency_key
        try:
            async with (
                asyncio.timeout(request.timeout_s),
                self._session.request(
                    request.method,
                    URL(request.url.url(values), encoded=True),
                    data=request.payload(values),
                    headers=headers,
                    allow_redirects=False,  # secret headers would follow
                ) as response,
            ):
                if not 200 <= response.status < 300:
                    raise BackendError(f"the backend answered with HTTP {response.status}")
                body = await read_at_most(response, limits.BACKEND_REPLY_BYTES + 1)
        except TimeoutError:
            raise BackendError(f"the backend took over {request.timeout_s:g} s") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise BackendError(f"the backend can't be reached: {type(error).__name__}") from None
        if len(body) > limits.BACKEND_REPLY_BYTES:
            raise BackendError(f"the backend's reply is over {limits.BACKEND_REPLY_BYTES:,} bytes")
        try:
            return decoded(body) if request.into else None
        except (ValueError, RecursionError, ArithmeticError):
            raise BackendError("the backend's reply is not JSON, or is nested too deeply") from None


def decoded(body: bytes) -> object:
    reply = REPLIES.decode(body)
    return storable(reply) if LONG_NUMBER.search(body) else reply


def storable(value: object) -> object:
    """A plan can't be saved with an integer of over 64 bits in it."""
    match value:
        case dict():
            return {key: storable(item) for key, item in value.items()}
        case list():
            return [storable(item) for item in value]
        case int() if value.bit_length() > 63:
            return str(value)
    return value
