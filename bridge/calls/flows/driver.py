import asyncio
from collections.abc import Iterator, Mapping
from pathlib import Path

import structlog

from bridge.audio.formats import PHONE
from bridge.audio.recordings import decode
from bridge.calls.call import Call
from bridge.calls.flows.backend import Backend
from bridge.calls.flows.model import Flow
from bridge.calls.flows.progress import Progress
from bridge.calls.flows.template import Template
from bridge.calls.flows.walk import Walk, prefetch, voice_of
from bridge.calls.plan import Ending, Plan
from bridge.engines.base import Voice
from bridge.errors import BridgeError, InputError, SetupError
from bridge.speech.speech import Speech
from bridge.speech.voices import Speaker
from bridge.tasks import backoff, now
from bridge.text import Sentence

log = structlog.get_logger()

RENDERING_AT_ONCE = 4


class FlowDriver:
    """Runs calls through the loaded flows, whose fixed sentences it keeps pinned."""

    def __init__(self, flows: Mapping[str, Flow], speech: Speech, backend: Backend) -> None:
        self.flows = flows
        self._speech = speech
        self._backend = backend
        self._recordings: dict[Path, bytes] = {}
        self._unrendered: list[tuple[str, Voice]] = []

    async def load(self) -> None:
        """Convert the recordings, and pin what is in the store. No engine is needed for this."""
        steps = [(flow, step) for flow in self.flows.values() for step in flow.steps.values()]
        for path in {step.play for _, step in steps if step.play}:
            self._recordings[path] = await asyncio.to_thread(read_recording, path)
        sentences: dict[tuple[str, Voice], None] = {}
        for flow, step in steps:
            if step.say:
                speaker = self._speech.voices.resolve(voice_of(step, flow))
                sentences |= {
                    (text, speaker.voice): None for text in self._fixed(step.say, speaker)
                }
        for text, voice in sentences:
            if not await self._speech.prompts.pin_if_stored(text, voice, PHONE):
                self._unrendered.append((text, voice))

    async def render(self) -> None:
        """Render and pin the rest, however long the engine takes to come back."""
        waits = backoff(1, 60)
        while pending := self._unrendered:
            self._unrendered = []
            queue = iter(pending)
            await asyncio.gather(*(self._render_from(queue) for _ in range(RENDERING_AT_ONCE)))
            self._unrendered += queue
            if self._unrendered:
                await asyncio.sleep(next(waits))
            else:
                log.info("the flows' prompts are rendered")

    def check(self, plan: Plan) -> None:
        if (flow := self.flows.get(plan.target)) is None:
            known = ", ".join(self.flows) or "none (set BRIDGE_FLOWS)"
            raise InputError(f"Unknown flow {plan.target[:80]!r}. Flows: {known}")
        if missing := sorted(flow.variables.difference(plan.values, plan.secret_steps)):
            raise InputError(f"The flow {flow.name} needs a value for: {', '.join(missing)}")
        if plan.voice:
            self._speech.voices.resolve(plan.voice)

    def prepare(self, plan: Plan) -> None:
        flow = self.flows[plan.target]
        progress = Progress(flow, plan)
        voice = voice_of(progress.step, flow, plan)
        prefetch(self._speech, progress.step, voice, progress.values, now())

    def fallback_number(self, plan: Plan) -> str | None:
        return flow.fallback if (flow := self.flows.get(plan.target)) else None

    async def drive(self, call: Call) -> Ending:
        flow = self.flows[call.plan.target]
        return await Walk(call, flow, self._speech, self._backend, self._recordings).run()

    def _fixed(self, template: Template, speaker: Speaker) -> list[str]:
        """The sentences that come out the same whatever the values are."""

        def sentences(value: str) -> list[str]:
            text = "".join(part if isinstance(part, str) else value for part in template.parts)
            segments = self._speech.segments(text, speaker)
            return [segment.text for segment in segments if isinstance(segment, Sentence)]

        others = set(sentences("that"))
        return [text for text in sentences("this") if text in others]

    async def _render_from(self, queue: Iterator[tuple[str, Voice]]) -> None:
        for text, voice in queue:
            try:
                await self._speech.prompts.pin(text, voice, PHONE)
            except BridgeError as error:
                log.warning("can't render a prompt yet", voice=str(voice), cause=str(error))
                self._unrendered.append((text, voice))
                return


def read_recording(path: Path) -> bytes:
    try:
        return decode(path.read_bytes(), PHONE)
    except (InputError, OSError) as error:
        raise SetupError(f"{path}: {error}") from None
