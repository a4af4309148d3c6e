"""Work that must be done later, by whichever process is there to do it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from bridge.store.base import Store, StoreError
from bridge.tasks import Tasks

SWEEP_S = 5.0
LEASE_S = 30.0  # longer than any job takes
GRACE_S = 2.0
KEEP_S = 48 * 3600
AT_ONCE = 32
MOST_SWEPT = 20_000


class Entry(msgspec.Struct):
    sid: str
    order_id: str
    due_at: float
    attempts: int = 0


Job = Callable[[Entry], Awaitable[float | None]]  # gives the wait until another attempt, if any


class Agenda:
    """A job for each call. An attempt holds a lease, so only one process makes it."""

    def __init__(self, store: Store, space: str, job: Job) -> None:
        self._store = store
        self._space = space
        self._job = job
        self._tasks = Tasks()
        self._taken: set[str] = set()
        self._slots = asyncio.Semaphore(AT_ONCE)
        self._attempts = Tasks()

    async def add(self, sid: str, order_id: str, wait_s: float) -> None:
        """Nothing changes if the call is on the agenda already."""
        entry = Entry(sid, order_id, time.time() + wait_s)
        if await self._swap(None, entry):
            self._take_if_near(entry)

    async def get(self, sid: str) -> Entry | None:
        value = await self._store.get(self._space, sid)
        return None if value is None else msgspec.json.decode(value, type=Entry)

    async def remove(self, sid: str) -> None:
        await self._store.take(self._space, sid)

    def start(self) -> None:
        self._tasks.spawn(self._keep_sweeping())

    async def aclose(self) -> None:
        await self._tasks.aclose()
        await self._attempts.aclose(GRACE_S)  # one that is cut off may be made twice

    async def _keep_sweeping(self) -> None:
        while True:
            with suppress(StoreError):
                for value in await self._store.latest(self._space, MOST_SWEPT):
                    self._take_if_near(msgspec.json.decode(value, type=Entry))
            await asyncio.sleep(SWEEP_S)

    def _take_if_near(self, entry: Entry) -> None:
        if entry.due_at < time.time() + SWEEP_S and entry.sid not in self._taken:
            self._taken.add(entry.sid)
            self._tasks.spawn(self._attempt_when_due(entry))

    async def _attempt_when_due(self, entry: Entry) -> None:
        try:
            await asyncio.sleep(entry.due_at - time.time())
            async with self._slots:
                again = await asyncio.shield(self._attempts.spawn(self._attempt(entry)))
        finally:
            self._taken.remove(entry.sid)
        if again:
            self._take_if_near(again)

    async def _attempt(self, entry: Entry) -> Entry | None:
        leased = replace(entry, due_at=time.time() + LEASE_S, attempts=entry.attempts + 1)
        with suppress(StoreError):  # a later sweep finds it
            if not await self._swap(entry, leased):
                return None
            if (wait_s := await self._job(leased)) is None:
                await self.remove(entry.sid)
            elif await self._swap(leased, again := replace(leased, due_at=time.time() + wait_s)):
                return again
        return None

    async def _swap(self, old: Entry | None, new: Entry) -> bool:
        was = None if old is None else msgspec.json.encode(old)
        return await self._store.swap(self._space, new.sid, was, msgspec.json.encode(new), KEEP_S)
