import asyncio

import structlog

from bridge.calls.call import Call
from bridge.calls.handoffs import Handoffs
from bridge.calls.records import Records
from bridge.store.base import StoreError

log = structlog.get_logger()

BATCH_S = 0.05


class Journal:
    """Saves calls' plans and records: all that changed together, and one batch after another.

    So the trips to the store don't grow with the calls, and no save overtakes a later one.
    """

    def __init__(self, handoffs: Handoffs, records: Records) -> None:
        self._handoffs = handoffs
        self._records = records
        self._changed: dict[str, Call] = {}
        self._due = asyncio.Event()
        self._saved = asyncio.Event()

    def note(self, call: Call) -> None:
        self._changed[call.plan.sid] = call
        self._due.set()

    def forget(self, sid: str) -> None:
        self._changed.pop(sid, None)

    async def save(self, call: Call) -> None:
        """Return once it has been saved, or has failed to be."""
        self.note(call)
        await self._saved.wait()

    async def keep_saving(self) -> None:
        while True:
            await self._due.wait()
            await asyncio.sleep(BATCH_S)
            self._due.clear()
            await self._save_batch()

    async def _save_batch(self) -> None:
        calls, self._changed = self._changed.values(), {}
        saved, self._saved = self._saved, asyncio.Event()
        try:
            overtaken = await self._records.save([call.record for call in calls])
            await self._handoffs.save([c.plan for c in calls if c.plan.sid not in overtaken])
        except StoreError as error:
            log.warning("can't save calls' progress", cause=str(error))
        except Exception:
            log.exception("saving calls' progress crashed")  # or no stream would close again
        saved.set()
