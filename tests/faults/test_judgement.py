"""What the speech path concludes from a fault: who is to blame, and what is still worth trying."""

import asyncio
import gc
from contextlib import aclosing

import pytest
from aiohttp import web

from bridge.audio.formats import PHONE
from bridge.audio.loudness import rms
from bridge.engines import kova as pool
from bridge.engines.base import BadRequest, EngineError, Request, Voice, Word
from bridge.engines.kova import wire
from bridge.speech.take import Take
from tests.faults.stage import FAST, staged
from tests.harness import eventually, loses_no_word, sentence
from tests.scripted import Engine, Studio, paced
from tests.standins import kova_socket, tones
from tests.standins.kova import Kova, record
from tests.virtual_time import virtual_time

TEXT = sentence(10)
CUT = EngineError("cut")


@virtual_time
async def test_a_full_engine_is_waited_for_when_the_fallback_is_broken():
    texts = [TEXT, sentence(10, "other")]
    async with Studio(main=Engine("main", seats=1)) as studio:
        studio.spare.always = [CUT]
        clips = await asyncio.gather(*map(studio.speak, texts))
    assert studio.spare.texts
    assert clips == [tones.speak(text, *PHONE) for text in texts]


@virtual_time
async def test_a_request_that_is_refused_does_not_set_the_engine_aside():
    async with Studio() as studio:
        studio.main.scripts = [[BadRequest("no")]]
        studio.spare.always = [slice(0, None)]
        await studio.speak(TEXT)
        await studio.speak("Next one.")
    assert (studio.main.texts, studio.spare.texts) == ([TEXT, "Next one."], [TEXT])


@virtual_time
async def test_word_times_that_outrun_the_audio_do_not_pass_for_it():
    async with Studio(main=Engine("main", timed=False)) as studio:
        studio.main.scripts = [[*(Word(*word) for word in tones.timings(TEXT)), slice(0, 1.1)]]
        assert loses_no_word(tones.hear(await studio.speak(TEXT), *PHONE, TEXT), TEXT)


@virtual_time
async def test_a_retry_is_not_paid_for_once_its_listener_has_left():
    async with Studio(fallback=False) as studio:
        studio.main.scripts = [[0.1, CUT], [0.1, CUT]]
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(studio.speak(TEXT), 0.25)
        await asyncio.sleep(10)
    assert studio.main.texts == [TEXT, TEXT]


@virtual_time
async def test_a_breath_does_not_make_the_fallback_shout():
    async with Studio() as studio:
        studio.main.always = [CUT]
        studio.spare.always = [b"\xfe" * 400, *paced(3)]
        audio = await studio.speak(TEXT)
    assert rms(audio, PHONE) == pytest.approx(rms(tones.speak(TEXT, *PHONE), PHONE), rel=0.2)


@pytest.mark.parametrize("said", ["my API key", "unknown voice", "insufficient credit"])
def test_a_callers_words_in_an_error_frame_say_nothing_of_the_key(said):
    assert type(wire.frame_error(f"Failed to synthesize 'It is {said}.'")) is EngineError


async def speak(engine, text=TEXT):
    request = Request(text, Voice("kova", "cal", "en-US"), PHONE)
    async with aclosing(engine.synthesize(request)) as events, asyncio.timeout(10):
        return [event async for event in events]


async def test_an_error_frame_may_name_only_its_flush(monkeypatch):
    send = kova_socket.Socket.send
    monkeypatch.setattr(
        kova_socket.Socket,
        "send",
        lambda socket, frame, name: send(socket, frame, None if "error" in frame else name),
    )
    async with Kova(**FAST) as kova, aclosing(pool.Kova([kova.key], kova.url)) as engine:
        await engine.start()
        kova.fail("error")
        with pytest.raises(EngineError, match="error frame"):
            await speak(engine)


@pytest.mark.parametrize(
    ("fault", "websockets"), [("error", False), ("no_audio", False), ("no_audio", True)]
)
async def test_a_clean_end_before_the_first_word_time_is_not_the_sentence(fault, websockets):
    async with (
        Kova(websockets=websockets, **FAST) as kova,
        aclosing(pool.Kova([kova.key], kova.url)) as engine,
    ):
        await engine.start()
        kova.fail(fault, after_s=0.2)
        with pytest.raises(EngineError):
            await speak(engine)


def test_a_record_is_too_large_however_it_arrives(monkeypatch):
    monkeypatch.setattr("bridge.limits.ENGINE_FRAME_BYTES", 100)
    with pytest.raises(EngineError, match="too large"):
        list(wire.RecordReader().feed(record(bytes(100))))


async def test_a_refused_handshake_does_not_idle_the_sockets_that_are_open(monkeypatch):
    monkeypatch.setattr("bridge.engines.kova.key.FULL_S", 60)
    async with Kova(slots=2, **FAST) as kova, aclosing(pool.Kova([kova.key], kova.url)) as engine:
        await engine.start()
        await eventually(lambda: kova.count_429 and engine.budgets[0].held == 2)
        await speak(engine)
    assert kova.texts == [TEXT]


@pytest.mark.parametrize("times", [1, None], ids=["retried", "fallen back"])
async def test_a_failed_attempt_leaves_no_audio_for_the_collector(times):
    """Full collections are rare, so memory would climb at each outage."""
    async with staged(spare=True) as [stage]:
        stage.kova.fail("cut", after_s=0.45, times=times)
        gc.collect()
        gc.disable()
        try:
            assert (await stage.visitor.visit("vapi", sentence(5, "spliced"))).is_whole
            takes = [each for each in gc.get_objects() if type(each) is Take]
        finally:
            gc.enable()
        assert sentence(5, "spliced") not in [take.text for take in takes]


async def test_the_key_follows_no_redirect():
    asked = []

    class Moved(Kova):
        @web.middleware
        async def errors(self, request, handler):
            asked.append(request.path)
            return web.Response(status=307, headers={"location": "/elsewhere"})

    async with Moved() as kova, aclosing(pool.Kova([kova.key], kova.url)) as engine:
        await engine.start()
        await eventually(lambda: asked.count("/v1/tts/ws") > 1)
        with pytest.raises(EngineError, match="HTTP 307"):
            await speak(engine)
    assert "/elsewhere" not in asked
