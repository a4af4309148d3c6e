"""Walks one call through a flow."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import structlog

from bridge.audio.formats import PHONE
from bridge.calls.call import Call, Wording
from bridge.calls.flows.backend import Backend, BackendError
from bridge.calls.flows.model import Branch, Collect, Flow, Hours, Menu, Request, Step, Transfer
from bridge.calls.flows.template import TemplateError, Values
from bridge.calls.keypad import Entry
from bridge.calls.plan import Ending, Outcome, Plan
from bridge.speech.speech import Speech
from bridge.tasks import now

log = structlog.get_logger()

LIKELY_STEPS = 3
LIKELY_IN_S = 2.0
MOST_FAILED_STEPS = 20  # with no key between them: `otherwise` may lead in a circle


class Walk:
    def __init__(
        self,
        call: Call,
        flow: Flow,
        speech: Speech,
        backend: Backend,
        recordings: Mapping[Path, bytes],
    ) -> None:
        self._call = call
        self._flow = flow
        self._speech = speech
        self._backend = backend
        self._recordings = recordings
        self._secrets = flow.secrets
        self._failed_steps = 0

    @property
    def _values(self) -> Values:
        return values_of(self._call.plan)

    async def run(self) -> Ending:
        plan = self._call.plan
        # The step may be gone, if the call was handed over to a newer version of the flow.
        coming: str | Ending | None = (
            plan.step if plan.step in self._flow.steps else self._flow.start
        )
        while isinstance(coming, str):
            plan.step = coming
            self._call.record.note("step", step=coming)
            self._call.changed.set()
            coming = await self._take(self._flow.steps[coming])
            await asyncio.sleep(0)
        return coming or Ending(Outcome.HANGUP)

    async def _take(self, step: Step) -> str | Ending | None:
        try:
            coming = await self._act(step)
        except (BackendError, TemplateError) as error:
            self._failed_steps += 1
            if step.otherwise is None or self._failed_steps > MOST_FAILED_STEPS:
                raise
            log.warning("a step failed", step=step.name, cause=str(error))
            self._call.record.note("error", step=step.name, detail=str(error))
            coming = step.otherwise
        # Moving on only now means that a resumed call repeats a prompt and never skips one.
        await self._call.until_quiet()
        return coming

    async def _act(self, step: Step) -> str | Ending | None:
        match action := step.action:
            case Menu():
                return await self._ask(step, lambda: self._choose(step, action)) or step.otherwise
            case Collect():
                entered = await self._ask(step, lambda: self._collect(action))
                return step.next if entered else step.otherwise
        self._prompt(step)
        match action:
            case Request():
                reply = await self._backend.ask(action, self._values)
                if action.into:
                    self._call.plan.values[action.into] = reply
            case Branch():
                return action.choose(self._values) or step.otherwise
            case Hours():
                return action.open if action.is_open(datetime.now(UTC)) else action.closed
            case Transfer():
                return Ending(Outcome.TRANSFER, action.to(self._values))
        self._prefetch([step.next])
        return step.next

    async def _ask(self, step: Step, answer: Callable[[], Awaitable[str | None]]) -> str | None:
        """Prompt and listen until `answer` gives something, or the retries run out."""
        for _ in range(step.retries + 1):
            if not (self._call.keypad.typed_ahead and step.interruptible):
                self._prompt(step)
                if isinstance(step.action, Menu):
                    self._prefetch(list(step.action.keys.values()))
            await self._call.until_quiet()
            if answered := await answer():
                self._failed_steps = 0
                return answered
            self._call.keypad.discard()  # keys typed after a wrong one were meant for elsewhere
        return None

    async def _choose(self, step: Step, menu: Menu) -> str | None:
        key = await self._call.keypad.key(menu.timeout_s)
        target = menu.keys.get(key or "")
        if target:
            self._call.record.note("key", step=step.name, key=key)
        else:  # the key goes unrecorded: it may be the start of a PIN, typed too early
            self._call.record.note("wrong_key" if key else "silence", step=step.name)
        return target

    async def _collect(self, collect: Collect) -> str | None:
        entry = Entry(
            collect.min, collect.max, collect.finish, collect.timeout_s, collect.between_s
        )
        record = self._call.record
        if (digits := await self._call.keypad.digits(entry)) is None:
            record.note("no_entry", detail=collect.into)
            return None
        self._call.plan.values[collect.into] = digits
        if not collect.secret:
            record.values[collect.into] = digits
        record.note("key", detail=collect.into, key=None if collect.secret else digits)
        return collect.into

    def _prompt(self, step: Step) -> None:
        if step.play:
            self._call.play(self._recordings[step.play], interruptible=step.interruptible)
        elif step.say:
            wording: Wording = "run-time" if step.say.names else "authored"
            self._call.say(
                step.say.speech(self._values),
                voice=voice_of(step, self._flow, self._call.plan),
                interruptible=step.interruptible,
                wording="secret" if step.say.names & self._secrets else wording,
            )

    def _prefetch(self, names: list[str | None]) -> None:
        """Fixed prompts are pinned already. This readies those with values in them."""
        steps = (self._flow.steps[name] for name in dict.fromkeys(names) if name)
        for step in [step for step in steps if step.say and step.say.names][:LIKELY_STEPS]:
            prefetch(self._speech, step, self._flow, self._call.plan, now() + LIKELY_IN_S)


def values_of(plan: Plan) -> Values:
    return plan.values | {"caller": plan.caller, "called": plan.called, "call_sid": plan.sid}


def voice_of(step: Step, flow: Flow, plan: Plan | None = None) -> str | None:
    return step.voice or (plan and plan.voice) or flow.voice


def prefetch(speech: Speech, step: Step, flow: Flow, plan: Plan, due: float) -> None:
    if step.say:
        with suppress(TemplateError):  # the step itself will deal with that, if it is reached
            speaker = speech.voices.resolve(voice_of(step, flow, plan))
            speech.prefetch(step.say.speech(values_of(plan)), speaker, PHONE, due)
