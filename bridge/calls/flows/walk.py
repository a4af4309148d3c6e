"""Walks one call through a flow."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import structlog

from bridge.audio.formats import PHONE
from bridge.calls.call import Call, Wording
from bridge.calls.flows.backend import Backend, BackendError
from bridge.calls.flows.model import Branch, Collect, Flow, Hours, Menu, Request, Step, Transfer
from bridge.calls.flows.progress import Progress
from bridge.calls.flows.template import TemplateError, Values
from bridge.calls.keypad import Entry
from bridge.calls.plan import Ending, Outcome, Plan
from bridge.errors import BridgeError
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
        self._progress = Progress(flow, call.plan)
        self._failed_steps = 0

    @property
    def _values(self) -> Values:
        return self._progress.values

    async def run(self) -> Ending:
        # A new call has no step, and a resumed one's may be from an older version of the flow.
        if self._call.plan.step not in self._flow.steps:
            self._progress.move_to(self._flow.start)
        await self._recover_secrets()
        while True:
            self._call.record.note("step", step=self._progress.step.name)
            self._call.changed()
            coming = await self._take(self._progress.step)
            if not isinstance(coming, str):
                return coming or Ending(Outcome.HANGUP)
            self._progress.move_to(coming)
            await asyncio.sleep(0)

    async def _recover_secrets(self) -> None:
        """Go back for those that the call lost with its last stream."""
        while source := self._progress.next_lost():
            assert isinstance(source.action, Collect)
            if source.action.into in self._call.plan.secrets_since_post:
                self._progress.move_to(source.name)
                continue
            # Either exit of that step could lead through the POST again, so take neither.
            self._call.record.note("step", step=source.name)
            if not await self._ask(source, partial(self._collect, source, source.action)):
                raise BridgeError(f"the caller did not enter {source.action.into} again")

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
                if not await self._ask(step, lambda: self._collect(step, action)):
                    return step.otherwise
                if action.secret:
                    self._call.plan.secrets_since_post.add(action.into)
                return step.next
        self._prompt(step)
        match action:
            case Request():
                await self._request(action)
            case Branch():
                return action.choose(self._values) or step.otherwise
            case Hours():
                return action.open if action.is_open(datetime.now(UTC)) else action.closed
            case Transfer():
                return Ending(Outcome.TRANSFER, action.to(self._values))
        self._prefetch([step.next])
        return step.next

    async def _request(self, request: Request) -> None:
        """Send it, unless this visit to the step had its answer on an earlier stream."""
        match self._call.plan.request_result:
            case "done":
                return
            case "failed":
                raise BackendError("the request had failed before the call resumed")
        key = self._progress.begin_post() if request.method == "POST" else None
        try:
            reply = await self._backend.ask(request, self._values, key)
        except BackendError:
            self._progress.end_request("failed")
            raise
        else:
            if request.into:
                self._progress.keep(request.into, reply)
            self._progress.end_request("done")
        finally:
            self._call.changed()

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

    async def _collect(self, step: Step, collect: Collect) -> str | None:
        entry = Entry(
            collect.min, collect.max, collect.finish, collect.timeout_s, collect.between_s
        )
        record = self._call.record
        if (digits := await self._call.keypad.digits(entry)) is None:
            record.note("no_entry", detail=collect.into)
            return None
        if collect.secret:
            self._progress.keep_secret(collect.into, digits, step)
        else:
            self._progress.keep(collect.into, digits)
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
            voice = voice_of(step, self._flow, self._call.plan)
            prefetch(self._speech, step, voice, self._values, now() + LIKELY_IN_S)


def voice_of(step: Step, flow: Flow, plan: Plan | None = None) -> str | None:
    return step.voice or (plan and plan.voice) or flow.voice


def prefetch(speech: Speech, step: Step, voice: str | None, values: Values, due: float) -> None:
    if step.say:
        with suppress(TemplateError):  # the step itself will deal with that, if it is reached
            speech.prefetch(step.say.speech(values), speech.voices.resolve(voice), PHONE, due)
