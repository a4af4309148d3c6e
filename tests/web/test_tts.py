import asyncio
import io
import json
import math
import wave
from base64 import b64decode

import av
import kova_tts
import pytest

from bridge import limits
from tests.harness import TOKEN, eventually, running_bridge
from tests.standins import tones
from tests.standins.kova import Kova
from tests.standins.openai import OpenAI
from tests.standins.vendor import Fault

WHOLE, STREAM = "/v1/tts", "/v1/tts/stream"
KEY = {"x-api-key": TOKEN}
TEXT = "Hello from here. Goodbye now."
RATES = {"mp3": 32_000, "wav": 32_000, "pcm": 32_000, "linear16": 32_000, "opus": 48_000}
RATES |= {"mulaw": 8_000, "alaw": 8_000}


def post(bridge, path=WHOLE, **fields):
    return bridge.http.post(path, json={"text": TEXT, "voice": "cal"} | fields, headers=KEY)


async def answer(bridge, status=200, path=WHOLE, **fields):
    async with post(bridge, path, **fields) as response:
        assert response.status == status, await response.text()
        assert response.headers["x-request-id"]
        return await response.json()


async def audio(bridge, **fields):
    return b64decode((await answer(bridge, **fields))["audio"], validate=True)


async def events(bridge, **fields):
    async with post(bridge, STREAM, **fields) as response:
        assert response.headers["content-type"] == "text/plain; charset=utf-8"
        *records, last = (await response.text()).split("\n\n")
    assert last == ""
    assert all(record.startswith("data: ") for record in records)
    return [json.loads(record[6:]) for record in records]


def describe(file):
    with av.open(io.BytesIO(file)) as container:
        stream = container.streams.audio[0]
        return stream.rate, stream.bit_rate


async def test_every_encoding_as_a_file(bridge):
    magic = {"mp3": b"ID3", "wav": b"RIFF", "linear16": b"RIFF", "opus": b"OggS"}
    for encoding, rate in RATES.items():
        file = await audio(bridge, response_format=encoding)
        assert file.startswith(magic.get(encoding, b""))
        assert tones.hear(file, encoding, rate, TEXT) == tones.words(TEXT), encoding
        if encoding in ("wav", "linear16"):
            with wave.open(io.BytesIO(file)) as opened:
                assert (opened.getframerate(), opened.getnframes()) == (rate, rate * 1.5)


async def test_every_encoding_as_a_stream(bridge):
    for encoding, rate in RATES.items():
        streamed = await events(bridge, response_format={"encoding": encoding})
        assert {event["type"] for event in streamed} == {"audio"}
        chunks = [b64decode(event["audio_chunk"]) for event in streamed]
        assert len(chunks) > 1
        assert not chunks[0].startswith(b"ID3")
        headers = sum(chunk.startswith(b"RIFF") for chunk in chunks)
        assert headers == {"wav": 1, "linear16": len(chunks)}.get(encoding, 0)
        if encoding == "linear16":
            chunks, encoding = [tones.unpack(chunk)[0] for chunk in chunks], "pcm"
        assert tones.hear(b"".join(chunks), encoding, rate, TEXT) == tones.words(TEXT), encoding


async def test_aliases(bridge):
    aliases = {
        "linear16": ["linear_pcm", "Linear-PCM"],
        "pcm": ["pcm_s16le", "raw", "PCM"],
        "mulaw": ["mu-law", "ulaw", "u-law", "μ-law", "µ-law"],
        "alaw": ["a-law"],
    }
    for name, others in aliases.items():
        expected = await audio(bridge, response_format=name)
        for alias in others:
            assert await audio(bridge, response_format=alias) == expected, alias


async def test_rates_and_bit_rates(bridge):
    assert describe(await audio(bridge)) == (32_000, 128_000)
    for bitrate in "64k", "64", 64:
        asked = {"sample_rate": 44_100, "bitrate": bitrate}
        assert describe(await audio(bridge, response_format=asked)) == (44_100, 64_000)
    odd = await audio(bridge, response_format={"sample_rate": 17_000, "bitrate": 320})
    assert describe(odd) == (16_000, 160_000)
    assert tones.hear(odd, "mp3", None, TEXT) == tones.words(TEXT)
    asked = {"encoding": "wav", "sample_rate": "11025", "bitrate": None}
    assert describe(await audio(bridge, response_format=asked))[0] == 11_025
    lean, rich = [
        await audio(bridge, response_format={"encoding": "opus", "bitrate": kbps})
        for kbps in (32, 192)
    ]
    assert len(rich) > 2 * len(lean)


async def test_a_bad_format_gets_kovas_message(bridge, kova):
    for encoding, options, message in [
        ("flac", {}, "Unsupported audio encoding: flac"),
        ("", {}, "Unsupported audio encoding: "),
        ("mp3", {"sample_rate": 8000}, "mp3 audio sample_rate must be between 16000 and 48000 Hz"),
        ("pcm", {"sample_rate": 0}, "pcm audio sample_rate must be between 8000 and 48000 Hz"),
        (
            "opus",
            {"sample_rate": 32_000},
            "opus audio sample_rate must be one of 8000, 12000, 16000, 24000, or 48000 Hz",
        ),
        ("ulaw", {"sample_rate": 16_000}, "mulaw audio requires an 8000 Hz sample rate"),
        ("mp3", {"bitrate": 128_000}, "mp3 audio bitrate must be between 32kbps and 320kbps"),
        ("opus", {"bitrate": "256k"}, "opus audio bitrate must be between 32kbps and 192kbps"),
        ("wav", {"bitrate": 64}, "wav audio does not support a bitrate option"),
        ("mp3", {"bitrate": "abc"}, "Invalid mp3 audio bitrate: abc"),
    ]:
        for path in WHOLE, STREAM:
            body = await answer(bridge, 422, path, response_format={"encoding": encoding} | options)
            [error] = body["detail"]
            assert error["msg"] == f"Value error, {message}"
            assert error["loc"] == ["body", "response_format", "encoding"]
            assert set(error) == {"type", "loc", "msg", "input"}
    assert not kova.syntheses


async def test_bad_fields(bridge):
    for field, value, message in [
        ("temperature", 0.49, "Input should be greater than or equal to 0.5"),
        ("temperature", 3.01, "Input should be less than or equal to 3"),
        ("temperature", "nan", "Input should be"),
        ("speed", 1, "Extra inputs are not permitted"),
        ("response_format", {"channels": 2}, "Extra inputs are not permitted"),
        ("response_format", None, "null"),
        ("timestamps", None, "null"),
        ("normalize_text", None, "null"),
        ("text", None, "null"),
        ("text", 5, "Expected `str`"),
    ]:
        [error] = (await answer(bridge, 422, **{field: value}))["detail"]
        assert error["loc"][:2] == ["body", field]
        assert message in error["msg"]
    async with bridge.http.post(WHOLE, json={"text": "Hi."}, headers=KEY) as response:
        [error] = (await response.json())["detail"]
    assert (error["type"], error["loc"]) == ("missing", ["body", "voice"])


async def test_voices_keys_and_methods(bridge):
    async with bridge.http.get("/v1/tts/speakers", headers=KEY) as response:
        listed = (await response.json())["speaker_ids"]
    assert listed == [*Kova.voices, "en_US-ljspeech-medium"]
    for voice in "nope", "":
        assert await answer(bridge, 422, STREAM, voice=voice) == {
            "error": "unknown_voice",
            "message": f"Unknown voice '{voice}'. Valid voices: {', '.join(sorted(listed))}",
            "voice": voice,
            "valid_voices": sorted(listed),
        }
    for method, path in ("POST", WHOLE), ("POST", STREAM), ("GET", "/v1/tts/speakers"):
        async with bridge.http.request(method, path) as response:
            assert response.status == 401
            assert await response.json() == {"error": "Invalid or missing API key"}
    async with bridge.http.get(WHOLE, headers=KEY) as response:
        assert (response.status, await response.json()) == (405, {"detail": "Method Not Allowed"})


async def test_temperature_reaches_the_engine_and_is_part_of_the_sound(bridge, kova):
    for temperature in None, 0.5, 3, 3.0:
        await audio(bridge, text="Hi.", temperature=temperature, normalize_text=True)
    assert [each.temperature for each in kova.syntheses] == [None, 0.5, 3]


async def test_word_times_are_on_the_callers_tokens_from_the_start(bridge):
    text = 'Pay $19.99 now. <break time="1s"/> Thanks, friend.'
    times = (await answer(bridge, text=text, timestamps=True))["timestamps"]
    assert times["words"] == ["Pay", "$19.99", "now.", "Thanks,", "friend."]
    now_s = 6 * tones.WORD_S  # after "Pay nineteen dollars and ninety-nine cents"
    assert times["start_seconds"] == pytest.approx([0, 0.3, now_s, now_s + 1.3, now_s + 1.6])
    assert times["end_seconds"][1] == pytest.approx(now_s - 0.3 + tones.VOICED_S)
    assert "timestamps" not in await answer(bridge)

    streamed = await events(bridge, text=text, timestamps=True, response_format="mulaw")
    parts = [event for event in streamed if event["type"] == "timestamps"]
    assert {name: [each for part in parts for each in part[name]] for name in times} == times


async def test_audio_and_times_come_before_the_sentence_is_finished(bridge, kova):
    kova.fail("stall", after_s=1.2)
    text = "One two three four five six."
    async with post(bridge, STREAM, text=text, timestamps=True) as response:
        while b'"One"' not in (record := await response.content.readuntil(b"\n\n")):
            assert record
        assert kova.active
        kova.heal()
        assert b'"six."' in await response.read()


async def test_nothing_to_say_is_a_short_silent_file(bridge, kova):
    for encoding, rate in RATES.items():
        body = await answer(bridge, text=" ", response_format=encoding, timestamps=True)
        samples = tones.decode(b64decode(body["audio"]), encoding, rate)
        assert 0 < len(samples) < 2400
        assert abs(samples).max() <= 8  # A-law has no zero
        assert body["timestamps"]["words"] == []
    assert await events(bridge, text="")
    assert not kova.syntheses


async def test_another_engine_serves_the_same_contract():
    async with (
        OpenAI(speed=math.inf, first_audio_s=0) as spare,
        running_bridge(None, spare) as bridge,
    ):
        body = await answer(bridge, voice="alloy", response_format="alaw", timestamps=True)
    assert tones.hear(b64decode(body["audio"]), "alaw", 8000, TEXT) == tones.words(TEXT)
    assert body["timestamps"]["words"] == TEXT.split()


async def test_a_failure_is_never_taken_for_a_whole_answer(bridge, kova):
    kova.choose_fault = lambda asked: Fault("error") if "Goodbye" in asked.text else None
    assert (await answer(bridge, 503))["error"]
    assert (await answer(bridge, 503, STREAM, text="Goodbye.", response_format="wav"))["error"]
    with pytest.raises(kova_tts.KovaTTSConnectionError):
        client = kova_tts.KovaTTSClient(api_key=TOKEN, base_url=bridge.url)
        async for _ in client.stream_tts(text=TEXT, voice="cal"):
            pass


async def test_too_much_audio_is_refused(bridge, kova, monkeypatch):
    body = await answer(bridge, 422, text='Wait. <break time="10s"/> ' * 200)
    assert "over the limit of 1,049 s" in body["detail"][0]["msg"]
    await answer(bridge, 422, text="a " * limits.TEXT_CHARS)
    assert not kova.syntheses

    monkeypatch.setattr(limits, "WHOLE_AUDIO_BYTES", 8000)  # slow speech passes the estimate
    await answer(bridge, 422, text="I am a b c d.", response_format="mulaw")


async def test_a_client_that_leaves_stops_the_synthesis(bridge, kova):
    kova.fail("stall", after_s=0.5, times=None)
    text = " ".join(f"This is sentence number {number}." for number in range(50))
    asking = asyncio.create_task(answer(bridge, text=text))
    await eventually(lambda: len(kova.syntheses) == 4)
    asking.cancel()
    await eventually(lambda: not bridge.server.server_state.tasks)
    kova.heal()
    await audio(bridge, text="Later.")
    assert len(kova.syntheses) == 5


@pytest.mark.parametrize("suffix", ["", "/v1/tts"])
async def test_the_official_client(bridge, suffix):
    client = kova_tts.KovaTTSClient(api_key=TOKEN, base_url=bridge.url + suffix)
    result = await asyncio.to_thread(client.tts, text=TEXT, voice="cal", timestamps=True)
    assert tones.hear(result.audio, "mp3", None, TEXT) == tones.words(TEXT)
    assert result.timestamps.words == TEXT.split()

    opus = kova_tts.AudioResponseFormat("opus", 24_000, "48k")
    stream = client.stream_tts(text=TEXT, voice="cal", response_format=opus, timestamps=True)
    got = [event async for event in stream]
    file = b"".join(event.audio for event in got if event.type == "audio")
    assert tones.hear(file, "opus", None, TEXT) == tones.words(TEXT)
    assert [word for each in got if each.type != "audio" for word in each.words] == TEXT.split()

    with pytest.raises(kova_tts.KovaTTSValidationError):
        await asyncio.to_thread(client.tts, text=TEXT, voice="nope")
    client.api_key = "wrong"
    with pytest.raises(kova_tts.KovaTTSAuthError):
        await asyncio.to_thread(client.tts, text=TEXT, voice="cal")


async def test_the_ultravox_recipe(bridge):
    """Ultravox reads the answer as JSON lines, so it must be one line."""
    async with post(bridge, response_format={"encoding": "pcm", "sample_rate": 24_000}) as response:
        assert response.content_type == "application/json"
        [line] = (await response.text()).splitlines()
    pcm = b64decode(json.loads(line)["audio"])
    assert len(pcm) == 1.5 * 24_000 * 2
    assert tones.hear(pcm, "pcm", 24_000, TEXT) == tones.words(TEXT)
