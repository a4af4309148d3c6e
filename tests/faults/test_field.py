"""Faults that people met in other phone bridges, followed all the way to the phone."""

import asyncio
import math

import pytest

from bridge.calls.playout import clock
from tests.faults.stage import FAST
from tests.harness import eventually, running_bridge, sentence
from tests.standins import containers, tones
from tests.standins.kova import Kova
from tests.standins.openai import OpenAI

TEXT = sentence(2)
BY_SPARE = {"bridge_voice": "spare:alloy", "bridge_fallback_voice": "none"}


@pytest.fixture(autouse=True)
def never_overloaded(monkeypatch):
    monkeypatch.setattr(clock, "TOO_LATE_S", math.inf)


class Halting(OpenAI):
    """Its WAV header comes in two parts."""

    async def stream(self, request, headers, frames, spoilt):
        async def parts():
            header = await anext(frames)
            yield header[:10]
            await asyncio.sleep(0.05)
            yield header[10:]
            async for frame in frames:
                yield frame

        return await super().stream(request, headers, parts(), spoilt)


@pytest.mark.parametrize("header", containers.WAV_HEADERS)
async def test_a_wav_header_is_never_played(header):
    async with (
        Halting(wav_header=header, gain=0, **FAST) as spare,
        running_bridge(None, spare, **BY_SPARE) as bridge,
    ):
        recording = await bridge.phone().call({"say": "Silence."})
    assert set(recording.audio) == {0xFF}
    assert len(recording.audio) >= tones.WORD_S * 8000


@pytest.mark.parametrize("fault", [{"kind": "refuse", "status": 401}, {"kind": "json"}], ids=str)
@pytest.mark.parametrize("engine", ["kova", "spare"])
async def test_an_error_body_is_neither_played_nor_cached(engine, fault, monkeypatch):
    monkeypatch.setattr("bridge.engines.kova.key.BENCH_S", 0)
    async with (
        Kova(websockets=False, **FAST) as kova,
        OpenAI(**FAST) as spare,
        running_bridge(
            kova, spare, bridge_first_audio_ms=5000, **BY_SPARE | voice_of(engine)
        ) as bridge,
    ):
        vendor = kova if engine == "kova" else spare
        vendor.fail(**fault, times=None)
        failed = await bridge.phone().call({"say": TEXT})
        vendor.heal()
        healed = await bridge.phone().call({"say": TEXT})
    assert (failed.ending, failed.audio) == ("apology", b"")
    assert tones.hear(healed.audio, "mulaw", 8000, TEXT) == tones.words(TEXT)


def voice_of(engine):
    return {"bridge_voice": {"kova": "kova:cal", "spare": "spare:alloy"}[engine]}


async def test_an_engine_that_allows_two_at_once_serves_five_calls():
    texts = [sentence(3, stem) for stem in "abcde"]
    async with (
        Kova(slots=2, websockets=False) as kova,
        running_bridge(kova, bridge_first_audio_ms=5000, bridge_lead_ms=1000) as bridge,
    ):
        recordings = await asyncio.gather(*(bridge.phone().call({"say": text}) for text in texts))
    heard = [tones.hear(each.audio, "mulaw", 8000, " ".join(texts)) for each in recordings]
    assert heard == list(map(tones.words, texts))
    assert sorted(kova.texts) == texts
    assert 0 < kova.count_429 <= 5 * len(texts)


async def test_empty_text_and_an_interruption_are_no_failures_of_the_engine():
    async with (
        Kova() as kova,
        OpenAI() as spare,
        running_bridge(kova, spare, bridge_first_audio_ms=5000) as bridge,
    ):
        assert (await bridge.phone().call({"say": " "})).ending == "hangup"
        async with bridge.phone().dial({"say": sentence(10)}) as line:
            await line.until_heard(0.1)
            await line.press("1")
            assert (await line.ended()).clears == 1
        await eventually(lambda: kova.open_contexts == 0)
        assert bridge.services.metrics.engine_errors.collect()[0].samples == []
    assert (len(kova.texts), spare.texts) == (1, [])
