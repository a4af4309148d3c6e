"""Speech against a stopwatch."""

import asyncio
import math
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import NamedTuple

from bridge.engines.base import Audio, EngineError, Event, Request
from bridge.engines.kova.client import Client
from bridge.engines.kova.socket import Socket
from bridge.engines.kova.throughput import Throughput
from bridge.tasks import now

SPEECH_S = 60


class Chunk(NamedTuple):
    after_s: float  # since the text was sent
    audio_s: float


class Timing(NamedTuple):
    chunks: list[Chunk]

    @property
    def first_audio_s(self) -> float:
        return self.chunks[0].after_s

    @property
    def speed(self) -> float:
        """Times real time, once audio has begun."""
        waited_s = self.chunks[-1].after_s - self.first_audio_s
        return sum(chunk.audio_s for chunk in self.chunks[1:]) / waited_s if waited_s else math.inf


async def timed(events: AsyncGenerator[Event, None], begun: asyncio.Event | None = None) -> Timing:
    """`begun` is set at the first audio, or at the failure."""
    chunks, sent_at, begun = [], now(), begun or asyncio.Event()
    try:
        async with asyncio.timeout(SPEECH_S), aclosing(events):
            async for event in events:
                if isinstance(event, Audio) and event.data:
                    chunks.append(Chunk(now() - sent_at, event.format.seconds(len(event.data))))
                    begun.set()
    except TimeoutError:
        raise EngineError(f"the speech did not finish within {SPEECH_S} s") from None
    finally:
        begun.set()
    if not chunks:
        raise EngineError("no audio came")
    return Timing(chunks)


class Line:
    """An open socket to Kova."""

    def __init__(self, socket: Socket) -> None:
        self._socket = socket
        self.carrying = asyncio.create_task(socket.run())

    async def say(self, request: Request, begun: asyncio.Event | None = None) -> Timing:
        return await timed(self._events(request), begun)

    async def _events(self, request: Request) -> AsyncGenerator[Event, None]:
        if self._socket.retired:
            raise EngineError("Kova closed the socket")
        async with aclosing(self._socket.synthesize(request)) as events:
            async for event in events:
                yield event


@asynccontextmanager
async def open_line(client: Client) -> AsyncIterator[Line]:
    socket = Socket(await client.connect(), Throughput(), lambda: None)
    line = Line(socket)
    try:
        yield line
    finally:
        socket.retire()
        await asyncio.gather(line.carrying, return_exceptions=True)  # its listeners were told
