import asyncio
import base64
import json
import wave
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from click.testing import CliRunner

from bridge.cli.call import call
from bridge.twilio.phone import Handset, Phone, Recording
from bridge.twilio.phone.ear import Ear

CONNECT = '<Connect action="/next"><Stream url="ws://bridge.test/ws"/></Connect>'
PUBLIC = "https://a.example"
SOUND = b"\x55" * 160
FRAME = base64.b64encode(SOUND).decode()
MEDIA = {"event": "media", "streamSid": "MZ1", "media": {"payload": FRAME}}
MARK = {"event": "mark", "streamSid": "MZ1", "mark": {"name": "a"}}
CLEAR = {"event": "clear", "streamSid": "MZ1"}


def listen(*timed_messages):
    recording = Recording("CA1")
    ear = Ear("MZ1", recording, 0.06, now=10)
    for at_s, *messages in timed_messages:
        for message in messages:
            ear.receive(json.dumps(message) if isinstance(message, dict) else message, 10 + at_s)
    return ear, recording


@pytest.mark.parametrize(
    "message",
    [
        MEDIA | {"sequenceNumber": "1"},
        MEDIA | {"streamSid": "MZ2"},
        MEDIA | {"event": "audio"},
        MEDIA | {"media": {"payload": FRAME, "track": "outbound"}},
        MEDIA | {"media": {"payload": "!" + FRAME}},
        MEDIA | {"media": {"payload": FRAME[:100]}},
        {"event": "media", "media": {"payload": FRAME}},
        MARK | {"mark": {"name": 1}},
        CLEAR | {"mark": {}},
        json.dumps(MEDIA).encode(),
        "{",
    ],
)
def test_it_rejects_what_twilio_would_drop(message):
    _, recording = listen((0, message))
    assert (len(recording.rejected), recording.audio, recording.clears) == (1, b"", 0)


@pytest.mark.parametrize(
    ("first", "next_at_s", "gaps", "pauses"),
    [([MEDIA], 0.079, 0, 0), ([MEDIA], 0.081, 1, 0), ([MEDIA, MARK], 0.5, 0, 1)],
)
def test_a_gap_is_the_buffer_running_dry_in_mid_sentence(first, next_at_s, gaps, pauses):
    _, recording = listen((0, *first), (next_at_s, MEDIA))
    assert (len(recording.gaps), len(recording.pauses)) == (gaps, pauses)


def test_a_mark_returns_when_its_audio_has_played():
    ear, _ = listen((0, *[MEDIA] * 10, MARK))
    assert (ear.due_marks(10.25), ear.due_marks(10.27)) == ([], ["a"])


def test_clear_drops_the_queue_and_echoes_its_marks():
    ear, recording = listen((0, *[MEDIA] * 10, MARK), (0.16, CLEAR))
    assert (len(recording.audio), ear.due_marks(10.16)) == (800, ["a"])


def test_a_gap_is_recorded_as_silence():
    _, recording = listen((0, MEDIA), (0.12, MEDIA))
    assert recording.audio == SOUND + b"\xff" * 800 + SOUND


def test_silence_after_a_clear_is_no_gap_and_no_finished_prompt():
    assert not listen((0, *[MEDIA] * 9), (0.1, CLEAR))[0].is_between_sentences
    _, recording = listen((0, *[MEDIA] * 9), (0.1, CLEAR), (1, MEDIA))
    assert recording.gaps == recording.pauses == []


def test_more_than_ten_minutes_of_queued_audio_is_rejected():
    _, recording = listen((0, *[MEDIA] * 30_100))
    assert recording.rejected
    assert len(recording.audio) == pytest.approx(600 * 8000, abs=800)


class Stream:
    """The bridge's end."""

    def __init__(self, ws):
        self.ws, self.received = ws, []

    async def expect(self, event):
        async for message in self.ws:
            self.received.append(message.json())
            if self.received[-1]["event"] == event:
                return self.received[-1]
        return None

    async def send(self, message):
        if not self.received:
            self.sid = (await self.expect("start"))["streamSid"]
        await self.ws.send_json(message | {"streamSid": self.sid})

    async def speak(self):
        """One frame, so that no delay on a busy machine can make a gap."""
        await self.send(MEDIA)
        await self.send(MARK)
        await self.expect("mark")


@asynccontextmanager
async def scripted(*documents, stream=Stream.speak, timeline=()):
    """A server that answers webhooks with `documents` in turn. Yields its URL and its requests."""
    documents, requests = list(documents), []

    async def webhook(request):
        requests.append((request.path_qs, request.headers, dict(await request.post())))
        document = documents.pop(0) if documents else "<Hangup/>"
        if isinstance(document, web.Response):
            return document
        return web.Response(text=f"<Response>{document}</Response>", content_type="text/xml")

    async def socket(request):
        requests.append((request.path_qs, request.headers, {}))
        await (ws := web.WebSocketResponse()).prepare(request)
        await stream(Stream(ws))
        return ws

    async def record(request):
        return web.json_response({"timeline": timeline})

    app = web.Application()
    app.add_routes(
        [web.get("/ws", socket), web.get("/v1/calls/{sid}", record), web.post("/{any:.*}", webhook)]
    )
    async with Server(app) as server:
        yield f"http://127.0.0.1:{server.port}", requests


def test_signatures_match_known_values():
    phone = Phone("http://127.0.0.1:9", auth_token="12345")
    fields = {"CallSid": "CA1", "From": "+15550100", "FromCity": ""}
    signed = phone.credentials(f"{PUBLIC}/voice", fields)
    assert signed == {"x-twilio-signature": "4BQxE7UqKdrleT0BPzv0L9j7oOI="}


async def test_a_signed_call_goes_through_the_public_origin():
    connect = CONNECT.replace("ws://bridge.test", "wss://a.example")
    async with scripted(connect, "<Dial><Number>+15550100</Number></Dial>") as (url, requests):
        phone = Phone(url, admin_token="admin", auth_token="12345", public_url=PUBLIC)
        recording = await phone.call({"say": "Hi there"})
    assert (recording.audio, recording.ending, recording.detail) == (SOUND, "transfer", "+15550100")
    assert [path for path, _, _ in requests] == ["/twilio/voice?say=Hi+there", "/ws", "/next"]
    assert requests[1][1]["x-twilio-signature"] == "XgJRWqRdeE7O/h9PV7R0LnbC+nE="
    assert not any("authorization" in headers for _, headers, _ in requests)


@pytest.mark.parametrize(
    ("stream", "cause"),
    [
        ('<Stream url="ws://a.example/ws"/>', "wss://"),
        ('<Stream url="wss://a.example/ws?ticket=1"/>', "no query string"),
        ('<Stream url="wss://b.example/ws"/>', "not under https://a.example"),
        (
            f'<Stream url="wss://a.example/ws"><Parameter name="a" value="{"x" * 499}"/></Stream>',
            "under 500",
        ),
    ],
)
async def test_a_stream_that_twilio_would_not_open_fails_the_call(stream, cause):
    async with scripted(f"<Connect>{stream}</Connect>") as (url, _):
        recording = await Phone(url, public_url=PUBLIC).call({"say": "Hi"})
    assert (recording.ending, recording.streams) == ("refused", 0)
    assert cause in recording.detail


@pytest.mark.parametrize(("status", "cause"), [(403, "HTTP 403: No"), (200, "not text/xml")])
async def test_an_answer_that_is_not_twiml_fails_the_call(status, cause):
    async with scripted(web.Response(status=status, text="No")) as (url, _):
        assert cause in (await Phone(url).call({"say": "Hi"})).detail


async def test_a_stream_that_cannot_open_leads_to_the_action():
    documents = CONNECT.replace("/ws", "/gone"), "<Redirect>/on</Redirect>", "<Say>Sorry</Say>"
    async with scripted(*documents) as (url, requests):
        recording = await Phone(url, admin_token="admin").call({"flow": "shop"})
    assert (recording.ending, recording.detail, recording.streams) == ("apology", "Sorry", 0)
    assert [headers["authorization"] for _, headers, _ in requests] == ["Bearer admin"] * 3


async def test_each_group_of_keys_waits_for_a_prompt():
    events = []

    async def menu(stream):
        for count in (1, 2):
            await stream.speak()
            for _ in range(count):
                await stream.expect("dtmf")
        events.extend(stream.received)

    async with scripted(CONNECT, stream=menu) as (url, _):
        assert (await Phone(url).call({"flow": "shop"}, keys="2,1#")).ending == "hangup"
    order = [each.get("dtmf", {}).get("digit", each["event"]) for each in events]
    order = [name for name in order if name != "media"]
    assert order == ["connected", "start", "mark", "2", "mark", "1", "#"]
    assert [int(each["sequenceNumber"]) for each in events[1:]] == list(range(1, len(events)))


@pytest.mark.parametrize("reads", [True, False])
async def test_a_reset_sends_no_stop_and_the_call_goes_on(reads):
    stops, spoken = [], asyncio.Semaphore(0)

    async def talk(stream):
        await stream.speak()
        spoken.release()
        await stream.send(MARK)
        stops.append(await stream.expect("stop"))

    async with scripted(CONNECT, CONNECT, stream=talk) as (url, requests):
        async with Phone(url).dial({"say": "Hi"}) as line:
            await spoken.acquire()
            line.handset.reads = reads
            await asyncio.sleep(0.2)
            await line.reset()
            await spoken.acquire()
            await line.hang_up()
            recording = await line.ended()
        assert requests[-1][2]["CallStatus"] == "completed"
    assert (recording.ending, recording.streams, recording.gaps) == ("left", 2, [])
    assert recording.pauses[0] > 0.2  # the caller waited through the break
    assert sum(stop is not None for stop in stops) == 1


async def test_a_handset_can_speak_out_of_turn():
    class Hasty(Handset):
        async def greet(self, parameters):
            await self.send("dtmf", digit="1")
            await super().greet(parameters)

    events = []

    async def note(stream):
        await stream.expect("start")
        events.extend(each["event"] for each in stream.received)

    async with scripted(CONNECT, stream=note) as (url, _), Phone(url).dial({"say": "Hi"}) as line:
        line.handset_class = Hasty
        await line.ended()
    assert events == ["dtmf", "connected", "start"]


async def test_a_call_that_never_ends_is_left():
    async with scripted(CONNECT, stream=lambda stream: stream.expect("stop")) as (url, _):
        assert (await Phone(url).call({"say": "Hi"}, longest_s=0.2)).ending == "left"


async def command(url, *arguments):
    return await asyncio.to_thread(CliRunner().invoke, call, ["Hi", "--url", url, *arguments])


async def test_the_command_saves_and_reports_what_was_heard():
    timeline = [
        {"event": "said", "heard": "Your PIN", "certainty": "estimated"},
        {"event": "key", "key": None},
    ]
    async with scripted(CONNECT, timeline=timeline) as (url, _):
        result = await command(url, "-o", "heard.wav")
    assert result.exit_code == 0
    assert result.output.startswith("bridge: Your PIN [estimated]\ncaller: [secret]\n")
    with wave.open("heard.wav") as file:
        assert (file.getframerate(), file.getsampwidth(), file.getnframes()) == (8000, 2, 160)


async def stutter(stream):
    await stream.send(MEDIA)
    for _ in range(25):  # by the phone's own clock
        await stream.expect("media")
    await stream.speak()


async def babble(stream):
    await stream.ws.send_bytes(SOUND)
    await stream.speak()


async def stay_mute(stream):
    await stream.expect("start")


@pytest.mark.parametrize(
    ("stream", "report"),
    [(stutter, "1, the longest"), (babble, "a binary frame"), (stay_mute, "First audio: none")],
)
async def test_the_command_fails_on_a_bad_call(stream, report):
    async with scripted(CONNECT, stream=stream) as (url, _):
        result = await command(url)
    assert result.exit_code == 1
    assert report in result.output


async def test_the_command_says_when_no_bridge_is_running():
    async with scripted() as (url, _):
        pass
    result = await command(url)
    assert result.exit_code == 1
    assert "Is `bridge serve` running?" in result.output
