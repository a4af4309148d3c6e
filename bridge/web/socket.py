"""Takes hold of a phone's socket: tuned under our own server, or else over plain ASGI."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress

from starlette.websockets import WebSocket, WebSocketDisconnect

from bridge.tasks import Signal
from bridge.twilio.stream import Socket
from bridge.web.tuned_socket import EXTENSION

MOST_UNSENT = 200  # messages, or four seconds of audio


class PlainSocket:
    """Slower, with a task and a write for each message, but any ASGI server will do."""

    def __init__(self, websocket: WebSocket) -> None:
        self.screen: Callable[[bytes], bool] = bool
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
