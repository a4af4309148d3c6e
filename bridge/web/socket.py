"""The two ways to hold a phone's socket: tuned under our own server, or over plain ASGI."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress

from starlette.websockets import WebSocket, WebSocketDisconnect
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import Frame
from websockets.http11 import Request
from websockets.protocol import OPEN

from bridge import limits
from bridge.tasks import Signal
from bridge.twilio.stream import Socket

EXTENSION = "bridge.socket"
SLICE_BYTES = 16 * limits.KB
MOST_UNSENT = 200  # messages, or four seconds of audio


def keep(message: bytes) -> bool:
    return True


class TunedSocket(WebSocketsSansIOProtocol):
    """For uvicorn's `ws=`. Unwanted audio is dropped before ASGI, and a top-up is one write."""

    screen: Callable[[bytes], bool] = staticmethod(keep)

    def handle_connect(self, event: Request) -> None:
        super().handle_connect(event)
        if not self.close_sent:
            self.scope["extensions"][EXTENSION] = {"socket": self}

    def data_received(self, data: bytes) -> None:
        # In slices, so that a flood is cut off before all of it has been parsed.
        for start in range(0, len(data), SLICE_BYTES):
            if not self.transport.is_closing():
                super().data_received(data[start : start + SLICE_BYTES])

    def handle_text(self, event: Frame) -> None:
        if not event.fin or self.screen(bytes(event.data)):
            super().handle_text(event)

    @property
    def congested(self) -> bool:
        return not self.writable.is_set()

    def write(self, messages: Sequence[bytes]) -> None:
        if self.conn.state is OPEN and not self.transport.is_closing():
            for message in messages:
                self.conn.send_text(message)
            self.transport.write(b"".join(self.conn.data_to_send()))

    async def read(self) -> bytes | None:
        while (message := await self.receive())["type"] == "websocket.receive":
            if text := message.get("text"):
                return text.encode()
        return None

    def abort(self) -> None:
        self.transport.abort()


class PlainSocket:
    def __init__(self, websocket: WebSocket) -> None:
        self.screen: Callable[[bytes], bool] = keep
        self._websocket = websocket
        self._unsent: deque[bytes] = deque()
        self._written = Signal()
        self._reading: asyncio.Timeout | None = None
        self._aborted = False

    @property
    def congested(self) -> bool:
        return len(self._unsent) > MOST_UNSENT

    def write(self, messages: Sequence[bytes]) -> None:
        self._unsent += messages
        self._written.notify()

    async def read(self) -> bytes | None:
        with suppress(TimeoutError):
            try:
                async with asyncio.timeout(None) as self._reading:
                    while not self._aborted:
                        message = await self._websocket.receive()
                        if message["type"] != "websocket.receive":
                            break
                        if self.screen(data := (message.get("text") or "").encode()) and data:
                            return data
            finally:
                self._reading = None
        return None

    def abort(self) -> None:
        if self._reading and not self._aborted:
            self._reading.reschedule(0)
        self._aborted = True

    async def keep_writing(self) -> None:
        with suppress(WebSocketDisconnect, RuntimeError):  # closed, by either side
            while True:
                while self._unsent:
                    await self._websocket.send_text(self._unsent.popleft().decode())
                await self._written.wait()


@asynccontextmanager
async def accept(websocket: WebSocket) -> AsyncIterator[Socket]:
    await websocket.accept()
    tuned = websocket.scope.get("extensions", {}).get(EXTENSION)
    socket = tuned["socket"] if tuned else PlainSocket(websocket)
    writer = None if tuned else asyncio.create_task(socket.keep_writing())
    try:
        yield socket
    finally:
        if writer:
            writer.cancel()
        if socket.congested:
            socket.abort()
        else:
            with suppress(WebSocketDisconnect, RuntimeError):
                await websocket.close()
