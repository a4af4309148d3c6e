"""A phone's socket under our own server, where most of a call's CPU would otherwise go.

picows parses, unwanted audio is dropped before it reaches a task, and a top-up is one write. The
app still routes and admits the socket through ASGI, and then uses it directly.
"""

import asyncio
import functools
import logging
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import unquote

import picows
import uvicorn
from picows import WSCloseCode, WSFrame, WSMsgType, WSTransport
from picows.picows import WSProtocol  # type: ignore[attr-defined]
from starlette.types import ASGIApp, Message, Scope
from uvicorn.server import ServerState
from websockets.frames import Frame, Opcode

from bridge import limits
from bridge.tasks import Signal

EXTENSION = "bridge.socket"
CLOSE_S = 2.0


class Upgrade(WSProtocol):  # type: ignore[misc]
    """For uvicorn's `ws=`, which passes on the handshake once it has seen that it is one."""

    def __init__(
        self, config: uvicorn.Config, server_state: ServerState, app_state: dict[str, Any]
    ) -> None:
        super().__init__(
            host_port=None,
            ws_path=None,
            is_client_side=False,
            ws_listener_factory=lambda _: TunedSocket(config.loaded_app, server_state, app_state),
            logger=logging.getLogger("picows"),
            disconnect_on_exception=True,
            websocket_handshake_timeout=None,
            enable_auto_ping=False,  # Twilio doesn't promise to answer pings
            auto_ping_idle_timeout=None,
            auto_ping_reply_timeout=None,
            auto_ping_strategy=picows.WSAutoPingStrategy.PING_WHEN_IDLE,
            enable_auto_pong=False,  # so that pings count against the rate limit
            max_frame_size=limits.PHONE_MESSAGE_BYTES,
            extra_headers=None,
            read_buffer_init_size=4 * limits.KB,
        )

    def data_received(self, handshake: bytes) -> None:
        while handshake:
            buffer = self.get_buffer(-1)
            part, handshake = handshake[: len(buffer)], handshake[len(buffer) :]
            buffer[: len(part)] = part
            self.buffer_updated(len(part))


class TunedSocket(picows.WSListener):
    def __init__(self, app: ASGIApp, server: ServerState, app_state: dict[str, Any]) -> None:
        self.screen: Callable[[bytes], bool] = keep_all
        self.congested = False
        self._app = app
        self._server = server
        self._app_state = app_state
        self._unread: deque[bytes] = deque()
        self._fragments = b""
        self._arrived = Signal()
        self._open = True

    def write(self, messages: Sequence[bytes]) -> None:
        if self._open and not (self._ws.is_close_frame_sent or self._tcp.is_closing()):
            self._tcp.write(b"".join([text_header(len(each)) + each for each in messages]))

    async def read(self) -> bytes | None:
        while self._open and not self._unread:
            await self._arrived.wait()
        return self._unread.popleft() if self._unread else None

    def abort(self) -> None:
        self._open = False
        self._tcp.abort()

    def shutdown(self) -> None:
        """Close, and don't wait long for the far end to agree. uvicorn calls this too."""
        if self._open:
            self._open = False
            self._arrived.notify()
            self._ws.send_close(WSCloseCode.OK)
            asyncio.get_running_loop().call_later(CLOSE_S, self._tcp.abort)

    def on_ws_connected(self, transport: WSTransport) -> None:
        self._ws, self._tcp = transport, transport.underlying_transport
        serving = asyncio.create_task(self._serve())
        self._server.connections.add(self)  # type: ignore[arg-type]
        self._server.tasks.add(serving)
        serving.add_done_callback(self._server.tasks.discard)

    def on_ws_frame(self, transport: WSTransport, frame: WSFrame) -> None:
        if self.screen(data := frame.get_payload_as_bytes()):
            self._on_wanted_frame(frame, data)

    def on_ws_disconnected(self, transport: WSTransport) -> None:
        self._open = False
        self._arrived.notify()
        self._server.connections.discard(self)

    def pause_writing(self) -> None:
        self.congested = True

    def resume_writing(self) -> None:
        self.congested = False

    def _on_wanted_frame(self, frame: WSFrame, data: bytes) -> None:
        if frame.msg_type is WSMsgType.CLOSE:
            self._ws.send_close(WSCloseCode.OK)
            self._ws.disconnect()
        elif frame.msg_type is WSMsgType.PING and self._open and not self.congested:
            self._ws.send_pong(data)
        elif frame.msg_type in (WSMsgType.TEXT, WSMsgType.CONTINUATION):
            self._fragments += data
            if len(self._fragments) > limits.PHONE_MESSAGE_BYTES:
                self.abort()
            elif frame.fin:
                self._deliver(self._fragments)
                self._fragments = b""

    def _deliver(self, message: bytes) -> None:
        if self._open:
            self._unread.append(message)
            self._arrived.notify()

    async def _serve(self) -> None:
        async def receive() -> Message:
            return {"type": "websocket.connect"}

        async def send(message: Message) -> None:
            if message["type"] == "websocket.close":
                self.shutdown()

        try:
            await self._app(self._scope(), receive, send)
        finally:
            self.shutdown()
            self.screen = keep_all  # or a cycle would keep the call until a collection

    def _scope(self) -> Scope:
        request = self._ws.request
        path, _, query = request.path.partition(b"?")
        return {
            "type": "websocket",
            "scheme": "ws",
            "path": unquote(path),
            "query_string": query,
            "headers": [
                (
                    name.lower().encode(errors="surrogateescape"),
                    value.encode(errors="surrogateescape"),
                )
                for name, value in request.headers.items()
            ],
            "client": self._tcp.get_extra_info("peername"),
            "state": self._app_state.copy(),
            "extensions": {EXTENSION: {"socket": self}},
        }


def keep_all(data: bytes) -> bool:
    return True


@functools.lru_cache(maxsize=64)
def text_header(size_bytes: int) -> bytes:
    """A server's frames aren't masked, so messages of one length share their header."""
    return Frame(Opcode.TEXT, bytes(size_bytes)).serialize(mask=False)[:-size_bytes]
