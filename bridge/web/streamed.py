import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

import structlog
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from bridge import limits
from bridge.errors import BridgeError
from bridge.tasks import now

log = structlog.get_logger()


class Streamed(Response):
    """Unlike `StreamingResponse`, it sends its status only with the first chunk in hand, so that
    an early failure is still an error status, and it closes the generator if the client leaves."""

    def __init__(self, chunks: AsyncGenerator[bytes, None], media_type: str) -> None:
        self._chunks = chunks
        self._begun = False
        self.status_code = 200
        self.media_type = media_type
        self.init_headers({"cache-control": "no-store", "x-accel-buffering": "no"})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            with suppress(TimeoutError):  # the client left, or stopped reading
                async with aclosing(self._chunks), asyncio.timeout(None) as patience:
                    watching = asyncio.create_task(give_up_on_disconnect(receive, patience))
                    try:
                        await self._send_all(send)
                    finally:
                        watching.cancel()
        except BridgeError as error:
            if not self._begun:
                raise
            # Left unfinished, the response is cut off, which no client takes for a whole one.
            log.error("a response was aborted", cause=str(error))

    async def _send_all(self, send: Send) -> None:
        async for chunk in self._chunks:
            if chunk:
                await self._send(send, chunk, more=True)
        await self._send(send, b"", more=False)

    async def _send(self, send: Send, chunk: bytes, *, more: bool) -> None:
        if not self._begun:
            self._begun = True
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        async with asyncio.timeout(limits.SLOW_CLIENT_S):
            await send({"type": "http.response.body", "body": chunk, "more_body": more})


async def give_up_on_disconnect(receive: Receive, patience: asyncio.Timeout) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    patience.reschedule(now())
