"""The webhook that delivers a placed call's record."""

import asyncio
import hmac
import random
import time

import aiohttp
import msgspec
import structlog

from bridge.calls.outbound.agenda import Agenda, Entry
from bridge.calls.records import Records
from bridge.store.base import Store
from bridge.store.sealed import Sealed

log = structlog.get_logger()

POST_S = 10
FIRST_WAIT_S = 1.0
LONGEST_WAIT_S = 3600
MOST_ATTEMPTS = 36  # about a day
ADDRESS_S = 7 * 24 * 3600  # outlasts the queue, the call and the attempts


class Results:
    def __init__(
        self,
        store: Store,
        sealed: Sealed,
        records: Records,
        session: aiohttp.ClientSession,
        key: str,
    ) -> None:
        self.agenda = Agenda(store, "results", self._deliver)
        self._sealed = sealed
        self._records = records
        self._session = session
        self._key = key.encode()

    async def address(self, order_id: str, url: str) -> None:
        await self._sealed.put("result-urls", order_id, url.encode(), ADDRESS_S)

    async def forget(self, order_id: str) -> None:
        await self._sealed.take("result-urls", order_id)

    async def _deliver(self, entry: Entry) -> float | None:
        url = await self._sealed.get("result-urls", entry.order_id)
        if url is None or (record := await self._records.load(entry.sid)) is None:
            return None
        if problem := await self._post(url.decode(), msgspec.json.encode(record)):
            if entry.attempts < MOST_ATTEMPTS:
                log.warning("a result will be sent again", call=entry.sid, cause=problem)
                wait_s = min(FIRST_WAIT_S * 2.0 ** (entry.attempts - 1), LONGEST_WAIT_S)
                return wait_s * random.uniform(0.8, 1.2)
            log.error("a result was never delivered", call=entry.sid, cause=problem)
        await self.forget(entry.order_id)
        return None

    async def _post(self, url: str, body: bytes) -> str | None:
        """What went wrong, in words that quote neither the URL nor the answer."""
        sent_at = int(time.time())
        signature = hmac.digest(self._key, b"%d.%b" % (sent_at, body), "sha256").hex()
        headers = {
            "Content-Type": "application/json",
            "X-Bridge-Signature": f"t={sent_at},v1={signature}",
        }
        try:
            async with (
                asyncio.timeout(POST_S),
                self._session.post(url, data=body, headers=headers, allow_redirects=False) as reply,
            ):
                return None if 200 <= reply.status < 300 else f"HTTP {reply.status}"
        except (aiohttp.ClientError, OSError, ValueError) as error:
            return type(error).__name__
