import asyncio

import structlog

from bridge.engines.base import BadRequest, Busy, Engine, EngineError, Refused, Request
from bridge.metrics import Metrics
from bridge.speech.attempt import Attempt, Crowded, Late
from bridge.speech.health import Health
from bridge.speech.take import Take
from bridge.tasks import Tasks, backoff, now

log = structlog.get_logger()

MOST_ATTEMPTS = 5
FAILURES_BEFORE_FALLBACK = 2
FAILURES_WITH_NO_FALLBACK = 3
SILENCE_S = 0.5  # what retrying may cost a listener, which leaves the fallback half a second


class Retrier:
    """Gets a sentence out of one engine, resuming it after each failure while there is time."""

    def __init__(self, engine: Engine, metrics: Metrics, tasks: Tasks) -> None:
        self.engine = engine
        self.health = Health(engine, metrics, tasks)
        self._metrics = metrics
        self._billed = metrics.billed.labels(engine.name)

    async def fill(self, take: Take, *, stored: bool = False) -> None:
        """Raise the last `EngineError` on giving up. `take` then holds what came before it."""
        allowed = FAILURES_BEFORE_FALLBACK if take.can_fall_back else FAILURES_WITH_NO_FALLBACK
        failures: list[float] = []
        waits = backoff()
        for number in range(1, MOST_ATTEMPTS + 1):
            last = len(failures) == allowed - 1
            try:
                await self._attempt(take, self._first_audio_s(take, number, last, stored), stored)
            except EngineError as error:
                self._report(error)
                # An engine may keep its error, whose frames would tie the take into a cycle.
                error.__traceback__ = error.__context__ = None
                take.break_off()
                if not take.unsaid:
                    return
                if not isinstance(error, Busy):
                    failures.append(now())
                spent = len(failures) == allowed or number == MOST_ATTEMPTS or self._is_final(error)
                if spent and not isinstance(error, Busy | BadRequest):
                    self.health.failed(take.speaker.voice, error, since=failures[0])
                if spent or not take.listeners:
                    raise
            else:
                self.health.worked()
                return
            self._metrics.failovers.labels(self.engine.name, "retry").inc()
            if number > 1 and not take.can_fall_back:
                await asyncio.sleep(next(waits))

    async def _attempt(self, take: Take, first_audio_s: float | None, stored: bool) -> None:
        request = Request(take.unsaid, take.speaker.voice, take.format, take.urgency, stored)

        def on_sent() -> None:
            take.paid = True
            self._billed.inc(len(request.text))

        await Attempt(self.engine, take, first_audio_s).run(request, on_sent)

    def _first_audio_s(self, take: Take, number: int, last: bool, stored: bool) -> float | None:
        usual_s = self.engine.first_audio_s
        if not take.can_fall_back:
            return None if stored or last or not self.engine.reroutes else usual_s
        if number == 1:
            return usual_s
        return min(max(take.dry_at + SILENCE_S - now(), usual_s / 2), usual_s)

    def _is_final(self, error: EngineError) -> bool:
        waited_in_vain = isinstance(error, Late) and not self.engine.reroutes
        return waited_in_vain or isinstance(error, Refused | Crowded)

    def _report(self, error: EngineError) -> None:
        kinds = {Busy: "busy", Refused: "refused", Late: "timeout"}
        kind = next((name for each, name in kinds.items() if isinstance(error, each)), "failed")
        self._metrics.engine_errors.labels(self.engine.name, kind).inc()
        log.warning("an attempt to speak failed", engine=self.engine.name, cause=str(error))
