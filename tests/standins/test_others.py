import math

import aiohttp
import pytest

from tests.standins.containers import WAV_HEADERS
from tests.standins.geko import Geko
from tests.standins.openai import OpenAI
from tests.standins.tones import hear, words

TEXT = "Сәлеметсіз бе! Бүгін кездесу бар."
INSTANT = {"first_audio_s": 0, "speed": math.inf}


async def post(vendor, path, **body):
    headers = {"authorization": f"Bearer {vendor.key}"}
    async with aiohttp.request("POST", vendor.url + path, json=body, headers=headers) as response:
        return response.status, await response.read()


@pytest.mark.parametrize("header", WAV_HEADERS)
async def test_geko_frames_one_wav_for_each_sentence(header):
    async with Geko(wav_header=header, rate=16000, **INSTANT) as geko:
        _, body = await post(geko, "/v1/tts/stream", text=TEXT)
        _, whole = await post(geko, "/v1/tts", text=TEXT)
    end = 4 + int.from_bytes(body[:4])
    assert hear(body[4:end], "wav", 0, TEXT) == words(TEXT)[:2]
    assert hear(body[end + 4 :], "wav", 0, TEXT) == words(TEXT)[2:]
    assert hear(whole, "wav", 0, TEXT) == words(TEXT)
    assert whole.index(b"data") + 8 == {"44": 44, "58": 58, "LIST": 78}[header]


async def test_geko_refuses_as_its_page_says():
    async with Geko(**INSTANT) as geko:
        assert (await post(geko, "/v1/tts/stream", text=TEXT, nfe=4))[0] == 400
        assert (await post(geko, "/v1/tts/stream", text=TEXT, voice="cal"))[0] == 404
        geko.out_of_credit.add(geko.key)
        assert (await post(geko, "/v1/tts/stream", text=TEXT))[0] == 429


@pytest.mark.parametrize(("form", "endless"), [("wav", False), ("wav", True), ("pcm", False)])
async def test_openai_speaks(form, endless):
    body = {"model": "tts-1", "input": TEXT, "voice": "alloy", "response_format": form}
    async with OpenAI(endless=endless, **INSTANT) as openai:
        _, audio = await post(openai, "/v1/audio/speech", **body)
        assert (await post(openai, "/v1/audio/speech", **body, text=TEXT))[0] == 400
    assert hear(audio, form, 24000, TEXT) == words(TEXT)
