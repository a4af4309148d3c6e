"""Timed requests, made at random moments beside a steady load."""

import asyncio
import math
import random
from collections.abc import Awaitable, Callable, Sequence
from statistics import median
from typing import NamedTuple, Self, TypeVar

T = TypeVar("T")


class Spread(NamedTuple):
    median_ms: float
    p99_ms: float
    samples: int

    @classmethod
    def of(cls, repeats: Sequence[Sequence[float]]) -> Self:
        """The median of the repeats' medians. A p99 needs the samples of all of them."""
        pooled = sorted(seconds for repeat in repeats for seconds in repeat)
        p99_s = pooled[math.ceil(0.99 * len(pooled)) - 1]
        return cls(1000 * median(map(median, repeats)), 1000 * p99_s, len(pooled))

    def __str__(self) -> str:
        return f"median {self.median_ms:.1f} ms, p99 {self.p99_ms:.1f} ms (n={self.samples})"


async def sample(probe: Callable[[], Awaitable[T]], per_s: float, seconds: float) -> list[T]:
    """No probe waits for another, so a stall is sampled as often as it deserves."""

    async def after(wait_s: float) -> T:
        await asyncio.sleep(wait_s)
        return await probe()

    slots = range(math.ceil(per_s * seconds))
    return await asyncio.gather(*(after((slot + random.random()) / per_s) for slot in slots))
