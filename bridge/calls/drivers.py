from collections.abc import Mapping
from typing import Protocol

from bridge.audio.formats import PHONE
from bridge.calls.call import Call
from bridge.calls.plan import Ending, Kind, Outcome, Plan
from bridge.speech.script import check_length
from bridge.speech.speech import Speech
from bridge.tasks import now


class Driver(Protocol):
    """Runs one kind of call."""

    def check(self, plan: Plan) -> None:
        """Raise `InputError` if the plan can't be run."""

    def prepare(self, plan: Plan) -> None:
        """The stream is about to open: start on its first words."""

    def fallback_number(self, plan: Plan) -> str | None: ...

    async def drive(self, call: Call) -> Ending: ...


Drivers = Mapping[Kind, Driver]


class Announcer:
    """Says one text and hangs up."""

    def __init__(self, speech: Speech) -> None:
        self._speech = speech

    def check(self, plan: Plan) -> None:
        check_length(len(plan.target))
        self._speech.voices.resolve(plan.voice)

    def prepare(self, plan: Plan) -> None:
        if not plan.segments_heard:
            self._speech.prefetch(
                plan.target, self._speech.voices.resolve(plan.voice), PHONE, now()
            )

    def fallback_number(self, plan: Plan) -> None:
        return None

    async def drive(self, call: Call) -> Ending:
        utterance = call.say(call.plan.target)
        assert utterance.narration
        skipped = utterance.narration.script.skip = call.plan.segments_heard

        def count(segments: int) -> None:
            call.plan.segments_heard = skipped + segments
            call.changed()

        utterance.on_confirmed = count
        await call.until_quiet()
        return Ending(Outcome.HANGUP)
