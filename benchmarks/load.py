"""A steady number of calls on a server, and what a stretch of that looked like."""

import asyncio
import gc
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass, field

import aiohttp

from benchmarks.carrier import FAILURES, Carrier
from benchmarks.phone import BUFFER_S, Phone
from benchmarks.servers import Metrics, Server
from tests.standins.tones import WORD_S

SENTENCES = 4  # in a call, which makes about 16 s
RAMP_CALLS_PER_S = 120
SHORTEST_RAMP_S = 3
SETTLE_S = 1
REDIAL_S = 0.5
FULL_CORE = 0.9
ON_THE_LINE = 0.95  # with a smaller share of the calls on a stream, the load was not carried


@dataclass
class Window:
    calls: int
    faults: Counter[str] = field(default_factory=Counter)
    seconds: float = 0
    call_s: float = 0
    server_cpu_s: float = 0
    generator_cpu_s: float = 0
    engine_cpu_s: float = 0
    generator_lateness_s: float = 0
    clock_lateness_s: float = 0  # the bound of the highest bucket that the bridge's clock reached
    kb_per_call: float = 0

    def ms_per_call_s(self, cpu_s: float) -> float:
        return 1000 * cpu_s / self.call_s if self.call_s else float("nan")

    @property
    def load_share(self) -> float:
        return (self.generator_cpu_s + self.engine_cpu_s) / self.seconds

    @property
    def generator_is_limit(self) -> bool:
        """Whether it fell behind by enough to fake a gap, or faults came with its core full."""
        full = self.load_share > FULL_CORE
        return self.generator_lateness_s > BUFFER_S or (full and bool(self.faults))

    @property
    def is_clean(self) -> bool:
        """A generator that fell behind may not have offered the whole load, so that is no pass."""
        return not (self.faults or self.generator_is_limit)

    @property
    def verdict(self) -> str:
        faults = ", ".join(f"{count} {kind}" for kind, count in self.faults.items()) or "no gaps"
        return faults + (" (the generator was the limit)" if self.generator_is_limit else "")

    def __str__(self) -> str:
        server, generator, engine = map(
            self.ms_per_call_s, (self.server_cpu_s, self.generator_cpu_s, self.engine_cpu_s)
        )
        return (
            f"{self.calls} calls: {self.verdict}; ms per call-second: server {server:.2f}, "
            f"generator {generator:.2f}, stand-in {engine:.2f}; "
            f"server's core {self.server_cpu_s / self.seconds:.0%}, load's {self.load_share:.0%}; "
            f"generator up to {self.generator_lateness_s * 1000:.0f} ms late"
        )


class Load:
    """Lines that each dial again as soon as their call ends, so set-up is part of the cost."""

    def __init__(self, server: Server, carrier: Carrier, calls: int) -> None:
        self.server = server
        self.carrier = carrier
        self._calls = calls
        self._idle_rss_bytes = server.process.rss_bytes()
        self._owed_s: dict[Phone, float] = {}  # the least audio that each live call's text makes
        self._faults: Counter[str] = Counter()
        self._faulted = asyncio.Event()

    async def keep_line_busy(self, after_s: float, first_sentences: int) -> None:
        await asyncio.sleep(after_s)
        await self._call(first_sentences)
        while True:
            await self._call(SENTENCES)

    async def hold(self, seconds: float, *, until_fault: bool = False) -> Window:
        async with self.window() as window:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await asyncio.sleep(1)
                    await (self._faulted if until_fault else asyncio.Event()).wait()
        return window

    @asynccontextmanager
    async def window(self) -> AsyncIterator[Window]:
        """The window is filled in as the block ends."""
        window = Window(self._calls)
        metrics, before = await self.server.metrics(), self._readings()
        self._faults, self.carrier.worst_lateness_s = Counter(), 0
        self._faulted.clear()
        yield window
        for phone, owed_s in self._owed_s.items():
            if phone.audio_s < owed_s and phone.dry_at < time.monotonic():
                self._fault("gaps")
        window.faults = self._faults.copy()
        window.generator_lateness_s = self.carrier.worst_lateness_s
        for name, reading in self._readings().items():
            setattr(window, name, reading - before[name])
        if (carried := window.call_s / window.seconds) < ON_THE_LINE * self._calls:
            window.faults["kept waiting"] = round(self._calls - carried)
        grown_bytes = self.server.process.rss_bytes() - self._idle_rss_bytes
        window.kb_per_call = grown_bytes / 1024 / self._calls
        self._add_metrics(window, metrics, await self.server.metrics())

    async def _call(self, sentences: int) -> None:
        text = self.server.texts.sentences(sentences)
        owed_s = (len(text.split()) - 1) * WORD_S
        try:
            async with self.carrier.call(lambda: self._fault("gaps"), say=text) as phone:
                self._owed_s[phone] = owed_s
                await phone.closed.wait()
                del self._owed_s[phone]
        except FAILURES as error:
            self._fault("refused" if isinstance(error, aiohttp.ClientResponseError) else "failed")
            await asyncio.sleep(REDIAL_S)
        else:
            if phone.audio_s < owed_s:
                self._fault("cut short")

    def _fault(self, kind: str) -> None:
        self._faults[kind] += 1
        self._faulted.set()

    def _readings(self) -> dict[str, float]:
        return {
            "seconds": time.monotonic(),
            "call_s": self.carrier.call_s,
            "generator_cpu_s": time.process_time(),
            "server_cpu_s": self.server.process.cpu_s(),
            "engine_cpu_s": self.server.engine.cpu_s(),
        }

    @staticmethod
    def _add_metrics(window: Window, before: Metrics, after: Metrics) -> None:
        def rise(name: str, **labels: str) -> int:
            return int(after.total(name, **labels) - before.total(name, **labels))

        fallbacks = rise("failovers_total", engine="kova", to="fallback")
        window.faults += {"fallback sentences": fallbacks}
        buckets = "clock_lateness_seconds_bucket"
        bounds = [each.labels["le"] for each in after.samples if each.name.endswith(buckets)]
        rounds = rise(buckets, le="+Inf")
        window.clock_lateness_s = min(
            (float(bound) for bound in bounds if rise(buckets, le=bound) == rounds), default=0
        )


@asynccontextmanager
async def steady_load(server: Server, calls: int) -> AsyncIterator[Load]:
    """Ramp up to `calls`. Faults on the way up are not counted."""
    gc.collect()
    gc.disable()  # the generator's pauses would be taken for the server's
    with closing(Carrier(server)) as carrier:
        async with carrier.call(say=server.texts.sentence()):
            pass  # what a server loads on its first call is no part of a call's cost
        load = Load(server, carrier, calls)
        ramp_s = max(SHORTEST_RAMP_S, calls / RAMP_CALLS_PER_S)
        # First calls differ in length, so that calls end at an even rate from the start.
        lines = [
            asyncio.create_task(load.keep_line_busy(ramp_s * line / calls, line % SENTENCES + 1))
            for line in range(calls)
        ]
        try:
            await asyncio.sleep(ramp_s + SETTLE_S)
            yield load
        finally:
            # Before Python 3.12, a library's `wait_for` can swallow a cancellation.
            while [line for line in lines if line.cancel()]:
                await asyncio.wait(lines, timeout=REDIAL_S)
            endings = await asyncio.gather(*lines, return_exceptions=True)
            gc.enable()
        if crash := next((each for each in endings if isinstance(each, Exception)), None):
            raise crash
