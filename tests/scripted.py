"""An engine, a store and a phone line with no sockets, for tests in virtual time."""

import asyncio
import math
from contextlib import aclosing, asynccontextmanager

from bridge.audio.formats import PHONE
from bridge.calls.call import Call, Exchange
from bridge.calls.plan import Plan
from bridge.calls.playout.clock import Clock
from bridge.calls.records import Record
from bridge.engines.base import Audio, Sent, Word
from bridge.engines.turns import Seats
from bridge.metrics import Metrics
from bridge.settings import Settings
from bridge.speech.speech import Speech
from bridge.speech.voices import Voices
from bridge.tasks import now
from tests.standins import tones

HANG = object()


class Engine:
    """Speaks tones at Kova's pace. Each entry of `scripts` replaces one synthesis with a list of
    steps: seconds to wait, bytes, a `Word`, an exception, `HANG`, or a slice of the real audio."""

    first_audio_s = 0.7
    patience_s = 5.0
    reroutes = True
    locale = "en-US"

    def __init__(self, name, *, seats=1000, gain=1.0, timed=True):
        self.name, self.gain, self.timed = name, gain, timed
        self.catalog = {f"{name}-voice": "en-US"}
        self.seats = Seats(seats)
        self.scripts = []
        self.always = None
        self.texts = []

    def keys(self):
        return []

    async def synthesize(self, request):
        async with self.seats.take(request.urgency):
            self.texts.append(request.text)
            yield Sent()
            audio = tones.speak(request.text, *request.format, self.gain)
            words = [Word(*word) for word in tones.timings(request.text)] if self.timed else []
            script = self.scripts.pop(0) if self.scripts else self.always
            for step in script or paced(request.format.seconds(len(audio))):
                if isinstance(step, slice):
                    per_s = request.format.rate * request.format.sample_bytes
                    until_s = step.stop or math.inf
                    part = slice(round(step.start * per_s), step.stop and round(step.stop * per_s))
                    yield Audio(audio[part], request.format)
                    while words and words[0].end_s <= until_s:
                        yield words.pop(0)
                elif isinstance(step, Exception):
                    raise step
                elif isinstance(step, bytes):
                    yield Audio(step, request.format)
                elif isinstance(step, Audio | Word):
                    yield step
                else:
                    await asyncio.sleep(3600 if step is HANG else step)


def paced(seconds, first_s=0.185, chunk_s=0.4, speed=2):
    steps = []
    for index in range(math.ceil(seconds / chunk_s)):
        steps += [
            chunk_s / speed if index else first_s,
            slice(index * chunk_s, (index + 1) * chunk_s),
        ]
    return steps


class Studio:
    """The speech path over a `main` engine, with `spare` as its fallback."""

    def __init__(self, *, fallback=True, main=None, spare=None, **given):
        self.main = main or Engine("main")
        self.spare = spare or Engine("spare", timed=False)
        self.metrics = Metrics()
        voices = {
            "BRIDGE_VOICE": "main-voice",
            "BRIDGE_FALLBACK_VOICE": "spare-voice" if fallback else "none",
        }
        settings = Settings.parse(voices | {name.upper(): value for name, value in given.items()})
        engines = {"main": self.main, "spare": self.spare}
        self.speech = Speech(settings, engines, Voices(settings, engines, {}), None, self.metrics)
        self.exchange = Exchange(
            self.speech, Clock(self.metrics), self.metrics, Settings().lead_ms / 1000
        )

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        await self.speech.aclose()

    def narrate(self, text, format=PHONE):
        return self.speech.narrate(text, self.speech.voices.resolve(), format, "test")

    async def speak(self, text, format=PHONE, **options):
        async with aclosing(self.narrate(text, format).audio(**options)) as chunks:
            return b"".join([chunk async for chunk in chunks])

    def metric(self, name, **labels):
        return self.metrics.registry.get_sample_value(name, labels) or 0

    @asynccontextmanager
    async def call(self, plan=None, drive=lambda _: asyncio.sleep(1e6), **behaviour):
        """By default the test drives the call itself. It ends with the block, if not before."""
        line = Line(**behaviour)
        plan = plan or Plan(kind="say", target="", sid="CA1")
        call = line.call = Call(
            self.exchange, line, plan, Record.of(plan, "in-progress"), lambda _: None
        )
        line.running = asyncio.create_task(call.run(drive))
        try:
            yield call, line
        finally:
            line.running.cancel()
            await asyncio.wait([line.running])


class Line:
    """Plays what it is sent in real time, with no buffer of its own."""

    congested = False

    def __init__(self, *, on_send=lambda: None, echo=True, echo_s=0.03):
        self.on_send, self.echo, self.echo_s = on_send, echo, echo_s
        self.audio = b""  # as played, without the silences
        self.silences = []
        self.first_at = None
        self.dry_at = 0.0
        self.most_ahead_s = 0.0
        self.writes = 0
        self.cleared_at = []
        self.marks = []

    def send(self, items):
        self.on_send()
        self.writes += 1
        for item in items:
            if isinstance(item, str):
                self.marks.append((item, self._echo(item, max(self.dry_at, now()))))
                continue
            assert item and len(item) % 160 == 0
            if self.first_at is None:
                self.first_at = now()
            elif now() > self.dry_at + 1e-6 and self.dry_at:
                self.silences.append(now() - self.dry_at)
            self.audio += item
            self.dry_at = max(self.dry_at, now()) + len(item) / 8000
            self.most_ahead_s = max(self.most_ahead_s, self.dry_at - now())

    def clear(self):
        self.cleared_at.append(now())
        self.audio = self.audio[: len(self.audio) - max(0, round((self.dry_at - now()) * 8000))]
        self.dry_at = 0.0
        for name, echo in self.marks:
            if echo.when() > now() + self.echo_s:
                echo.cancel()
                self._echo(name, now())

    def _echo(self, name, at):
        echo = self.call.on_mark if self.echo else lambda _: None
        return asyncio.get_running_loop().call_at(at + self.echo_s, echo, name)

    def heard(self, vocabulary):
        return tones.hear(self.audio, "mulaw", 8000, vocabulary)
