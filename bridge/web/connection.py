"""uvicorn's HTTP connection, which alone takes headers of any size and waits for them for ever."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from bridge import limits


class BoundedConnection(HttpToolsProtocol):
    _room_bytes = limits.HEAD_BYTES  # for what is not body: the URL, headers and trailers
    _patience: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_request()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        while data and self._is_http():
            piece, data = data[: self._room_bytes], data[self._room_bytes :]
            self._room_bytes -= len(piece)
            super().data_received(piece)
            if not self._room_bytes and self._is_http():
                self.send_400_response(
                    f"The URL and headers are over the limit of {limits.HEAD_BYTES:,} bytes"
                )
        if self._is_http() and (self.cycle is None or self.cycle.response_complete):
            self._await_request()

    def on_headers_complete(self) -> None:
        self._room_bytes = limits.HEAD_BYTES
        self._stop_waiting()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._room_bytes = limits.HEAD_BYTES
        super().on_body(body)

    def handle_websocket_upgrade(self) -> None:
        super().handle_websocket_upgrade()
        del self.parser  # uvicorn leaves a cycle, and each call's would bring on collections

    def _is_http(self) -> bool:
        """Neither closed nor handed over to a WebSocket."""
        return self in self.connections and not self.transport.is_closing()

    def _await_request(self) -> None:
        self._patience = self._patience or self.loop.call_later(limits.IDLE_S, self.transport.close)

    def _stop_waiting(self) -> None:
        if self._patience:
            self._patience.cancel()
            self._patience = None
