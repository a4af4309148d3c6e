"""What every engine promises in `bridge.engines.base`."""

import asyncio
import math
from contextlib import aclosing, asynccontextmanager
from typing import NamedTuple

import pytest

from bridge.audio.formats import PHONE, Encoding, Format
from bridge.audio.loudness import rms
from bridge.engines.base import Audio, Engine, EngineError, Refused, Sent, UnknownVoice
from bridge.engines.geko import Geko
from bridge.engines.kova import Kova
from bridge.engines.openai import OpenAICompatible
from bridge.engines.piper import Piper
from tests.engines.listening import listen, request, until
from tests.standins import geko, kova, openai, tones
from tests.standins.vendor import Vendor

PIPER_VOICE = "en_US-ljspeech-medium"
TEXT = "Your secret balance is forty dollars."
VENDORS = {  # each one's stand-in, and how to make its client
    "kova": (kova.Kova, lambda vendor: Kova([vendor.key], vendor.url)),
    "geko": (geko.Geko, lambda vendor: Geko([vendor.key], vendor.url, keep_warm=False)),
    "openai": (
        openai.OpenAI,
        lambda vendor: OpenAICompatible(
            "own", f"{vendor.url}/v1", vendor.model, list(vendor.voices), "en-US", vendor.key, 3
        ),
    ),
}
REMOTE = list(VENDORS)
every_engine = pytest.mark.parametrize("rig", ["piper", *REMOTE], indirect=True)
remote_engines = pytest.mark.parametrize("rig", REMOTE, indirect=True)


class Rig(NamedTuple):
    engine: Engine
    vendor: Vendor | None

    async def check_says(self, text, format=PHONE):
        audio = await listen(self.engine, text, format)
        if self.vendor:
            assert tones.hear(audio, *format, text) == tones.words(text)
        else:  # a real voice
            assert 0.03 < format.seconds(len(audio)) / len(text) < 0.12
            assert rms(audio, format) > 0.02

    async def check_idle(self):
        if self.vendor:
            await until(lambda: not self.vendor.active)
            assert self.vendor.violations == []
        if not isinstance(self.engine, Kova):  # whose open sockets hold slots
            statuses = self.engine.keys()
            assert not any(status.slots_in_use for status in statuses)


@asynccontextmanager
async def remote(name):
    standin, client = VENDORS[name]
    async with (
        standin(first_audio_s=0, speed=math.inf) as vendor,
        aclosing(client(vendor)) as engine,
    ):
        yield Rig(engine, vendor)


@pytest.fixture(scope="module")
async def piper():
    async with aclosing(Piper([PIPER_VOICE])) as engine:
        yield engine


@pytest.fixture
async def rig(request, piper):
    if request.param == "piper":
        await piper.start()
        yield Rig(piper, None)
    else:
        async with remote(request.param) as rig:
            await rig.engine.start()
            yield rig


@every_engine
@pytest.mark.parametrize("format", [PHONE, Format(Encoding.PCM, 44_100)], ids=["phone", "44100"])
async def test_it_says_the_text(rig, format):
    await rig.check_says(TEXT, format)
    await rig.check_idle()


@every_engine
async def test_sent_comes_first_and_once(rig):
    events = [event async for event in rig.engine.synthesize(request(rig.engine, TEXT))]
    assert [index for index, event in enumerate(events) if isinstance(event, Sent)] == [0]


@every_engine
async def test_an_unknown_voice_lists_the_valid_ones(rig):
    with pytest.raises(UnknownVoice) as caught:
        await listen(rig.engine, TEXT, name="nobody")
    assert caught.value.valid == sorted(rig.engine.catalog)


@every_engine
async def test_listeners_at_once_each_get_their_own_text(rig):
    texts = [f"Caller {name} is next." for name in ("Ann", "Bob", "Cy", "Dee")]
    await asyncio.gather(*map(rig.check_says, [*texts, f"{TEXT} {TEXT}"]))
    await rig.check_idle()


@every_engine
@pytest.mark.parametrize("kind", [Sent, Audio])
async def test_closing_early_releases_everything(rig, kind):
    for _ in range(4):
        async with aclosing(rig.engine.synthesize(request(rig.engine, TEXT))) as events:
            while not isinstance(await anext(events), kind):
                pass
    await rig.check_says("Here is the next one.")
    await rig.check_idle()


@every_engine
async def test_cancelling_at_any_step_releases_everything(rig):
    for steps in range(12):
        listener = asyncio.create_task(listen(rig.engine, "Never mind."))
        for _ in range(steps):
            await asyncio.sleep(0)
        listener.cancel()
        await asyncio.wait([listener])
    await rig.check_says(TEXT)
    await rig.check_idle()


@pytest.mark.parametrize("rig", ["kova", "openai"], indirect=True)  # Geko sends whole sentences
async def test_audio_flows_before_the_end(rig):
    rig.vendor.fail("stall", after_s=2)
    async with aclosing(rig.engine.synthesize(request(rig.engine, f"{TEXT} {TEXT}"))) as events:
        while not isinstance(await anext(events), Audio):
            pass
        assert rig.vendor.active == 1


@remote_engines
async def test_the_rate_that_came_is_the_rate_reported(rig):
    rig.vendor.rate = 16_000
    await rig.check_says(TEXT, Format(Encoding.PCM, 22_050))


@remote_engines
@pytest.mark.parametrize("fault", ["refuse", "cut", "malformed", "error", "json"])
async def test_a_fault_is_an_error_that_plays_nothing_and_quotes_nothing(rig, fault):
    rig.vendor.fail(fault)
    with pytest.raises(EngineError) as caught:
        async for event in rig.engine.synthesize(request(rig.engine, TEXT)):
            assert not isinstance(event, Audio)
    assert "secret" not in str(caught.value)
    assert rig.vendor.key not in str(caught.value)
    await rig.check_says(TEXT)
    await rig.check_idle()


@remote_engines
async def test_a_cut_is_never_taken_for_the_end(rig):
    rig.vendor.fail("cut", after_s=0.9)
    with pytest.raises(EngineError):
        await listen(rig.engine, TEXT)


@remote_engines
async def test_a_rejected_key_is_refused_and_shown(rig):
    rig.vendor.revoked.add(rig.vendor.key)
    with pytest.raises(Refused):
        await listen(rig.engine, TEXT)
    (status,) = rig.engine.keys()
    assert status.problem
    assert rig.vendor.key not in repr(status)


@pytest.mark.parametrize("name", REMOTE)
async def test_an_unreachable_engine_starts_and_its_attempts_fail(name):
    async with remote(name) as rig:
        await rig.vendor.stop()
        await rig.engine.start()
        with pytest.raises(EngineError):
            await listen(rig.engine, TEXT, name=rig.vendor.voices[0])
