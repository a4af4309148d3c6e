import asyncio
import base64
import hmac
import json
import math
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from websockets import ConnectionClosed
from websockets.asyncio.server import serve

from bridge import limits
from bridge.calls.app import conversation, link, messages, turns
from tests.harness import ADMIN_TOKEN, TOKEN, eventually, running_bridge, sentence
from tests.standins import containers, tones
from tests.standins.kova import Kova

LONG = sentence(20)
WORDS = f"one two three four stale jingle {LONG}"
VOICES = {"british": {"voice": "kova:owen", "locale": "en-GB"}}


@dataclass
class App:
    socket: object = None
    received: list = field(default_factory=list)

    async def serve(self, socket):
        self.socket = socket
        with suppress(ConnectionClosed):
            async for data in socket:
                self.received.append(json.loads(data))

    async def send(self, type, **fields):
        await self.socket.send(json.dumps({"type": type, **fields}))

    async def say(self, token, **fields):
        await self.send("text", **{"token": token, "last": True} | fields)

    def all(self, type):
        return [message for message in self.received if message["type"] == type]

    async def got(self, type, count=1):
        await eventually(lambda: len(self.all(type)) >= count)
        return self.all(type)[count - 1]

    async def end(self):
        """What the caller heard."""
        await self.send("end")
        recording = await self.line.ended()
        assert (recording.ending, recording.rejected) == ("hangup", [])
        return tones.hear(recording.audio, "mulaw", 8000, WORDS)


@asynccontextmanager
async def app_call(**options):
    app = App()
    async with (
        Kova(speed=math.inf, first_audio_s=0) as app.kova,
        serve(app.serve, "127.0.0.1", 0) as server,
    ):
        url = f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        config = {"apps": {"bot": {"url": url} | options}, "voices": VOICES}
        given = {"bot_secret": "sesame", "bridge_first_audio_ms": 10_000}
        async with (
            running_bridge(app.kova, config=config, **given) as app.bridge,
            app.bridge.phone().dial({"app": "bot", "ticket": "42"}) as app.line,
        ):
            if "url" not in options:
                await app.got("setup")
            yield app


@pytest.fixture
async def app():
    async with app_call() as app:
        yield app


@pytest.fixture
async def jingle():
    async def answer(request):
        await asyncio.sleep(0.2)
        audio = containers.wav(tones.speak("jingle", "pcm", 16000), 16000)
        return web.Response(body=audio if request.path == "/jingle" else b"<html>")

    async with RawTestServer(answer) as server:
        yield str(server.make_url("/jingle"))


async def test_the_bridge_introduces_itself_and_the_call():
    async with app_call(secret_env="BOT_SECRET") as app:
        assert app.socket.request.headers["authorization"] == "Bearer sesame"
        expected = {"callSid": app.line.sid, "from": "+15550123", "resumed": False}
        assert (expected | {"customParameters": {"ticket": "42"}}).items() <= app.received[
            0
        ].items()


async def test_with_no_secret_the_app_gets_a_key_of_its_own(app):
    headers = app.socket.request.headers
    assert (
        headers["authorization"]
        == f"Bearer {hmac.digest(b'admin-token', b'app:bot', 'sha256').hex()}"
    )
    assert ADMIN_TOKEN not in str(headers)
    assert TOKEN not in str(headers)


async def test_speech_starts_at_the_first_sentence_and_end_waits_for_the_last(app):
    for token in ("On", "e tw", "o."):
        await app.say(token, last=False, id="a")
    await app.line.until_heard(0.1)
    await app.say(" Three.")
    assert await app.end() == ["one", "two", "three"]
    played = await app.got("played")
    assert (played["id"], played["heard"], played["interrupted"]) == ("a", "One two. Three.", False)


async def test_a_key_interrupts_and_the_rest_of_that_reply_is_dropped(app, monkeypatch):
    monkeypatch.setattr(turns, "LAPSE_S", 30)
    monkeypatch.setattr(turns, "ABANDONED_S", 30)
    await app.say(f"{LONG} ", last=False)
    await app.line.until_heard(0.8)
    await app.line.press("7")
    assert (await app.got("dtmf"))["digit"] == "7"
    said = (await app.got("interrupt"))["utteranceUntilInterrupt"]
    assert said and LONG.startswith(said) and said != LONG
    await app.say("Stale. ", last=False)
    await app.say("Stale.")
    await app.say("One.")
    heard = await app.end()
    assert heard[-1] == "one" and "stale" not in heard
    assert not [e for e in (await app.bridge.record(app.line.sid))["timeline"] if "key" in e]


async def test_ids_tell_a_late_token_from_a_new_reply(app):
    await app.say(f"{LONG} ", last=False, id="old")
    await app.line.until_heard(0.1)
    await app.line.press("1")
    await app.got("interrupt")
    await app.say("One ", last=False, id="new")
    await app.say("Stale.", id="old")
    await app.say("two.", id="new")
    heard = await app.end()
    assert heard[-2:] == ["one", "two"] and "stale" not in heard
    assert (await app.got("played", 2))["heard"] == "One two."


async def test_a_reply_with_no_last_is_finished_for_it(app, monkeypatch):
    monkeypatch.setattr(turns, "LAPSE_S", 0.1)
    await app.say("One two", last=False)
    await app.got("played")
    await app.say("Three.")
    assert await app.end() == ["one", "two", "three"]


async def test_garbage_does_not_put_off_the_apology(monkeypatch):
    monkeypatch.setattr(conversation, "GREETING_S", 1)
    async with app_call() as app:
        with suppress(ConnectionClosed):
            async with asyncio.timeout(15):
                while True:
                    await app.socket.send("garbage")
                    await asyncio.sleep(0.1)
        assert (await app.line.ended()).ending == "apology"


async def test_half_an_amount_is_not_spoken_when_the_app_dies(app):
    await app.say("One two. You owe $12", last=False)
    await app.socket.close()
    assert (await app.line.ended()).ending == "apology"
    assert app.kova.texts == ["One two."]


async def test_a_notice_is_heard_out(app):
    await app.say("One two three four.", interruptible=False)
    await app.line.until_heard(0.1)
    await app.line.press("1")
    await app.got("dtmf")
    assert await app.end() == ["one", "two", "three", "four"]
    assert not app.all("interrupt")


@pytest.mark.parametrize("preemptible", [True, False])
async def test_the_app_cuts_its_own_speech(app, preemptible):
    await app.say(LONG, preemptible=preemptible)
    await app.line.until_heard(0.1)
    if not preemptible:
        await app.send("clear")
    await app.say("One.")
    heard = await app.end()
    assert heard[-1] == "one" and len(heard) < 20
    assert (await app.got("played"))["interrupted"] and not app.all("interrupt")


async def test_recordings_play_in_order_with_text(app, jingle):
    await app.say("One.")
    await app.send("play", source=jingle, loop=2)
    await app.send("play", source=f"{jingle}.html")
    await app.say("Two.")
    await app.got("played", 4)
    assert await app.end() == ["one", "jingle", "jingle", "two"]
    assert "damaged" in (await app.got("error"))["description"]


async def test_hold_music_gives_way_to_the_answer(app, jingle):
    await app.send("play", source=jingle, loop=0, preemptible=True)
    await app.line.until_heard(1.1)
    await app.say("One.")
    heard = await app.end()
    assert heard[:3] == ["jingle"] * 3 and heard[-1] == "one"


async def test_language_picks_a_voice_by_locale_or_name(app):
    for wanted, text in (("en-GB", "One."), ("en_us", "Two."), ("mira", "Three.")):
        await app.send("language", ttsLanguage=wanted)
        await app.say(text)
    await app.end()
    assert [synthesis.voice for synthesis in app.kova.syntheses] == ["owen", "cal", "mira"]


async def test_invalid_messages_get_errors_and_the_call_goes_on(app):
    for data in ("{", b"\xff", "[" * 10_000, '{"type":"dance"}', '{"type":"text","token":1}'):
        await app.socket.send(data)
    await app.send("sendDigits", digits="1")
    await app.send("play", source="file:///jingle.wav")
    await app.send("language", ttsLanguage="xx-XX")
    await app.send("transfer", to="<Hangup/>")
    await app.say("a" * (limits.TEXT_CHARS + 1))
    await app.say("One.")
    assert await app.end() == ["one"]
    assert len(app.all("error")) == 10


async def test_caller_audio_comes_only_on_request(app):
    await app.say("One.")
    await app.got("played")
    assert not app.all("audio")
    await app.send("listen")
    assert base64.b64decode((await app.got("audio"))["payload"]) == b"\xff" * 160


async def test_transfer_waits_for_the_speech_though_the_app_has_left(app):
    await app.say("One two.")
    await app.send("transfer", to="+15550177", handoffData="billing")
    await app.socket.close()
    recording = await app.line.ended()
    assert (recording.ending, recording.detail) == ("transfer", "+15550177")
    assert tones.hear(recording.audio, "mulaw", 8000, WORDS) == ["one", "two"]
    assert (await app.bridge.record(app.line.sid))["values"] == {"handoffData": "billing"}


async def test_a_resumed_stream_reconnects_and_says_so(app):
    await app.line.handset.socket.close()
    setup = await app.got("setup", 2)
    assert (setup["resumed"], setup["callSid"]) == (True, app.line.sid)
    await app.say("One.")
    assert await app.end() == ["one"]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("dies", "closed"),
        ("hangs", "silence"),
        ("freezes", "pings"),
        ("huge", "bytes"),
        ("floods", "a second"),
    ],
)
async def test_a_broken_app_gives_the_fallback_number(fault, cause, monkeypatch):
    monkeypatch.setattr(conversation, "GREETING_S", 0.2 if fault == "hangs" else 30)
    monkeypatch.setattr(link, "PING_S", 0.2 if fault == "freezes" else 30)
    async with app_call(fallback="+15550188") as app:
        with suppress(ConnectionClosed):
            if fault == "dies":
                app.socket.transport.abort()
            elif fault == "freezes":
                app.socket.transport.pause_reading()
            elif fault == "huge":
                await app.say("a" * limits.APP_MESSAGE_BYTES)
            elif fault == "floods":
                for _ in range(4 * limits.MESSAGE_BURST):
                    await app.send("clear")
        recording = await app.line.ended()
        app.socket.transport.abort()
        assert (recording.ending, recording.detail) == ("transfer", "+15550188")
        assert cause in str((await app.bridge.record(app.line.sid))["timeline"])


async def test_an_app_that_is_behind_loses_audio_but_no_key():
    app = App()
    async with serve(app.serve, "127.0.0.1", 0) as server:
        url = f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        behind = await link.Link.open(url, "sesame", None)
        for _ in range(10_000):
            behind.send(messages.Audio(bytes(160)))
        behind.send(messages.Dtmf("1"))
        behind.close()
        await behind.keep_writing()
        await app.got("dtmf")
    assert len(app.all("audio")) == link.MOST_AUDIO_BEHIND


async def test_an_absent_app_gives_the_apology():
    async with Kova() as absent:
        await absent.stop()
        async with app_call(url=absent.url.replace("http", "ws")) as app:
            assert (await app.line.ended()).ending == "apology"
