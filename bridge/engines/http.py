"""What every HTTP client in the bridge needs."""

from collections.abc import Iterator
from contextlib import contextmanager

import aiohttp

from bridge.engines.base import EngineError

CONNECT_S = 5


def open_session(*middlewares: aiohttp.ClientMiddlewareType) -> aiohttp.ClientSession:
    """A kept-alive client with no limits of its own: callers count slots and set deadlines."""
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=60),
        timeout=aiohttp.ClientTimeout(total=None, connect=CONNECT_S),
        cookie_jar=aiohttp.DummyCookieJar(),
        middlewares=middlewares,
    )


@contextmanager
def reaching(engine: str) -> Iterator[None]:
    """Report a transport failure by its kind alone, since its text can quote keys and bodies."""
    try:
        yield
    except (aiohttp.ClientError, OSError) as error:
        raise EngineError(f"the connection to {engine} failed: {type(error).__name__}") from None


async def read_at_most(response: aiohttp.ClientResponse, limit_bytes: int) -> bytes:
    """The body, or its first `limit_bytes`."""
    body = bytearray()
    while len(body) < limit_bytes and (
        part := await response.content.read(limit_bytes - len(body))
    ):
        body += part
    return bytes(body)
