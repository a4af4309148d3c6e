import asyncio
import math
from contextlib import aclosing, asynccontextmanager

import pytest
from structlog.testing import capture_logs

from bridge.audio.formats import PHONE
from bridge.engines import kova as pool
from bridge.engines.base import (
    Audio,
    Busy,
    EngineError,
    Refused,
    Request,
    UnknownVoice,
    Voice,
    Word,
)
from bridge.errors import SetupError
from tests.harness import eventually, sentence
from tests.standins import tones
from tests.standins.kova import Kova

FAST = {"speed": math.inf, "first_audio_s": 0}
TEXT = sentence(4)


@asynccontextmanager
async def pool_on(kova, keys=None):
    async with aclosing(pool.Kova(keys or list(kova.keys), kova.url)) as engine:
        await engine.start()
        yield engine
    assert kova.violations == []


def synthesize(engine, text=TEXT, voice="cal"):
    return aclosing(engine.synthesize(Request(text, Voice("kova", voice, "en-US"), PHONE)))


async def speak(engine, text=TEXT, voice="cal"):
    async with synthesize(engine, text, voice) as events:
        return b"".join([event.data async for event in events if isinstance(event, Audio)])


async def test_ninety_sentences_spread_evenly_over_nine_sockets_opened_beforehand():
    async with Kova() as kova, pool_on(kova) as engine:
        assert kova.open_sockets == 9
        texts = [f"{TEXT} {number}" for number in range(90)]
        results = await asyncio.gather(*(speak(engine, text) for text in texts))
        await eventually(lambda: kova.open_contexts == 0)
    assert results == [tones.speak(text, *PHONE) for text in texts]
    assert (kova.peak_active, kova.peak_contexts_per_socket) == (90, 10)
    assert (kova.sockets_opened, kova.peak_slots[kova.key], kova.count_429) == (9, 9, 0)


async def test_several_keys_share_the_load():
    async with Kova(keys=("kova_sk_a", "kova_sk_b")) as kova, pool_on(kova) as engine:
        await asyncio.gather(*(speak(engine) for _ in range(18)))
    assert kova.peak_contexts_per_socket == 1


async def test_word_times_come_with_the_audio():
    async with Kova(**FAST) as kova, pool_on(kova) as engine, synthesize(engine) as events:
        words = [event async for event in events if isinstance(event, Word)]
    assert words == [Word(*timing) for timing in tones.timings(TEXT)]


async def test_a_listener_that_stops_reading_blocks_nobody_and_its_context_is_closed():
    async with Kova(speed=20) as kova, pool_on(kova) as engine:
        engine.budgets[0].allow(1)
        await eventually(lambda: kova.open_sockets == 1)
        async with synthesize(engine, sentence(200)) as ignored:
            await anext(ignored)
            assert await speak(engine) == tones.speak(TEXT, *PHONE)
            assert kova.active == 1
        await eventually(lambda: kova.open_contexts == 0)
        assert kova.open_sockets == 1


@pytest.mark.parametrize("trouble", ["cut", "outage", "idle timeout"])
async def test_sockets_come_back_within_the_budget(trouble):
    async with Kova(**FAST) as kova, pool_on(kova) as engine:
        if trouble == "cut":
            kova.fail("cut")
        elif trouble == "outage":
            await kova.stop()
        if trouble == "idle timeout":
            kova.idle_timeout_s = 0
            await eventually(lambda: kova.sockets_opened > 9)
            kova.idle_timeout_s = None
        else:
            with pytest.raises(EngineError):
                await speak(engine)
        if trouble == "outage":
            await kova.start()
        await eventually(lambda: kova.sockets_opened > 9 and kova.open_sockets == 9)
        assert await speak(engine) == tones.speak(TEXT, *PHONE)
    assert kova.count_429 == 0


async def test_a_frozen_socket_is_avoided_and_then_replaced():
    async with Kova(**FAST) as kova, pool_on(kova) as engine:
        kova.fail("freeze")
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(speak(engine), 0.2)
        assert all(await asyncio.gather(*(speak(engine) for _ in range(40))))
        await eventually(lambda: kova.sockets_opened == 10 and kova.open_contexts == 0)


async def test_without_websockets_it_streams_over_http_within_the_budget():
    async with Kova(websockets=False, speed=10) as kova, pool_on(kova) as engine:
        results = await asyncio.gather(*(speak(engine) for _ in range(25)))
        assert results == [tones.speak(TEXT, *PHONE)] * 25
        assert kova.connections <= 10  # kept alive, not one for each sentence
        assert {synthesis.via for synthesis in kova.syntheses} == {"/v1/tts/stream"}
        kova.websockets = True
        await eventually(lambda: kova.open_sockets == 9)
    assert kova.count_429 == 0


@pytest.mark.parametrize("kind", ["refuse", "cut", "malformed", "truncated", "huge", "json"])
@pytest.mark.parametrize("websockets", [True, False])
async def test_every_fault_is_an_error(kind, websockets):
    async with Kova(**FAST, websockets=websockets) as kova, pool_on(kova) as engine:
        kova.fail(kind, after_s=0 if kind in ("refuse", "json") else 0.5)
        with pytest.raises(EngineError):
            await speak(engine)
        assert await speak(engine) == tones.speak(TEXT, *PHONE)


@pytest.mark.parametrize("websockets", [True, False])
async def test_a_voice_that_has_left_the_catalog_is_unknown(websockets):
    async with Kova(**FAST, websockets=websockets) as kova, pool_on(kova) as engine:
        kova.voices = ("tess", "paul")
        with pytest.raises(UnknownVoice) as caught:
            await speak(engine)
        assert (caught.value.voice, caught.value.valid) == ("cal", ["paul", "tess"])
        assert await speak(engine, voice="tess")
        await eventually(lambda: engine.keys()[0].slots_in_use == 0)


async def test_a_rejected_key_stops_start_up_and_is_logged_with_its_request_id():
    async with Kova() as kova:
        with (
            capture_logs() as logs,
            pytest.raises(SetupError, match="key 2 of KOVA_API_KEY") as caught,
        ):
            async with pool_on(kova, [kova.key, "kova_sk_revoked"]):
                pass
    assert any(entry.get("x_request_id") for entry in logs)
    assert "kova_sk_revoked" not in f"{caught.value} {logs}"


async def test_an_unreachable_kova_does_not_stop_start_up():
    async with Kova(**FAST) as kova:
        await kova.stop()
        async with pool_on(kova) as engine:
            assert engine.catalog is None
            await kova.start()
            await eventually(lambda: engine.catalog and kova.open_sockets == 9)
            assert tuple(engine.catalog) == kova.voices
    assert kova.count_429 == 0


async def test_the_catalog_is_refreshed_without_a_tenth_slot(monkeypatch):
    monkeypatch.setattr("bridge.engines.kova.engine.REFRESH_S", 0.2)
    async with Kova(**FAST) as kova, pool_on(kova) as engine:
        kova.voices = ("newcomer",)
        await eventually(lambda: list(engine.catalog) == ["newcomer"])
    assert kova.count_429 == 0


@pytest.mark.parametrize("state", ["revoked", "out_of_credit"])
async def test_a_failing_key_is_benched_loudly_and_the_other_carries_on(state):
    async with Kova(**FAST, keys=("kova_sk_a", "kova_sk_b")) as kova, pool_on(kova) as engine:
        getattr(kova, state).add("kova_sk_a")
        with capture_logs() as logs, pytest.raises(Busy):
            await speak(engine)
        assert [entry["key"] for entry in logs if entry["log_level"] == "error"] == ["key 1"]
        assert [bool(key.problem) for key in engine.keys()] == [True, False]
        assert all(await asyncio.gather(*(speak(engine) for _ in range(30))))

        getattr(kova, state).add("kova_sk_b")
        for _ in range(2):
            with pytest.raises(Refused):
                await speak(engine)


async def test_a_benched_key_returns_when_credit_does(monkeypatch):
    monkeypatch.setattr("bridge.engines.kova.key.BENCH_S", 0.2)
    async with Kova(**FAST) as kova, pool_on(kova) as engine:
        kova.out_of_credit.add(kova.key)
        with pytest.raises(Refused, match="out of credit"):
            await speak(engine)
        kova.out_of_credit.clear()
        await eventually(lambda: kova.sockets_opened == 18)
        assert await speak(engine)
        assert engine.keys()[0].problem is None
