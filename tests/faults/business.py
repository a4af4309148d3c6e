"""The user's side of a call: a flow, its backend and an app. Each says the text of an order."""

import asyncio
import contextlib
import itertools

from aiohttp import web

from bridge import limits
from tests.standins.vendor import Vendor, hang_up

PROMPT = "Type your number."
FLOW = """
start: ask
steps:
  ask: {say: PROMPT, collect: {into: number, min: 6, max: 6}, retries: 5, next: lookup}
  lookup: {request: {url: "URL/orders/{number}", into: order, timeout: WAIT}, next: status}
  status: {say: "{order.text}"}
"""
FAULTS = ("hangs", "garbage", "huge", "cuts", "refuses")


class Business(Vendor):
    def __init__(self):
        super().__init__()
        self._orders = {}
        self._numbers = itertools.count(100_000)

    @property
    def app_url(self):
        return self.url.replace("http", "ws") + "/app"

    def write_flow(self, folder, wait_s):
        folder.mkdir(exist_ok=True)
        flow = FLOW.replace("PROMPT", PROMPT).replace("WAIT", str(wait_s))
        (folder / "orders.yaml").write_text(flow.replace("URL", self.url))

    @contextlib.contextmanager
    def order(self, text, fault=None):
        number = str(next(self._numbers))
        self._orders[number] = text, fault
        try:
            yield number
        finally:
            del self._orders[number]

    def app(self):
        app = web.Application()
        app.router.add_get("/orders/{number}", self.look_up)
        app.router.add_get("/app", self.converse)
        return app

    async def look_up(self, request):
        text, fault = self._orders[request.match_info["number"]]
        with self.working():
            match fault:
                case "hangs":
                    await self.stall()
                case "garbage":
                    return web.Response(body=b"\xff\x00<html>")
                case "huge":
                    return web.json_response({"text": "x" * limits.BACKEND_REPLY_BYTES})
                case "cuts":
                    hang_up(request)
                case "refuses":
                    return web.json_response({"text": "An error."}, status=500)
        return web.json_response({"text": text})

    async def converse(self, request):
        socket = web.WebSocketResponse()
        with self.working(), contextlib.suppress(ConnectionError):
            await socket.prepare(request)
            setup = await socket.receive_json()
            text, fault = self._orders[setup["customParameters"]["number"]]
            match fault:
                case None:
                    for word in text.split():
                        await socket.send_json({"type": "text", "token": f"{word} ", "last": False})
                        await asyncio.sleep(0)
                    await socket.send_json({"type": "text", "token": "", "last": True})
                    await socket.send_json({"type": "end"})
                case "garbage":
                    for garbage in ("<html>", "[]", '{"type": "text", "token": 5}', "[" * 9999):
                        await socket.send_str(garbage)
                    await socket.send_bytes(b"\xff\x00")
                case "huge":
                    await socket.send_str("x" * (limits.APP_MESSAGE_BYTES + 1))
                case "cuts":
                    hang_up(request)
                case "refuses":
                    await socket.close(code=1011)
            async for _ in socket:
                pass
        return socket
