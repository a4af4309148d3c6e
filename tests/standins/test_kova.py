import asyncio
import base64
import math

import aiohttp
import kova_tts
import pytest

from tests.standins.kova import Kova
from tests.standins.tones import hear, words
from tests.standins.vendor import Fault

TEXT = "Hello from Kova, at last."
BODY = {"text": TEXT, "voice": "cal", "response_format": "mulaw"}
START = {"voice_id": "cal", "model_id": "default", "response_format": {"encoding": "mulaw"}}


@pytest.fixture
async def kova():
    async with Kova(first_audio_s=0, speed=math.inf) as kova:
        yield kova


@pytest.fixture
async def http(kova):
    async with aiohttp.ClientSession(kova.url, headers={"x-api-key": kova.key}) as http:
        yield http


@pytest.fixture
def official(kova):
    return kova_tts.KovaTTSClient(api_key=kova.key, base_url=kova.url)


async def post(http, body=BODY, path="/v1/tts", **options):
    async with http.post(path, json=body, **options) as response:
        assert response.headers["x-request-id"]
        return response.status, await response.json()


async def begin(ws, name="c"):
    await ws.send_json({"start_context": START, "context_id": name})
    await ws.send_json({"send_text": TEXT, "context_id": name})
    await ws.send_json({"flush": True, "flush_id": "f", "context_id": name})


async def finish(ws):
    """The words heard, and the frame or the event that ended them."""
    audio, last = b"", "closed"
    async for message in ws:
        frame = message.json()
        audio += base64.b64decode(frame.get("audio_chunk", ""))
        if last_key := frame.keys() & {"error", "flush_completed"}:
            last = frame.get("error", last_key.pop())
            break
    return hear(audio, "mulaw", 8000, TEXT), last


async def until(condition):
    async with asyncio.timeout(10):
        while not condition():
            await asyncio.sleep(0.005)


@pytest.mark.parametrize("encoding", ["mp3", "wav", "pcm", "linear16", "opus", "mulaw", "alaw"])
async def test_the_official_client_gets_every_encoding(official, encoding):
    form = kova_tts.AudioResponseFormat(encoding)
    result = await asyncio.to_thread(
        official.tts, text=TEXT, voice="cal", response_format=form, timestamps=True
    )
    assert hear(result.audio, encoding, 32000 if encoding == "pcm" else 8000, TEXT) == words(TEXT)
    assert result.timestamps.words == TEXT.split()
    assert result.audio.startswith(b"ID3") == (encoding == "mp3")


async def test_the_official_client_streams(official):
    events = [event async for event in official.stream_tts(text=TEXT, voice="cal", timestamps=True)]
    audio = b"".join(event.audio for event in events if event.type == "audio")
    assert audio[0] == 0xFF
    assert hear(audio, "mp3", 32000, TEXT) == words(TEXT)
    assert [word for event in events for word in getattr(event, "words", [])] == TEXT.split()


async def test_closing_a_context_flushes_and_bills_its_text(kova, official):
    async with official.websocket() as ws:
        await ws.start_context(voice_id="cal", model_id="default", context_id="c", temperature=0.7)
        await ws.send_text(TEXT, context_id="c")
        await ws.close_context(context_id="c")
        frames = [await anext(ws)]
        while frames[-1].type != "context_closed":
            frames.append(await anext(ws))
    assert frames[0].context_started.response_format.sample_rate == 32000
    assert frames[-2].flush_id == "c:close"
    assert len(frames[1].audio) % 2
    assert hear(b"".join(frame.audio for frame in frames[1:-2]), "pcm", 32000, TEXT) == words(TEXT)
    assert (kova.texts, kova.syntheses[0].temperature) == ([TEXT], 0.7)
    assert (kova.billed_chars, kova.open_contexts, kova.violations) == (len(TEXT), 0, [])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"speed": 1}, "Extra inputs are not permitted"),
        ({"timestamps": None}, "valid boolean"),
        ({"temperature": 3.1}, "less than or equal to 3"),
        ({"response_format": "flac"}, "Value error, Unsupported audio encoding: flac"),
        ({"response_format": {"encoding": "ULAW", "sample_rate": 16000}}, "requires an 8000 Hz"),
        ({"response_format": {"bitrate": 128000}}, "between 32kbps and 320kbps"),
        ({"response_format": {"encoding": "wav", "bitrate": 64}}, "does not support a bitrate"),
    ],
)
async def test_a_bad_body_is_422(kova, http, change, message):
    status, body = await post(http, BODY | change)
    assert status == 422
    assert message in body["detail"][0]["msg"]
    assert kova.violations


async def test_errors_have_their_own_shapes(kova, http):
    assert (await post(http, BODY | {"voice": "x"}))[1]["valid_voices"] == sorted(kova.voices)
    missing = await post(http, headers={"x-api-key": "", "authorization": f"Bearer {kova.key}"})
    assert missing == (401, {"error": "Invalid or missing API key"})
    assert await post(http, path="/v1/tts/speakers") == (405, {"detail": "Method Not Allowed"})
    kova.out_of_credit.add(kova.key)
    assert await post(http) == (402, {"error": "INSUFFICIENT_CREDITS"})
    kova.revoked.add(kova.key)
    assert await post(http) == (401, {"error": "INVALID_API_KEY"})


async def test_vapi_gets_raw_pcm(http):
    body = {"message": {"type": "voice-request", "text": TEXT, "sampleRate": 22050.0, "call": {}}}
    async with http.post("/v1/tts/integrations/vapi?voice=cal", json=body) as response:
        assert hear(await response.read(), "pcm", 22050, TEXT) == words(TEXT)
    assert (await post(http, body, "/v1/tts/integrations/vapi"))[0] == 422


async def test_bad_frames_get_errors_and_the_socket_lives(kova, http):
    async with http.ws_connect("/v1/tts/ws") as ws:
        for frame, error in [
            ({"start_context": START | {"normalize_text": True}}, "invalid frame"),
            ({"start_context": {"voice_id": "cal"}}, "invalid frame"),
            ({"send_text": "Hi", "context_id": "x"}, "unknown context_id: x"),
            ({"start_context": START | {"voice_id": "x"}}, "Unknown voice 'x'"),
        ]:
            await ws.send_json(frame)
            assert (await ws.receive_json())["error"].startswith(error)
        await begin(ws)
        assert await finish(ws) == (words(TEXT), "flush_completed")
    assert len(kova.violations) == 3


async def test_sockets_and_requests_share_nine_slots(kova, http):
    sockets = [await http.ws_connect("/v1/tts/ws") for _ in range(9)]
    assert await post(http) == (429, {"error": "Rate limit exceeded", "reason": "concurrency"})
    with pytest.raises(aiohttp.WSServerHandshakeError, match="429"):
        await http.ws_connect("/v1/tts/ws")
    kova.full_as_frame = True
    async with http.ws_connect("/v1/tts/ws") as tenth:
        await begin(tenth)
        assert await finish(tenth) == ([], "Rate limit exceeded")
    await asyncio.gather(*(socket.close() for socket in sockets))
    await until(lambda: not kova.slots_in_use[kova.key])
    assert (kova.count_429, kova.peak_slots[kova.key]) == (3, 9)


async def test_an_idle_socket_can_hold_no_slot_and_time_out(kova, http):
    kova.slots, kova.idle_holds_slot = 1, False
    async with http.ws_connect("/v1/tts/ws") as ws:
        assert (await post(http))[0] == 200
        kova.idle_timeout_s = 0.01
        assert await finish(ws) == ([], "closed")


@pytest.mark.parametrize(
    ("kind", "ending"),
    [("cut", "closed"), ("error", "Internal Server Error"), ("no_audio", "flush_completed")],
)
async def test_a_fault_strikes_once_after_so_much_audio(kova, http, kind, ending):
    kova.fail(kind, after_s=0.7)
    for expected in [(["hello", "from"], ending), (words(TEXT), "flush_completed")]:
        async with http.ws_connect("/v1/tts/ws") as ws:
            await begin(ws)
            assert await finish(ws) == expected


async def test_a_stall_spares_other_contexts_and_ends_on_healing(kova, http):
    kova.choose_fault = lambda _: Fault("stall") if len(kova.syntheses) == 1 else None
    async with http.ws_connect("/v1/tts/ws") as ws:
        await begin(ws, "stalled")
        await begin(ws, "fine")
        assert await finish(ws) == (words(TEXT), "flush_completed")
        assert (kova.active, kova.contexts_per_socket) == (1, [2])
        kova.heal()
        assert await finish(ws) == (words(TEXT), "flush_completed")


async def test_a_cut_stream_is_an_incomplete_body(kova, http):
    kova.fail("cut", after_s=0.5)
    with pytest.raises(aiohttp.ClientPayloadError):
        async with http.post("/v1/tts/stream", json=BODY) as response:
            await response.read()


async def test_an_outage_drops_everything_and_ends_on_the_same_port(kova, http):
    async with http.ws_connect("/v1/tts/ws") as ws:
        await kova.stop()
        assert await finish(ws) == ([], "closed")
    with pytest.raises(aiohttp.ClientConnectorError):
        await post(http)
    await kova.start()
    assert (await post(http))[0] == 200
    assert (kova.open_sockets, kova.slots_in_use[kova.key]) == (0, 0)
