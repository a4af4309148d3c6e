"""The plainest load balancer: each connection goes to the next bridge that accepts it."""

import asyncio
import itertools
from contextlib import closing, suppress

from bridge.tasks import Tasks


class Balancer:
    """It has no stickiness and no health checks. It closes each connection after one request,
    and passes a 503 on to the next bridge, as Twilio's fallback URL would."""

    def __init__(self, *bridges):
        self.bridges = bridges
        self.visits = []  # the bridge and the request, of each that was answered
        self._turns = itertools.count()
        self._tasks = Tasks()

    async def __aenter__(self):
        self._server = await asyncio.start_server(
            lambda *client: self._tasks.spawn(self._carry(*client)), "127.0.0.1", 0, backlog=1024
        )
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        await self._tasks.aclose()

    def skip_turn(self):
        next(self._turns)

    async def _carry(self, reader, writer):
        with closing(writer), suppress(OSError, EOFError):
            await self._route(await read_request(reader), reader, writer)

    async def _route(self, request, reader, writer):
        for turn in itertools.count(first := next(self._turns)):
            bridge = self.bridges[turn % len(self.bridges)]
            if turn >= first + len(self.bridges):
                await asyncio.sleep(0.1)
            with suppress(OSError, EOFError):
                answer, onward = await asyncio.open_connection("127.0.0.1", bridge.port)
                with closing(onward):
                    onward.write(request)
                    if b" 503 " not in (status := await answer.readuntil(b"\r\n")):
                        self.visits.append((bridge, request))
                        writer.write(status)
                        await asyncio.gather(copy(answer, writer), copy(reader, onward))
                        return


async def read_request(reader):
    head = (await reader.readuntil(b"\r\n\r\n")).removesuffix(b"\r\n")
    headers = dict(line.lower().split(b": ", 1) for line in head.splitlines()[1:])
    last = b"" if b"upgrade" in headers else b"Connection: close\r\n"
    body = await reader.readexactly(int(headers.get(b"content-length", 0)))
    return head + last + b"\r\n" + body


async def copy(reader, writer):
    with closing(writer), suppress(OSError):
        while (data := await reader.read(65536)) and not writer.is_closing():
            writer.write(data)
