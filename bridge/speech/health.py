import asyncio
import contextvars
from contextlib import aclosing

import structlog

from bridge.audio.formats import PHONE
from bridge.engines.base import Audio, Engine, EngineError, Request, UnknownVoice, Urgency, Voice
from bridge.metrics import Metrics
from bridge.tasks import Tasks, backoff, now

log = structlog.get_logger()

PROBE_TEXT = "1, 2."  # short, and sayable in any language


class Health:
    """Sets a failing engine aside and probes it, so that callers don't each wait for it."""

    def __init__(self, engine: Engine, metrics: Metrics, tasks: Tasks) -> None:
        self._engine = engine
        self._billed = metrics.billed.labels(engine.name)
        self._tasks = tasks
        self._worked_at = 0.0
        self._probing: asyncio.Task[None] | None = None
        self.problem: str | None = None

    def worked(self) -> None:
        self._worked_at = now()
        if self._probing:
            log.info("an engine is back", engine=self._engine.name)
            self._probing.cancel()
            self._probing = self.problem = None

    def failed(self, voice: Voice, error: EngineError, since: float) -> None:
        """A sentence was given up. If others were spoken meanwhile, the engine isn't to blame."""
        if self._worked_at <= since and not self._probing:
            log.error("an engine is set aside", engine=self._engine.name, cause=str(error))
            self.problem = str(error)
            self._probing = contextvars.Context().run(self._tasks.spawn, self._probe(voice))

    async def _probe(self, voice: Voice) -> None:
        for wait_s in backoff(0.5, 10):
            await asyncio.sleep(wait_s)
            if await self._keeps_up(voice):
                self.worked()
                return

    async def _keeps_up(self, voice: Voice) -> bool:
        began_at, audio_s = now(), 0.0
        events = self._engine.synthesize(Request(PROBE_TEXT, voice, PHONE, Urgency(began_at)))
        try:
            # The long wait lets a probe wake an engine that has scaled to zero.
            async with asyncio.timeout(self._engine.patience_s), aclosing(events):
                async for event in events:
                    if isinstance(event, Audio):
                        audio_s += event.format.seconds(len(event.data))
        except UnknownVoice:
            return True
        except (EngineError, TimeoutError):
            return False
        self._billed.inc(len(PROBE_TEXT))
        return audio_s > 0 and now() - began_at < self._engine.first_audio_s + audio_s
