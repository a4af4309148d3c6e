"""The table in the docs, and the refusals that no test of a feature already covers."""

import asyncio
import json
import re
import tracemalloc
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge import limits
from bridge.errors import SetupError
from bridge.prompts.lists import read_prompts
from bridge.text import Reader
from bridge.web.bodies import without_half_emoji
from tests.harness import AS_ADMIN, running_bridge, sentence

ROOT = Path(__file__).parents[2]
UNITS = {"": 1, "KB": 1024, "MB": 1024**2, "s": 1, "h": 3600}
STATED = {name: value for name, value in vars(limits).items() if name.isupper()}
del STATED["KB"], STATED["MB"]
VAPI = "/v1/tts/integrations/vapi"


async def post(bridge, path, body):
    """With no Content-Length, so that the bridge has to count."""
    data = one_chunk(body if isinstance(body, bytes) else json.dumps(body).encode())
    async with bridge.http.post(path, data=data, headers=AS_ADMIN) as response:
        return response.status, (await response.read()).decode("latin-1")


async def one_chunk(data):
    yield data


@asynccontextmanager
async def connection(bridge, sent):
    reader, writer = await asyncio.open_connection("127.0.0.1", bridge.url.rpartition(":")[2])
    try:
        writer.write(sent)
        async with asyncio.timeout(20):
            yield reader
    finally:
        writer.transport.abort()


def test_the_table_gives_every_limit_its_true_value():
    table = (ROOT / "docs/limits.md").read_text()
    rows = re.findall(r"^\|[^|]+\| ([\d,]+) ?(\w*) \|[^|]+\| `(\w+)` \|$", table, re.MULTILINE)
    assert {name: int(n.replace(",", "")) * UNITS[unit] for n, unit, name in rows} == STATED


def test_every_limit_is_used():
    source = "".join(path.read_text() for path in (ROOT / "bridge").rglob("*.py"))
    assert STATED.keys() <= set(re.findall(r"\blimits\.(\w+)", source))


@pytest.mark.parametrize("opening", [b"GET /healthz?", b"GET /healthz HTTP/1.1\r\nx: "])
async def test_endless_urls_and_headers_are_refused(bridge, opening):
    async with connection(bridge, opening.ljust(limits.HEAD_BYTES, b"a")) as reader:
        assert re.match(rb"HTTP/1.1 400 .*limit of 32,768 bytes", await reader.read(), re.DOTALL)


async def test_each_request_on_a_connection_may_have_headers_up_to_the_limit(bridge):
    request = b"GET /healthz HTTP/1.1\r\nx: ".ljust(limits.HEAD_BYTES - 4, b"a") + b"\r\n\r\n"
    async with connection(bridge, request * 3) as reader:
        for _ in range(3):
            assert (await reader.readuntil(b"alive")).count(b"200 OK") == 1


@pytest.mark.parametrize(
    ("sent", "answer"),
    [
        (b"", b""),
        (b"GET /healthz HTTP/1.1\r\nhost:", b""),
        (b"POST /twilio/voice HTTP/1.1\r\ncontent-length: 9\r\n\r\nCall", b"HTTP/1.1 408"),
    ],
)
async def test_a_request_that_never_arrives_is_not_waited_for(bridge, monkeypatch, sent, answer):
    monkeypatch.setattr(limits, "IDLE_S", 0.5)
    monkeypatch.setattr(limits, "BODY_S", 0.1)
    async with connection(bridge, sent) as reader:
        assert await reader.read(12) == answer


async def test_a_call_and_a_slow_answer_outlast_the_idle_limit(bridge, kova, monkeypatch):
    monkeypatch.setattr(limits, "IDLE_S", 1.5)
    kova.first_audio_s = 1.8
    call, _ = await asyncio.gather(bridge.phone().call({"say": "Hi."}), bridge.speak("Hello."))
    assert (call.ending, call.streams) == ("hangup", 1)


@pytest.mark.parametrize(
    ("path", "limit_bytes"),
    [
        (VAPI, limits.BODY_BYTES),
        ("/v1/tts", limits.JSON_BYTES),
        ("/v1/tts/stream", limits.JSON_BYTES),
        ("/v1/calls", limits.JSON_BYTES),
        ("/v1/calls/CA1/say", limits.JSON_BYTES),
        ("/console/reading", limits.JSON_BYTES),
        ("/twilio/voice", limits.FORM_BYTES),
    ],
)
async def test_a_body_may_reach_its_limit_but_not_pass_it(bridge, path, limit_bytes):
    assert (await post(bridge, path, b"{}".ljust(limit_bytes)))[0] == 422
    status, cause = await post(bridge, path, b"{}".ljust(limit_bytes + 1))
    assert (status, f"{limit_bytes:,} bytes" in cause) == (413, True)


async def test_a_form_of_very_many_fields_is_refused_before_its_signature_is_checked(bridge):
    for count, status in (limits.FORM_FIELDS, 403), (limits.FORM_FIELDS + 1, 413):
        form, headers = {f"f{n}": "" for n in range(count)}, {"x-twilio-signature": "a"}
        async with bridge.http.post("/twilio/voice", data=form, headers=headers) as response:
            assert response.status == status


@pytest.mark.parametrize("field", ["text", "sampleRate", "voiceId"])
@pytest.mark.parametrize("shape", [b"[%b]", b'{"a":[%b]}'])
async def test_what_is_inside_a_mistyped_field_is_never_built(bridge, field, shape):
    value = shape % b",".join([b"[]"] * 300_000)
    body = b'{"message":{"type":"other","%b":%b}}' % (field.encode(), value)
    tracemalloc.start()
    try:
        assert await post(bridge, VAPI, body) == (200, "")
        assert tracemalloc.get_traced_memory()[1] < 10 * len(body)
    finally:
        tracemalloc.stop()


@given(st.lists(st.sampled_from(["\ud83d ", " \ude00", "😀", "\\", "\\ud83d", "é", "a"])))
async def test_only_halves_of_emoji_are_dropped_wherever_a_long_body_is_cut(parts):
    text = "".join(parts) * 700
    whole = await without_half_emoji(json.dumps(text).encode())
    assert json.loads(whole) == text.encode(errors="ignore").decode()


@pytest.mark.parametrize("path", [VAPI, "/v1/tts", "/v1/tts/stream"])
async def test_a_long_text_with_nothing_to_say_is_read_between_turns(bridge, monkeypatch, path):
    loop, feed, unbroken = asyncio.get_running_loop(), Reader.feed, [0]

    def counting_feed(reader, text):
        unbroken[-1] += len(text)
        loop.call_soon(unbroken.append, 0)
        return feed(reader, text)

    monkeypatch.setattr(Reader, "feed", counting_feed)
    asked = {"text": ("*<!--|[" * limits.TEXT_CHARS)[: limits.TEXT_CHARS]}
    if path == VAPI:
        asked = {"message": asked | {"type": "voice-request"}}
    else:
        asked |= {"voice": "cal", "response_format": "pcm"}
    assert (await post(bridge, path, asked))[0] == 200
    assert 0 < max(unbroken) <= 5000


async def test_whole_answers_share_a_cap_on_memory_and_give_it_back(bridge, kova, monkeypatch):
    monkeypatch.setattr(limits, "ALL_WHOLE_AUDIO_BYTES", 100_000)

    def ask(word):
        text = f'{word}.<break time="9s"/>'
        return post(bridge, "/v1/tts", {"text": text, "voice": "cal", "response_format": "mulaw"})

    kova.fail("stall")
    first = asyncio.create_task(ask("First"))
    while not kova.texts:
        await asyncio.sleep(0.01)
    status, cause = await ask("Second")
    assert (status, "at once" in cause, kova.texts) == (503, True, ["First."])
    kova.heal()
    assert [(await first)[0], (await ask("Third"))[0]] == [200, 200]


async def test_endless_audio_for_one_sentence_is_a_failure(bridge, monkeypatch):
    monkeypatch.setattr(limits, "SENTENCE_S", 0.001)
    async with bridge.vapi("Hello.") as response:
        assert (response.status, "too much audio" in await response.text()) == (503, True)


async def test_sockets_that_have_not_been_admitted_are_few_and_twilio_passes_them(
    kova, monkeypatch
):
    monkeypatch.setattr(limits, "WAITING_SOCKETS", 1)
    monkeypatch.setattr(limits, "START_S", 60)
    async with running_bridge(kova, bridge_first_audio_ms=10_000, twilio_auth_token="1") as bridge:
        async with (
            bridge.http.ws_connect("/twilio/stream") as waiting,
            bridge.http.ws_connect("/twilio/stream") as refused,
        ):
            assert (await refused.receive(20)).type is aiohttp.WSMsgType.CLOSE
            assert (await bridge.phone(auth_token="1").call({"say": "Hi."})).ending == "hangup"
            await waiting.ping()
        assert (await bridge.phone().call({"say": "Hi."})).ending == "hangup"


async def test_an_oversized_message_closes_a_phones_socket(bridge, monkeypatch):
    monkeypatch.setattr(limits, "START_S", 60)
    async with bridge.http.ws_connect("/twilio/stream", autoping=False) as socket:
        await socket.send_str('{"event":"connected"}'.ljust(limits.PHONE_MESSAGE_BYTES))
        await socket.ping()
        assert (await socket.receive(20)).type is aiohttp.WSMsgType.PONG
        await socket.send_str('{"event":"connected"}'.ljust(limits.PHONE_MESSAGE_BYTES + 1))
        await socket.receive(20)
        assert socket.closed


@pytest.mark.parametrize(("limit", "value"), [("QUEUED_UTTERANCES", 2), ("QUEUED_CHARS", 2000)])
async def test_a_full_queue_refuses_more_and_the_call_goes_on(bridge, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    async with bridge.phone().dial({"say": sentence(150)}) as line:
        await line.until_heard(0.05)
        path, more = f"/v1/calls/{line.sid}/say", {"text": sentence(150)}
        assert (await post(bridge, path, more))[0] == 202
        status, cause = await post(bridge, path, more)
        assert (status, "already queued" in cause) == (422, True)
        assert (await bridge.record(line.sid))["status"] == "in-progress"


def test_an_oversized_prompt_list_is_refused(tmp_path):
    path = tmp_path / "prompts.csv"
    path.write_bytes(b"a" * (limits.PROMPT_LIST_BYTES + 1))
    with pytest.raises(SetupError, match="larger than 16 MB"):
        read_prompts(path)
