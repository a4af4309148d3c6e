import asyncio
from collections.abc import Callable

import structlog

from bridge.calls.playout.ledger import TOP_UP_S
from bridge.metrics import Metrics
from bridge.tasks import now

log = structlog.get_logger()

Tick = Callable[[float], None]

PHASES = 16
TICK_S = TOP_UP_S / PHASES
SMOOTHING = 0.15  # a round's weight, so that the lateness is that of the last second or so
TOO_LATE_S = 0.06  # lasting lateness that eats a fair part of the lead


class Clock:
    """Calls each subscriber once a round, spread over the round's ticks. It stops when idle."""

    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._phases: list[dict[Tick, None]] = [{} for _ in range(PHASES)]
        self._phase_of: dict[Tick, dict[Tick, None]] = {}
        self._running = False
        self._origin = self._worst_s = self._lateness_s = 0.0
        self.overloaded = False

    def subscribe(self, tick: Tick) -> None:
        if tick not in self._phase_of:
            phase = self._phase_of[tick] = min(self._phases, key=len)
            phase[tick] = None
        if not self._running:
            self._running, self._origin = True, now()
            self._schedule(1)

    def unsubscribe(self, tick: Tick) -> None:
        if (phase := self._phase_of.pop(tick, None)) is not None:
            del phase[tick]

    def _schedule(self, number: int) -> None:
        asyncio.get_running_loop().call_at(self._origin + number * TICK_S, self._run, number)

    def _run(self, number: int) -> None:
        moment = now()
        self._worst_s = max(self._worst_s, moment - self._origin - number * TICK_S)
        # After a stall, one round serves everyone: the ticks before it have nothing to add.
        last = max(number, int((moment - self._origin) / TICK_S))
        for due in range(max(number, last - PHASES + 1), last + 1):
            for tick in list(self._phases[due % PHASES]):
                try:
                    tick(moment)
                except Exception:
                    log.exception("a call's playout crashed")  # the others must go on
                    self.unsubscribe(tick)
            if due % PHASES == 0:
                self._end_round()
        if self._phase_of:
            self._schedule(last + 1)
        else:
            self._running = self.overloaded = False
            self._lateness_s = self._worst_s = 0.0

    def _end_round(self) -> None:
        self._metrics.clock_lateness.observe(self._worst_s)
        # Capped, so that it takes lasting overload to raise this and not one long stall.
        self._lateness_s += SMOOTHING * (min(self._worst_s, TOP_UP_S) - self._lateness_s)
        # Once overloaded it must recover well, or the answer would flicker at the threshold.
        self.overloaded = self._lateness_s > TOO_LATE_S / (2 if self.overloaded else 1)
        self._worst_s = 0.0
