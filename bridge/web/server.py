"""uvicorn, with the tuned socket and a shutdown that lets calls finish."""

import asyncio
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
from bridge.web.services import Services
from bridge.web.socket import TunedSocket

log = structlog.get_logger()

BACKLOG = 2048
HANDOVER_S = 3


class Server(uvicorn.Server):
    """Serves until `should_exit` is set, and then drains."""

    def __init__(self, services: Services, *, tuned: bool = True) -> None:
        super().__init__(
            uvicorn.Config(
                create_app(services),
                http="httptools",
                ws=TunedSocket if tuned else "websockets-sansio",
                ws_max_size=limits.PHONE_MESSAGE_BYTES,
                ws_per_message_deflate=False,
                ws_ping_interval=None,  # Twilio doesn't promise to answer pings
                timeout_keep_alive=75,  # longer than load balancers keep a connection
                backlog=BACKLOG,
                forwarded_allow_ips="*",  # only the scheme is used, and only with no public URL
                server_header=False,
                access_log=False,  # it would print `?say=`
                log_config=None,
            )
        )
        self._switchboard = services.switchboard
        self._drain_s = services.settings.drain_s

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # signals belong to whoever owns the process

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """uvicorn alone would close every call's socket at once."""
        switchboard, deadline = self._switchboard, now() + self._drain_s
        switchboard.draining = True
        log.info("draining", calls=len(switchboard.live), deadline_s=self._drain_s)
        with suppress(TimeoutError):
            async with asyncio.timeout_at(deadline):
                await switchboard.until_idle()
        # Stop answering first, so that what Twilio asks next goes to another instance.
        for listener in self.servers:
            listener.close()
        for connection in list(self.server_state.connections):
            if isinstance(connection, HttpToolsProtocol):
                connection.shutdown()
        with suppress(TimeoutError):
            async with asyncio.timeout(HANDOVER_S):
                await switchboard.hand_over()
        self.config.timeout_graceful_shutdown = max(1, round(deadline - now()))
        await super().shutdown(sockets)


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        raise SetupError(
            f"Can't listen on {host}:{port}: {error.strerror}. Set another PORT."
        ) from None
