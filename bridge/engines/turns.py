import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from bridge.engines.base import Urgency


class Turns:
    """A queue for scarce room, in which whoever is closest to running dry goes first."""

    def __init__(self, has_room: Callable[[], bool]) -> None:
        self._has_room = has_room
        self._waiting: dict[asyncio.Event, Urgency] = {}

    async def wait(self, urgency: Urgency) -> None:
        """Return when there is room, which the caller must take before it next awaits."""
        if not self._waiting and self._has_room():
            return
        called = asyncio.Event()
        self._waiting[called] = urgency
        try:
            self.advance()
            while not (await called.wait() and self._has_room()):
                called.clear()
        finally:
            del self._waiting[called]
            asyncio.get_running_loop().call_soon(self.advance)

    def advance(self) -> None:
        """Call this whenever room may have appeared."""
        if self._waiting and self._has_room():
            min(self._waiting, key=lambda called: self._waiting[called].due).set()


class Seats:
    """A fixed number of requests at once, handed out by `Turns`."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.taken = 0
        self._turns = Turns(lambda: self.taken < self.count)

    @asynccontextmanager
    async def take(self, urgency: Urgency) -> AsyncIterator[None]:
        await self._turns.wait(urgency)
        self.taken += 1
        try:
            yield
        finally:
            self.taken -= 1
            self._turns.advance()
