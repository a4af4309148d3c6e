"""Twilio's part: the signed webhook and action, the stream, and 50 messages a second on it."""

import asyncio
import itertools
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from time import monotonic
from urllib.parse import urlencode

import aiohttp
import picows
from twilio.request_validator import RequestValidator
from yarl import URL

from benchmarks.phone import ANSWER_S, TEXT, Phone
from benchmarks.servers import TOKEN, Server

FRAME_S = 0.02
PHASES = 20  # real calls don't send in step, so a server can't count on reading them in batches
TICK_S = FRAME_S / PHASES
TICKET = re.compile(r'name="ticket" value="([^"]+)"')
ACTION = re.compile(r'action="([^"]+)"')
FAILURES = (aiohttp.ClientError, picows.WSError, OSError)  # a timeout is an OSError


class Carrier:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._signer = RequestValidator(TOKEN)
        self._numbers = itertools.count()
        self._phases: list[set[Phone]] = [set() for _ in range(PHASES)]
        self._origin = monotonic()
        self._timer = asyncio.get_running_loop().call_soon(self._tick, 0)
        self.call_s = 0.0  # the sum of all calls' time on a stream
        self.worst_lateness_s = 0.0

    def close(self) -> None:
        self._timer.cancel()

    @asynccontextmanager
    async def call(
        self, on_gap: Callable[[], None] = lambda: None, **query: str
    ) -> AsyncIterator[Phone]:
        """A call on which audio has begun. Leaving the block hangs up."""
        sid = f"CA{next(self._numbers):032x}"
        stream_url = self._server.url.replace("http", "ws", 1) + "/twilio/stream"
        async with asyncio.timeout(ANSWER_S):
            twiml = await self._request(f"{self._server.url}/twilio/voice?{urlencode(query)}", sid)
            phone = Phone(sid, TICKET.search(twiml)[1], on_gap)
            await picows.ws_connect(lambda: phone, stream_url)
        phase = min(self._phases, key=len)
        phase.add(phone)
        try:
            await phone.until_speaking()
            yield phone
            if phone.closed.is_set() and (action := ACTION.search(twiml)):
                await self._request(action[1], sid)
        finally:
            phase.remove(phone)
            phone.hang_up()

    async def _request(self, url: str, sid: str) -> str:
        form = {"CallSid": sid, "From": "+15550100", "To": "+15550199", "Direction": "inbound"}
        headers = {"x-twilio-signature": self._signer.compute_signature(url, form)}
        async with self._server.http.post(
            URL(url, encoded=True), data=form, headers=headers, raise_for_status=True
        ) as response:
            return await response.text("utf-8")

    def _tick(self, number: int) -> None:
        elapsed_s = monotonic() - self._origin
        self.worst_lateness_s = max(self.worst_lateness_s, elapsed_s - number * TICK_S)
        # Late ticks are made up, a round at a time, so that reading goes on between rounds.
        end = min(int(elapsed_s / TICK_S) + 1, number + PHASES)
        for due in range(number, end):
            phase = self._phases[due % PHASES]
            for phone in phase:
                phone.send(TEXT, phone.inbound)
            self.call_s += len(phase) * FRAME_S
        wait_s = self._origin + end * TICK_S - monotonic()
        self._timer = asyncio.get_running_loop().call_later(max(wait_s, TICK_S), self._tick, end)
