"""The WebSocket to an app. Sending never waits, so a slow app can't hold up its call."""

import asyncio
import ssl
from contextlib import suppress
from typing import Self

import msgspec
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.frames import CloseCode

from bridge import limits
from bridge.calls.app.messages import Audio, Message
from bridge.calls.meter import Meter
from bridge.errors import BridgeError

CONNECT_S = 5
PING_S = 4
WRITE_S = 5
CLOSE_S = 1
MOST_AUDIO_BEHIND = 250  # 5 s


class AppError(BridgeError):
    """It never quotes the app's URL or its messages."""


class Direct(connect):
    def process_redirect(self, exc: Exception) -> Exception:
        return exc  # a call goes only where `bridge.toml` says


class Link:
    def __init__(self, socket: ClientConnection) -> None:
        self._socket = socket
        self._outbox: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._meter = Meter()
        self._overrun = False

    @classmethod
    async def open(cls, url: str, secret: str, tls: ssl.SSLContext | None) -> Self:
        try:
            socket = await Direct(
                url,
                additional_headers={"Authorization": f"Bearer {secret}"},
                ssl=tls,
                proxy=None,
                compression=None,
                open_timeout=CONNECT_S,
                ping_interval=PING_S,
                ping_timeout=PING_S,
                close_timeout=CLOSE_S,
                max_size=limits.APP_MESSAGE_BYTES,
            )
        except InvalidStatus as error:
            raise AppError(f"the app answered with HTTP {error.response.status_code}") from None
        except (WebSocketException, OSError, ValueError) as error:
            raise AppError(f"the app can't be reached: {type(error).__name__}") from None
        return cls(socket)

    def send(self, message: Message) -> None:
        behind = self._outbox.qsize()
        if behind >= limits.UNREAD_MESSAGES:
            self._overrun = True
        elif behind < MOST_AUDIO_BEHIND or not isinstance(message, Audio):
            self._outbox.put_nowait(msgspec.json.encode(message))

    async def receive(self) -> bytes | str:
        await asyncio.sleep(0)  # a burst that has already arrived must not hold the loop
        try:
            data = await self._socket.recv()
        except ConnectionClosed as closed:
            raise AppError(why(closed)) from None
        if not self._meter.allows_another():
            raise AppError(f"the app sent over {limits.MESSAGES_PER_S} messages a second")
        if self._overrun:
            raise AppError("the app does not read its messages")
        return data

    def close(self) -> None:
        """Have `keep_writing` send what is left, and close the socket."""
        self._outbox.put_nowait(None)

    async def keep_writing(self) -> None:
        try:
            with suppress(ConnectionClosed, TimeoutError):
                while (data := await self._outbox.get()) is not None:
                    async with asyncio.timeout(WRITE_S):
                        await self._socket.send(data, text=True)
                async with asyncio.timeout(CLOSE_S):
                    await self._socket.close()
        finally:
            self._socket.transport.abort()


def why(closed: ConnectionClosed) -> str:
    match closed.sent and not closed.rcvd_then_sent and closed.sent.code:
        case CloseCode.MESSAGE_TOO_BIG:
            return f"the app sent a message of over {limits.APP_MESSAGE_BYTES:,} bytes"
        case CloseCode.INTERNAL_ERROR:
            return "the app stopped answering pings"
    return "the app's socket closed without `end`"
