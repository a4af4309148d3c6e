import asyncio
from contextlib import suppress

import structlog

from bridge.calls.call import Call
from bridge.calls.handoffs import Handoffs
from bridge.calls.records import Records
from bridge.store.base import StoreError

log = structlog.get_logger()

BATCH_S = 0.05
RETRY_S = 5.0
MOST_UNSAVED = 1000


class Journal:
    """Saves calls' plans and records: all that changed together, and one batch after another.

    So the trips to the store don't grow with the calls, and no save overtakes a later one.
    """

    def __init__(self, handoffs: Handoffs, records: Records) -> None:
        self._handoffs = handoffs
        self._records = records
        self._changed: dict[str, Call] = {}
        self._unsaved: dict[str, Call] = {}  # the oldest first
        self._due = asyncio.Event()
        self._saved = asyncio.Event()

    def note(self, call: Call) -> None:
        self._changed[call.plan.sid] = call
        self._due.set()

    def forget(self, sid: str) -> None:
        self._changed.pop(sid, None)
        self._unsaved.pop(sid, None)

    async def save(self, call: Call, within_s: float) -> None:
        """Return once it has been tried, or else leave it to go on."""
        self.note(call)
        with suppress(TimeoutError):
            async with asyncio.timeout(within_s):
                await self._saved.wait()

    async def keep_saving(self) -> None:
        while True:
            await self._due.wait()
            await asyncio.sleep(BATCH_S)
            self._due.clear()
            calls, self._changed = self._changed, {}
            saved, self._saved = self._saved, asyncio.Event()
            try:
                await self._save(calls)
            except StoreError as error:
                log.warning("can't save calls' progress", cause=str(error))
                self._retry_later(calls)
            except Exception:
                log.exception("saving calls' progress crashed")  # the next batch may be sound
            saved.set()

    async def _save(self, calls: dict[str, Call]) -> None:
        for sid in calls:
            self._unsaved.pop(sid, None)
        try:
            overtaken = await self._records.save([call.record for call in calls.values()])
        except StoreError:
            await self._handoffs.save([call.plan for call in calls.values() if call.plan.is_over])
            raise
        await self._handoffs.save([calls[sid].plan for sid in calls.keys() - overtaken])

    def _retry_later(self, calls: dict[str, Call]) -> None:
        if not self._unsaved:
            asyncio.get_running_loop().call_later(RETRY_S, self._retry)
        self._unsaved = dict([*(self._unsaved | calls).items()][-MOST_UNSAVED:])

    def _retry(self) -> None:
        self._changed, self._unsaved = self._unsaved | self._changed, {}
        self._due.set()
