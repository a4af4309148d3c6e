import asyncio
import json
import math

import aiohttp
import pytest

from bridge import limits
from tests.harness import (
    AS_CLIENT,
    TOKEN,
    eventually,
    loses_no_word,
    passage,
    running_bridge,
    sentence,
)
from tests.standins import tones
from tests.standins.geko import Geko
from tests.standins.kova import Kova
from tests.standins.openai import OpenAI

PATH = "/v1/tts/integrations/vapi"
TEXT = sentence(5)


def post(bridge, headers=AS_CLIENT, **fields):
    message = {"type": "voice-request", "text": TEXT, "sampleRate": 8000} | fields
    return bridge.http.post(PATH, json={"message": message}, headers=headers)


@pytest.mark.parametrize("rate", [8000, 11025, 24000.0, 47999, None])
async def test_kova_is_asked_for_the_exact_rate(bridge, kova, rate):
    async with bridge.vapi(TEXT, rate) as response:
        assert response.content_type == "application/octet-stream"
        assert await response.read() == tones.speak(TEXT, "pcm", int(rate or 24000))
    assert [each.rate for each in kova.syntheses] == [rate or 24000]


async def test_audio_streams_in_even_chunks_while_it_is_being_made(bridge, kova):
    kova.fail("stall", after_s=1)
    async with bridge.vapi(TEXT) as response:
        assert await response.content.readany()
        kova.heal()
        chunks = [chunk async for chunk, whole in response.content.iter_chunks() if whole]
    assert chunks and all(len(chunk) % 2 == 0 for chunk in chunks)


async def test_the_format_that_kova_echoes_is_trusted(bridge, kova):
    kova.rate = 32000
    audio = await bridge.speak(TEXT, 16000)
    assert len(audio) == len(tones.speak(TEXT, "pcm", 16000))
    assert tones.hear(audio, "pcm", 16000, TEXT) == tones.words(TEXT)


async def test_geko_has_the_right_pitch_and_length_at_every_rate_and_on_a_call():
    text = "Сәлеметсіз бе! Бүгін ауа райы жақсы."
    async with (
        Geko(speed=math.inf, first_audio_s=0) as geko,
        running_bridge(
            geko_api_key=geko.key, geko_base_url=geko.url, bridge_voice="Aigerim"
        ) as bridge,
    ):
        for rate in (8000, 24000, 44100):
            audio = await bridge.speak(text, rate)
            assert len(audio) == len(tones.speak(text, "pcm", rate))
            assert tones.hear(audio, "pcm", rate, text) == tones.words(text)
        call = await bridge.phone().call({"say": "Сау болыңыз."})
    assert tones.hear(call.audio, "mulaw", 8000, "Сау болыңыз.") == ["сау", "болыңыз"]


@pytest.mark.parametrize("header", ["x-vapi-secret", "x-api-key"])
async def test_the_token_may_come_in_other_headers(bridge, header):
    async with post(bridge, {header: TOKEN}) as response:
        assert response.status == 200


async def test_the_voice_comes_from_the_query_then_the_message_then_the_assistant(bridge, kova):
    assistant = {"voice": {"provider": "custom-voice", "voiceId": "tess"}}
    await bridge.speak(TEXT, voice="owen")
    for fields in ({"voiceId": "paul", "assistant": assistant}, {"assistant": assistant}, {}):
        async with post(bridge, **fields) as response:
            await response.read()
    assert [each.voice for each in kova.syntheses] == ["owen", "paul", "tess", "cal"]


async def test_bad_requests_name_their_cause(bridge, kova):
    for fields, cause in [
        ({"sampleRate": 7999}, "8000 to 48000"),
        ({"sampleRate": 48001}, "8000 to 48000"),
        ({"sampleRate": 8000.5}, "whole number"),
        ({"sampleRate": "fast"}, "sampleRate"),
        ({"sampleRate": True}, "sampleRate"),
        ({"text": None}, "text must be a string"),
        ({"text": "a" * (limits.TEXT_CHARS + 1)}, "50,000 characters"),
        ({"type": 5}, "type"),
        ({"voiceId": "nobody"}, "Valid voices: ash, ash_conv, cal"),
    ]:
        async with post(bridge, **fields) as response:
            assert (response.status, cause in await response.text()) == (422, True), fields
    deep = b'{"message": {"type": "x", "artifact": ' + b"[" * 500_000
    for body, cause in [
        (b"", "message"),
        (b"{", "not JSON"),
        (b"\xff", "not JSON"),
        (deep, "nested"),
    ]:
        async with bridge.http.post(PATH, data=body, headers=AS_CLIENT) as response:
            assert (response.status, cause in await response.text()) == (422, True), body[:20]
    assert kova.texts == []


async def test_other_messages_get_an_empty_answer(bridge):
    async with post(
        bridge, type="status-update", text={"other": "shape"}, sampleRate=""
    ) as response:
        assert (response.status, await response.read()) == (200, b"")


async def test_half_an_emoji_in_the_text_or_the_conversation_is_harmless(bridge, kova):
    async with post(
        bridge, text="Hi \ud83d there 😀", artifact={"transcript": "\ud83d."}
    ) as response:
        assert response.status == 200
    assert kova.texts == ["Hi there"]


@pytest.mark.parametrize("text", ["", " , ", "😀"])
async def test_nothing_to_say_is_a_short_silence(bridge, kova, text):
    assert await bridge.speak(text) == bytes(1600)
    assert kova.texts == []


async def test_failure_before_the_first_audio_is_a_5xx(bridge, kova):
    kova.out_of_credit.add(kova.key)
    async with bridge.vapi(TEXT) as response:
        assert response.status == 503
        assert "out of credit" in json.loads(await response.read())["error"]


async def test_failure_after_it_aborts_the_response(bridge, kova):
    kova.fail("error", after_s=0.5)
    kova.fail("error", times=None)
    async with bridge.vapi(TEXT) as response:
        assert response.status == 200
        with pytest.raises(aiohttp.ClientPayloadError):
            await response.read()


async def test_ninety_at_once_on_one_key(bridge, kova):
    kova.speed, kova.first_audio_s = 2, 0.185
    texts = [f"{sentence(10)[:-1]} {sentence(90).split()[number]}" for number in range(90)]
    results = await asyncio.gather(*map(bridge.speak, texts))
    assert results == [tones.speak(text) for text in texts]
    assert (kova.peak_active, kova.peak_slots[kova.key], kova.count_429) == (90, 9, 0)


async def test_forty_identical_requests_cost_one_synthesis(bridge, kova):
    kova.speed, kova.first_audio_s = 2, 0.185
    results = await asyncio.gather(*(bridge.speak(TEXT) for _ in range(40)))
    assert results == [tones.speak(TEXT)] * 40
    assert kova.texts == [TEXT]


async def test_abandoned_requests_are_billed_about_two_sentences_each(bridge, kova):
    kova.speed, kova.first_audio_s = 2, 0.185

    async def abandon(stem):
        async with bridge.vapi(passage(20, words=12, stem=stem)) as response:
            await response.content.readany()
            response.close()

    await asyncio.gather(*map(abandon, tones.words(sentence(30))))
    await eventually(lambda: kova.open_contexts == 0)
    await asyncio.sleep(0.3)
    assert 30 <= len(kova.texts) <= 60
    assert bridge.services.speech.problem("kova") is None


@pytest.mark.parametrize("as_frame", [True, False])
@pytest.mark.parametrize("idle_holds_slot", [True, False])
async def test_a_key_that_is_mostly_used_elsewhere_still_serves_everyone(as_frame, idle_holds_slot):
    modes = {"slots": 2, "full_as_frame": as_frame, "idle_holds_slot": idle_holds_slot}
    texts = [sentence(6, stem) for stem in "abcde"]
    async with Kova(**modes) as kova, running_bridge(kova, bridge_first_audio_ms=5000) as bridge:
        assert await asyncio.gather(*map(bridge.speak, texts)) == list(map(tones.speak, texts))
    assert sorted(kova.texts) == texts


async def test_when_contexts_share_a_sockets_speed_the_overflow_goes_to_the_fallback():
    async def crowd(stem):
        texts = [sentence(8, stem + word) for word in tones.words(sentence(45))]
        for text, audio in zip(texts, await asyncio.gather(*map(bridge.speak, texts)), strict=True):
            assert loses_no_word(tones.hear(audio, "pcm", 8000, text), text)
        await eventually(
            lambda: kova.active == 0 and not bridge.services.speech.problem("kova"), 30
        )

    async with (
        Kova(shared_throughput=True) as kova,
        OpenAI(speed=math.inf, first_audio_s=0) as spare,
        running_bridge(kova, spare) as bridge,
    ):
        await crowd("a")
        assert kova.peak_active >= 45
        kova.peak_active = 0
        await crowd("b")
    assert 9 <= kova.peak_active <= 18
