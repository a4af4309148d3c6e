"""What can be seen of a bridge's process from outside."""

import asyncio
from statistics import median
from typing import NamedTuple

import psutil

from bridge.limits import MB
from bridge.tasks import now
from tests.faults.business import Business
from tests.processes import BridgeProcess
from tests.standins.kova import Kova

SAMPLE_S = 2
SETTLE_S = 45
FILLING_SHARE = 0.5  # of the run, in which caches and pools may still be filling
GROWTH_MB = 8  # what the allocator's noise can explain


class Sample(NamedTuple):
    rss_mb: float
    calls: float


class Vitals:
    def __init__(self, bridge: BridgeProcess, kova: Kova, business: Business) -> None:
        self.samples: list[Sample] = []
        self.process = psutil.Process(bridge.process.pid)
        self._bridge = bridge
        self._kova = kova
        self._business = business

    async def watch(self, seconds: float) -> None:
        until = now() + seconds
        while now() < until:
            calls = await self._bridge.metric("bridge_live_calls")
            self.samples.append(Sample(self.process.memory_info().rss / MB, calls))
            await asyncio.sleep(SAMPLE_S)

    @property
    def steady(self) -> list[Sample]:
        return self.samples[int(len(self.samples) * FILLING_SHARE) :]

    def memory_mb(self) -> tuple[float, float]:
        """Early and late in the steady part of the run."""
        sizes = [sample.rss_mb for sample in self.steady]
        part = max(1, len(sizes) // 4)
        return median(sizes[:part]), median(sizes[-part:])

    async def in_use(self) -> dict[str, int]:
        held = [each for each in self.process.net_connections() if each.raddr]
        return {
            "calls": int(await self._bridge.metric("bridge_live_calls")),
            "slots": int(await self._bridge.metric("bridge_slots_in_use")),
            "tasks": int(await self._bridge.metric("bridge_tasks")),
            "contexts": self._kova.open_contexts,
            "Kova sockets": self._kova.open_sockets,
            "app sockets": self._business.active,
            "phone and client sockets": sum(each.laddr.port == self._bridge.port for each in held),
            "half-closed sockets": sum(each.status == psutil.CONN_CLOSE_WAIT for each in held),
            "files": len(self.process.open_files()),
        }

    async def leaks(self, at_rest: dict[str, int]) -> dict[str, int]:
        """How far each count stays from its level at rest."""
        until = now() + SETTLE_S
        while True:
            counts = await self.in_use()
            off = {name: counts[name] - at_rest[name] for name in counts}
            if not any(off.values()) or now() > until:
                return {name: count for name, count in off.items() if count}
            await asyncio.sleep(1)
