import asyncio
import hashlib
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import asynccontextmanager

import aiohttp
import structlog

from bridge import limits
from bridge.engines.base import Audio, EngineError, Event, Request
from bridge.engines.http import reaching, read_at_most
from bridge.engines.kova import wire

log = structlog.get_logger()

HANDSHAKE_S = 3.0


async def refuse_redirects(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """The key would follow one, and a WebSocket's handshake has no `allow_redirects`."""
    response = await send(request)
    if 300 <= response.status < 400:
        response.close()
        raise EngineError(f"Kova answered with HTTP {response.status}")
    return response


class Client:
    """Kova's endpoints, under one key. It counts no slots: `Key` does."""

    def __init__(
        self, session: aiohttp.ClientSession, base_url: str, secret: str, label: str
    ) -> None:
        self.label = label
        self.fingerprint = hashlib.sha256(secret.encode()).hexdigest()[:16]
        self._session = session
        self._url = f"{base_url}/v1/tts"
        self._headers = {"x-api-key": secret}

    async def connect(self) -> aiohttp.ClientWebSocketResponse:
        with reaching("Kova"):
            try:
                async with asyncio.timeout(HANDSHAKE_S):
                    return await self._session.ws_connect(
                        f"{self._url}/ws",
                        headers=self._headers,
                        heartbeat=20,
                        max_msg_size=limits.ENGINE_FRAME_BYTES,
                        timeout=aiohttp.ClientWSTimeout(ws_close=1),
                    )
            except aiohttp.WSServerHandshakeError as error:
                raise self._refusal(error.status, error.headers or {}, b"") from None

    async def speakers(self) -> list[str]:
        async with self._request("GET", "speakers") as response:
            return wire.decode(wire.SPEAKERS, await read_at_most(response, limits.MB)).speaker_ids

    async def stream(self, request: Request) -> AsyncGenerator[Event, None]:
        reader = wire.RecordReader()
        async with self._request("POST", "stream", wire.stream_body(request)) as response:
            async for data in response.content.iter_any():
                for record in reader.feed(data):
                    if record.audio_chunk:
                        yield Audio(record.audio_chunk, request.format)
                    for word in record.timed_words():
                        yield word
        reader.finish()

    @asynccontextmanager
    async def _request(
        self, method: str, path: str, body: bytes | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        with reaching("Kova"):
            async with self._session.request(
                method,
                f"{self._url}/{path}",
                data=body,
                headers=self._headers | {"content-type": "application/json"},
            ) as response:
                if response.status != 200:
                    error_body = await read_at_most(response, limits.MB)
                    raise self._refusal(response.status, response.headers, error_body)
                yield response

    def _refusal(self, status: int, headers: Mapping[str, str], body: bytes) -> Exception:
        request_id = headers.get("x-request-id")
        log.warning(
            "Kova refused a request", key=self.label, status=status, x_request_id=request_id
        )
        return wire.status_error(status, body)
