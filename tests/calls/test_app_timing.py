"""Who has the line and for how long, in virtual time. The socket itself is in test_app.py."""

import asyncio
import json
from contextlib import asynccontextmanager

import pytest

from bridge import limits
from bridge.audio.formats import PHONE
from bridge.calls.app.conversation import Conversation
from bridge.calls.plan import Ending, Outcome, Plan
from bridge.tasks import now
from tests.harness import sentence
from tests.scripted import Studio
from tests.standins import tones
from tests.virtual_time import virtual_time

LONG = sentence(20)
WORDS = f"one two three stale music {LONG}"
MUSIC = {"source": "http://app.example/music"}  # a round is 6 s
TALK, HISS = tones.speak("one", *PHONE)[800:960], b"\xf0\x70" * 80


class App:
    """Stands in for both the link to an app and its recordings."""

    def __init__(self):
        self.messages = asyncio.Queue()
        self.receive = self.messages.get
        self.received = []
        self.send = self.received.append
        self.listener = None

    async def fetch(self, url):
        return tones.speak("music " * 20, *PHONE)

    def listen(self, listener):
        self.listener = listener

    async def tell(self, type, then_s=0, **fields):
        self.messages.put_nowait(json.dumps({"type": type, **fields}))
        await asyncio.sleep(then_s)

    async def say(self, token, then_s=0, **fields):
        await self.tell("text", then_s, **{"token": token, "last": True} | fields)

    async def stream(self, tokens, **fields):
        for token in tokens:
            await self.say(token, 0.03, last=False, **fields)

    async def hear(self, frame, seconds):
        until = now() + seconds
        while self.listener and now() < until:
            self.listener(frame)
            await asyncio.sleep(1)

    async def end(self):
        """What the caller heard."""
        await self.tell("end")
        assert (await self.line.running).outcome == Outcome.HANGUP
        return self.line.heard(WORDS)

    async def seconds_to_failure(self):
        assert (await self.line.running).outcome == Outcome.FAILED
        return now() - self.began


@asynccontextmanager
async def app_call(streams=1):
    app = App()

    async def drive(call):
        return await Conversation(call, app, studio.speech.voices, app).run()

    plan = Plan(kind="app", target="bot", streams=streams)
    async with Studio() as studio, studio.call(plan, drive) as (app.call, app.line):
        app.line.listen, app.began = app.listen, now()
        yield app


HOLDS = [{"loop": 0}, {"loop": 0, "interruptible": False}, {"loop": 2}, {"preemptible": True}]


@pytest.mark.parametrize("hold", HOLDS)
@pytest.mark.parametrize("ending", ["end", "transfer"])
@virtual_time
async def test_music_gives_way_to_the_ending_at_once(ending, hold):
    async with app_call() as app:
        await app.tell("play", 2, **MUSIC, **hold)
        await app.tell(ending, to="+15550177")
        await app.line.running
        assert now() - app.began == pytest.approx(2)
    assert app.received[-1].interrupted
    assert app.received[-1].duration_ms == pytest.approx(2000, abs=20)


@pytest.mark.parametrize("outcome", [Outcome.LOST, Outcome.HANDOVER, Outcome.LEFT])
@virtual_time
async def test_a_transfer_outlives_a_stream_that_ends_in_the_goodbye_but_not_its_caller(outcome):
    async with app_call() as app:
        await app.say(LONG)
        await app.tell("transfer", 1, to="+15550177")
        app.call.drop(outcome)
        left = outcome is Outcome.LEFT
        assert await app.line.running == ((outcome, None) if left else ("transfer", "+15550177"))


@pytest.mark.parametrize("hold", HOLDS)
@virtual_time
async def test_music_gives_way_to_the_calls_apis_goodbye_too(hold):
    async with app_call() as app:
        await app.tell("play", 2, **MUSIC, **hold)
        app.call.say("One two three.")
        app.call.finish(Ending(Outcome.HANGUP))
        await app.line.running
        assert now() - app.began < 3.5
    assert app.line.heard(WORDS)[-3:] == ["one", "two", "three"]


@pytest.mark.parametrize("hold", HOLDS)
@pytest.mark.parametrize("at_s", [2, 9])
@virtual_time
async def test_a_goodbye_after_music_is_heard_at_once_and_in_full(hold, at_s):
    async with app_call() as app:
        await app.tell("play", at_s, **MUSIC, **hold)
        await app.say("One two three.", 0.1)
        assert (await app.end())[-3:] == ["one", "two", "three"]
        assert now() - app.began < at_s + 1.5


@pytest.mark.parametrize("hold", HOLDS)
@virtual_time
async def test_a_goodbye_before_music_is_heard_in_full_and_alone(hold):
    async with app_call() as app:
        await app.say("One two three.")
        await app.tell("play", 0.9, **MUSIC, **hold)
        assert await app.end() == ["one", "two", "three"]


@virtual_time
async def test_a_recorded_goodbye_is_heard_in_full():
    async with app_call() as app:
        await app.tell("play", 1, **MUSIC)
        await app.end()
    assert app.line.audio == await app.fetch(MUSIC)


@virtual_time
async def test_a_counted_loop_plays_every_round_before_what_follows():
    async with app_call() as app:
        await app.tell("play", **MUSIC, loop=2)
        await app.say("One.", 20)
        assert (await app.end())[-1] == "one"
    assert app.line.audio.startswith(await app.fetch(MUSIC) * 2)


async def interrupt_a_reply(app, token=" stale", **fields):
    await app.stream([f"{LONG} ", *[token] * 30], **fields)
    app.call.on_key("1")
    await app.stream([token], **fields)  # already on its way


@pytest.mark.parametrize(("token", "pause_s"), [(" stale", 0), (" stale", 0.3), ("stale ", 0.3)])
@virtual_time
async def test_the_reply_after_an_abandoned_one_is_heard(token, pause_s):
    async with app_call() as app:
        await interrupt_a_reply(app, token)
        await asyncio.sleep(pause_s)
        await app.stream(["One", " two", " three."])
        heard = await app.end()
    assert heard[-3:] == ["one", "two", "three"] and "stale" not in heard


@virtual_time
async def test_an_app_that_had_already_paused_may_answer_a_key_at_once():
    async with app_call() as app:
        await app.say(LONG, 0.7, last=False)
        app.call.on_key("1")
        await app.say("One two.")
        assert (await app.end())[-2:] == ["one", "two"]


@virtual_time
async def test_a_reply_that_streams_on_after_a_key_is_dropped_to_its_end():
    async with app_call() as app:
        await interrupt_a_reply(app)
        await app.stream([" Stale"] * 50 + [" Mc", "Stale", "."])
        await app.say("")
        await app.say("One.")
        heard = await app.end()
    assert heard[-1] == "one" and "stale" not in heard


@virtual_time
async def test_a_pause_does_not_revive_a_reply_that_has_an_id():
    async with app_call() as app:
        await interrupt_a_reply(app, id="old")
        await asyncio.sleep(1)
        await app.say("Stale.", id="old")
        assert "stale" not in await app.end()


@pytest.mark.parametrize(("streams", "limit_s"), [(1, 10), (2, 60)])
@virtual_time
async def test_only_a_new_call_must_be_greeted(streams, limit_s):
    async with app_call(streams) as app:
        assert await app.seconds_to_failure() == pytest.approx(limit_s)


@pytest.fixture
def short_limits(monkeypatch):
    monkeypatch.setattr(limits, "SILENT_APP_S", 5)
    monkeypatch.setattr(limits, "UNATTENDED_S", 20)


@pytest.mark.usefixtures("short_limits")
@pytest.mark.parametrize(
    ("frame", "for_s", "limit_s"),
    [(TALK, 10.5, 15), (HISS, 10.5, 5), (TALK, 100, 20)],
    ids=["talk", "hiss", "endless noise"],
)
@virtual_time
async def test_an_app_that_listens_may_be_silent_while_the_caller_talks(frame, for_s, limit_s):
    async with app_call() as app:
        await app.tell("listen", 0.1)
        await app.hear(frame, for_s)
        assert await app.seconds_to_failure() == pytest.approx(limit_s, abs=1)


@pytest.mark.usefixtures("short_limits")
@pytest.mark.parametrize("reply", ["", "One."], ids=["keep-alive", "reply stuck behind it"])
@virtual_time
async def test_music_holds_a_caller_only_so_long_after_the_last_message(reply):
    async with app_call() as app:
        await app.tell("play", 15, **MUSIC, loop=0)
        await app.say(reply)
        assert await app.seconds_to_failure() == pytest.approx(35, abs=1)


@pytest.mark.usefixtures("short_limits")
@virtual_time
async def test_an_app_may_be_silent_for_as_long_as_what_it_queued_lasts():
    async with app_call() as app:
        for _ in range(5):
            await app.tell("play", **MUSIC)
        assert await app.seconds_to_failure() == pytest.approx(5 * 6 + 5, abs=1)
