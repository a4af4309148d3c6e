"""uvicorn, with the tuned socket and a shutdown that lets calls finish."""

import asyncio
import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import structlog
import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from bridge import limits
from bridge.errors import SetupError
from bridge.tasks import now
from bridge.web.app import create_app
from bridge.web.connection import BoundedConnection
from bridge.web.services import Services
from bridge.web.tuned_socket import Upgrade

log = structlog.get_logger()

BACKLOG = 2048
HANDOVER_S = 3
LAST_ANSWER_S = 1
POLL_S = 0.05


class Server(uvicorn.Server):
    """Serves until `drain` is called."""

    def __init__(self, services: Services, *, tuned: bool = True) -> None:
        super().__init__(
            uvicorn.Config(
                create_app(services),
                http=BoundedConnection,
                ws=Upgrade if tuned else "websockets-sansio",
                ws_max_size=limits.PHONE_MESSAGE_BYTES,
                ws_per_message_deflate=False,
                ws_ping_interval=None,  # Twilio doesn't promise to answer pings
                timeout_keep_alive=limits.IDLE_S,
                timeout_graceful_shutdown=1,  # for what is left after the drain
                backlog=BACKLOG,
                forwarded_allow_ips="*",  # only the scheme is used, and only with no public URL
                server_header=False,
                access_log=False,  # it would print `?say=`
                log_config=None,
            )
        )
        self._switchboard = services.switchboard
        self._drain_s = services.settings.drain_s
        logging.getLogger("uvicorn.error").addFilter(is_news)

    def drain(self) -> None:
        self.should_exit = self._switchboard.draining = True

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # signals belong to whoever owns the process

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """uvicorn alone would close every call's socket at once."""
        switchboard, deadline = self._switchboard, now() + self._drain_s
        self.drain()
        log.info("draining", calls=len(switchboard.live), deadline_s=self._drain_s)
        # Each answer now says `Connection: close`, so no request meets a closing connection.
        self.server_state.lame_duck = True
        for connection in self._http_connections():
            connection.retire(within=0)
        with suppress(TimeoutError):
            async with asyncio.timeout_at(deadline):
                await switchboard.until_idle()
        with suppress(TimeoutError):
            async with asyncio.timeout(HANDOVER_S):
                await self._hand_over()
        self._stop_answering()
        await self._finish_responses(max(deadline, now() + LAST_ANSWER_S))
        await super().shutdown(sockets)

    async def _hand_over(self) -> None:
        """What Twilio asks next goes to another instance, or else is told to ask again later."""
        switchboard = self._switchboard
        stay = switchboard.handoffs.alone and bool(switchboard.live)
        if not stay:
            self._stop_answering()
        await switchboard.hand_over(within_s=HANDOVER_S - 1)
        if stay:
            await switchboard.until_idle()

    def _stop_answering(self) -> None:
        for listener in self.servers:
            listener.close()
        for connection in self._http_connections():
            connection.shutdown()

    async def _finish_responses(self, deadline: float) -> None:
        while self._http_connections() and now() < deadline:
            await asyncio.sleep(POLL_S)
        if unfinished := self._http_connections():
            log.warning("responses were cut off at the deadline", count=len(unfinished))
        for connection in unfinished:
            connection.transport.abort()

    def _http_connections(self) -> list[HttpToolsProtocol]:
        connections = self.server_state.connections
        return [each for each in connections if isinstance(each, HttpToolsProtocol)]


def is_news(record: logging.LogRecord) -> bool:
    """`Streamed` leaves a response unfinished on purpose, and has logged why."""
    return record.msg != "ASGI callable returned without completing response."


def listen(host: str, port: int, *, shared: bool = False) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=BACKLOG, reuse_port=shared)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise SetupError(
            f"Can't listen on {host}:{port}: {cause}. Choose another --host or PORT."
        ) from None
