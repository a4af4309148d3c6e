"""The Kova stand-in as a process that also times itself. `python -m benchmarks.engine PORT`."""

import asyncio
import gc
import math
import sys
import time

import uvloop
from aiohttp import web

from benchmarks.texts import subject
from tests.standins.kova import Kova

SERVER_KEY, DIRECT_KEY = "kova_sk_server", "kova_sk_direct"
VOICE = "cal"
INSTANT_VOICE = "theo"  # never waits, so that a long job shows the bridge's time alone


class TimedKova(Kova):
    keys = (SERVER_KEY, DIRECT_KEY)

    def __init__(self, **attributes):
        super().__init__(**attributes)
        self.own_s = {}  # from taking a sentence to its first audio, by the sentence's subject
        self._instant = Kova(first_audio_s=0, speed=math.inf)

    def app(self):
        app = super().app()
        app.router.add_get("/own-times", self.own_times)
        return app

    async def own_times(self, request):
        return web.json_response(self.own_s)

    def perform(self, text, *arguments, **options):
        if self.syntheses.pop().voice == INSTANT_VOICE:
            return self._instant.perform(text, *arguments, **options)
        return self._timed(text, super().perform(text, *arguments, **options))

    async def _timed(self, text, events):
        began = time.monotonic()
        first = await anext(events)
        self.own_s[subject(text)] = time.monotonic() - began
        yield first
        async for event in events:
            yield event


async def serve(port: int) -> None:
    async with TimedKova(port=port):
        gc.disable()  # its pauses would be taken for the server's
        await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1])))
