"""One serving process: its loop, its signals and its garbage collector."""

import asyncio
import gc
import os
import signal
import socket
from collections.abc import Callable

import uvloop

from bridge.settings import Settings
from bridge.web.server import Server
from bridge.web.services import Services, open_services


def run(settings: Settings, listener: socket.socket, on_ready: Callable[[Services], None]) -> None:
    uvloop.run(serve(settings, listener, on_ready))


async def serve(
    settings: Settings, listener: socket.socket, on_ready: Callable[[Services], None]
) -> None:
    async with open_services(settings) as services:
        server = Server(services)

        def stop(number: int) -> None:
            if server.should_exit:
                os._exit(128 + number)
            server.should_exit = services.switchboard.draining = True

        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop, number)
        gc.freeze()  # what start-up made is never garbage, so collections need not walk it
        on_ready(services)
        await server.serve([listener])
