import asyncio
import random
from collections.abc import Coroutine, Iterator
from typing import Any, TypeVar

import structlog

log = structlog.get_logger()
T = TypeVar("T")


class Tasks:
    """Owns background tasks. Unlike in a `TaskGroup`, one that crashes leaves the rest running."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._reap)
        return task

    async def aclose(self, grace_s: float = 0) -> None:
        """Cancel what has not finished within `grace_s`, and wait for it."""
        if grace_s and self._running:
            await asyncio.wait(self._running, timeout=grace_s)
        while self._running:
            for task in self._running:
                task.cancel()
            await asyncio.wait(self._running)

    def _reap(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("a background task crashed", exc_info=error)


class Signal:
    """Wakes whoever is waiting at that moment. Waiters check their own condition again."""

    __slots__ = ("_waiters",)

    def __init__(self) -> None:
        self._waiters: list[asyncio.Future[None]] = []

    async def wait(self) -> None:
        waiter = asyncio.get_running_loop().create_future()
        self._waiters.append(waiter)
        try:
            await waiter
        finally:
            self._waiters.remove(waiter)

    def notify(self) -> None:
        for waiter in self._waiters:
            if not waiter.done():
                waiter.set_result(None)


def now() -> float:
    """Monotonic seconds by the running loop's clock, which tests can make virtual."""
    return asyncio.get_running_loop().time()


def backoff(first_s: float = 0.2, most_s: float = 5.0) -> Iterator[float]:
    """Waits that double, with jitter so that many clients don't retry in step."""
    wait_s = first_s
    while True:
        yield wait_s * random.uniform(0.5, 1.0)
        wait_s = min(wait_s * 2, most_s)
