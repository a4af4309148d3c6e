import asyncio
import itertools
from collections import deque
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress

import aiohttp

from bridge.audio.formats import Format
from bridge.engines.base import Audio, EngineError, Event, Request, Sent
from bridge.engines.kova import wire
from bridge.engines.kova.throughput import Throughput
from bridge.tasks import Signal, now

DOUBT_S = 2.0  # after a failure, other sockets are preferred for this long
STUCK_S = 3.0  # a context that is silent for this long after its close will never close


class Context:
    """One sentence on a socket. Its events pile up here, so no listener can block the socket."""

    __slots__ = ("arrived", "audio_at", "error", "events", "flushed", "format", "heard_at", "left")

    def __init__(self) -> None:
        self.events: deque[Event] = deque()
        self.arrived = Signal()
        self.format: Format | None = None
        self.error: Exception | None = None
        self.flushed = False
        self.left = False
        self.audio_at: float | None = None
        self.heard_at = now()


class Socket:
    """One WebSocket, which takes one slot and multiplexes contexts."""

    def __init__(
        self,
        connection: aiohttp.ClientWebSocketResponse,
        throughput: Throughput,
        on_room: Callable[[], None],
    ) -> None:
        self._connection = connection
        self._throughput = throughput
        self._on_room = on_room
        self._ids = map(str, itertools.count(1))
        self._contexts: dict[str, Context] = {}
        self._outbox: deque[bytes] = deque()
        self._stirred = Signal()
        self._unclaimed_error: Exception | None = None
        self._doubted_until = 0.0
        self._used_at = 0.0
        self.retired = False

    @property
    def load(self) -> int:
        """Open contexts. Abandoned ones count, since Kova can't be told to stop."""
        return len(self._contexts)

    def rank(self) -> tuple[bool, int, float]:
        """The socket with the lowest rank gets the next context."""
        return now() < self._doubted_until, len(self._contexts), self._used_at

    def retire(self) -> None:
        """Take no more contexts, and close after the last listener."""
        self.retired = True
        self._stirred.notify()

    async def synthesize(self, request: Request) -> AsyncGenerator[Event, None]:
        context_id = next(self._ids)
        context = self._contexts[context_id] = Context()
        self._used_at = now()
        self._send(*wire.opening_frames(context_id, request))
        try:
            yield Sent()
            while True:
                while context.events:
                    yield context.events.popleft()
                if context.flushed:
                    return
                if context.error:
                    raise context.error
                await context.arrived.wait()
        finally:
            self._leave(context_id, context)

    def _send(self, *frames: bytes) -> None:
        self._outbox.extend(frames)
        self._stirred.notify()

    def _leave(self, context_id: str, context: Context) -> None:
        context.left = True
        if not context.flushed:
            self._doubted_until = now() + DOUBT_S
        if context_id in self._contexts:
            self._outbox.append(wire.closing_frame(context_id))
            asyncio.get_running_loop().call_later(STUCK_S, self._check_closed, context_id)
        self._stirred.notify()

    def _check_closed(self, context_id: str) -> None:
        if context := self._contexts.get(context_id):
            if now() - context.heard_at >= STUCK_S:
                self.retire()
            else:
                asyncio.get_running_loop().call_later(STUCK_S, self._check_closed, context_id)

    async def run(self) -> None:
        """Carry frames until the socket is retired, or raise why it broke."""
        error: Exception = EngineError("the socket to Kova closed")
        writer = asyncio.create_task(self._write())
        try:
            async for message in self._connection:
                if message.type is not aiohttp.WSMsgType.TEXT:
                    raise EngineError("the socket to Kova broke")
                # A frame that can't be read may have been anyone's audio, so it fails them all.
                self._receive(wire.decode(wire.FRAMES, message.data))
            if not self.retired:
                raise error
        except EngineError as cause:
            error = cause
            raise
        finally:
            self.retired = True
            for context in self._contexts.values():
                context.error = error
                context.arrived.notify()
            self._contexts.clear()
            self._stirred.notify()
            await asyncio.wait([writer], timeout=STUCK_S)
            writer.cancel()

    async def _write(self) -> None:
        with suppress(aiohttp.ClientError, OSError):
            while True:
                while self._outbox:
                    await self._connection.send_frame(
                        self._outbox.popleft(), aiohttp.WSMsgType.TEXT
                    )
                if self.retired and all(context.left for context in self._contexts.values()):
                    break
                await self._stirred.wait()
        await self._connection.close()

    def _receive(self, frame: wire.Frame) -> None:
        if frame.error is not None:
            self._receive_error(frame.context_id or frame.flush_id, frame.error)
            return
        if frame.context_id is None:
            if frame.audio_chunk is not None:
                raise EngineError("Kova sent audio for no context")
            return
        if (context := self._contexts.get(frame.context_id)) is None:
            return
        context.heard_at = now()
        if frame.audio_chunk is not None:
            self._receive_audio(context, frame.audio_chunk)
        elif frame.timestamps:
            context.events.extend(frame.timestamps.timed_words())
        elif frame.context_started:
            context.format = frame.context_started.format
            return
        elif frame.flush_completed and frame.flush_id == frame.context_id:
            context.flushed = not context.error
        elif frame.context_closed:
            context.error = context.error or EngineError("Kova closed a context early")
            self._forget(frame.context_id)
        context.arrived.notify()

    def _receive_audio(self, context: Context, data: bytes) -> None:
        if context.format is None:
            raise EngineError("Kova sent audio before naming its format")
        if context.audio_at is not None:
            waited_s = context.heard_at - context.audio_at
            self._throughput.observe(
                context.format.seconds(len(data)), waited_s, self.load, context.heard_at
            )
        context.audio_at = context.heard_at
        if not (context.left or context.error):
            context.events.append(Audio(data, context.format))

    def _receive_error(self, context_id: str | None, message: str) -> None:
        error = wire.frame_error(message)
        never_opened = message.startswith(wire.UNKNOWN_CONTEXT)
        if never_opened:
            # An error need not name its context, but the complaint about our next frame does.
            context_id = message.removeprefix(wire.UNKNOWN_CONTEXT)
            error = self._unclaimed_error or error
            self._unclaimed_error = None
        elif context_id is None:
            if isinstance(error, wire.KeyRejected | wire.OutOfCredit):
                raise error
            self._unclaimed_error = error
        if context_id and (context := self._contexts.get(context_id)):
            context.error = context.error or error
            context.arrived.notify()
            if never_opened:
                self._forget(context_id)

    def _forget(self, context_id: str) -> None:
        del self._contexts[context_id]
        self._on_room()
