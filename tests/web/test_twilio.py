import asyncio
import json
import re

import aiohttp
import pytest

from bridge import limits
from tests.harness import (
    AS_ADMIN,
    AS_CLIENT,
    eventually,
    loses_no_word,
    passage,
    running_bridge,
    sentence,
)
from tests.standins import tones
from tests.standins.kova import Kova
from tests.standins.openai import OpenAI

PUBLIC = "https://phone.example"
SIGNED = {"twilio_auth_token": "12345", "bridge_public_url": PUBLIC}
AS_TWILIO = {"admin_token": None, "auth_token": "12345", "public_url": PUBLIC}
TEXT = sentence(3)


@pytest.fixture
async def bridge(kova):
    async with running_bridge(kova, bridge_first_audio_ms=5000, **SIGNED) as bridge:
        yield bridge


def heard(recording, text):
    return tones.hear(recording.audio, "mulaw", 8000, text)


async def ticket_for(bridge, sid="CA1", say=TEXT):
    async with bridge.http.post(
        "/twilio/voice", params={"say": say}, data={"CallSid": sid}, headers=AS_ADMIN
    ) as response:
        return re.search(r'name="ticket" value="([^"]+)"', await response.text())[1]


async def is_admitted(bridge, parameters, sid="CA1", headers=None, **start):
    start |= {"streamSid": "MZ1", "callSid": sid, "customParameters": parameters}
    async with bridge.http.ws_connect("/twilio/stream", headers=headers) as socket:
        await socket.send_json({"event": "start", "start": start})
        return (await socket.receive()).type is aiohttp.WSMsgType.TEXT


@pytest.mark.parametrize("tuned", [True, False], ids=["tuned", "plain ASGI"])
async def test_a_signed_call_is_heard_whole_and_then_hung_up(kova, tuned):
    text = passage(2, words=3)
    async with running_bridge(kova, tuned=tuned, **SIGNED) as bridge:
        recording = await bridge.phone(**AS_TWILIO).call({"say": text, "voice": "tess"})
        record = await bridge.record(recording.sid)
    assert recording.audio == tones.speak(text, "mulaw")
    assert (recording.ending, recording.streams, recording.rejected) == ("hangup", 1, [])
    assert {(each.voice, each.encoding, each.rate) for each in kova.syntheses} == {
        ("tess", "mulaw", 8000)
    }
    [said] = [event for event in record["timeline"] if event["event"] == "said"]
    assert (said["heard"], said["certainty"]) == (text, "confirmed")


async def test_ninety_calls_at_once_on_one_key():
    texts = [sentence(8, word) for word in tones.words(sentence(90))]
    async with (
        Kova() as kova,
        running_bridge(kova, bridge_first_audio_ms=5000, bridge_lead_ms=1000) as bridge,
    ):
        recordings = await asyncio.gather(*(bridge.phone().call({"say": text}) for text in texts))
    assert [heard(*each) for each in zip(recordings, texts, strict=True)] == list(
        map(tones.words, texts)
    )
    assert (len(kova.texts), kova.peak_slots[kova.key], kova.count_429) == (90, 9, 0)


async def test_the_webhook_refuses_all_but_twilio_and_the_admin(bridge):
    for headers in ({}, AS_CLIENT, {"x-twilio-signature": "wrong"}, {"x-twilio-signature": "é"}):
        async with bridge.http.post("/twilio/voice?say=Hi", headers=headers) as response:
            assert response.status == 403
    for wrong in ({"auth_token": "54321"}, {"public_url": "https://other.example"}):
        recording = await bridge.phone(**AS_TWILIO | wrong).call({"say": "Hi"})
        assert recording.detail.startswith("HTTP 403")


async def test_a_get_is_signed_over_its_raw_query(bridge):
    path = "/twilio/voice?say=Caf%C3%A9+%26%20more&CallSid=CA1&FromCity="
    headers = bridge.phone(**AS_TWILIO).credentials(PUBLIC + path, {})
    async with bridge.http.get(aiohttp.client.URL(path, encoded=True), headers=headers) as response:
        assert (response.status, response.content_type) == (200, "text/xml")
        assert 'url="wss://phone.example/twilio/stream"' in await response.text()


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("", "exactly one"),
        ("say=a&flow=b", "exactly one"),
        ("flow=x", "Unknown flow"),
        ("say=a&voice=x", "cal"),
    ],
)
async def test_a_bad_webhook_names_its_cause(bridge, query, cause):
    async with bridge.http.get(f"/twilio/voice?{query}", headers=AS_ADMIN) as response:
        assert (response.status, cause in await response.text()) == (422, True)


async def test_the_opening_sentence_is_begun_at_the_webhook_and_paid_for_once(bridge, kova):
    ticket = await ticket_for(bridge, say=f"{TEXT} Second.")
    await eventually(lambda: kova.texts == [TEXT])
    assert await is_admitted(bridge, {"ticket": ticket})
    assert kova.texts.count(TEXT) == 1


async def test_a_ticket_admits_one_stream_of_its_own_call(bridge):
    ticket = await ticket_for(bridge)
    assert await is_admitted(bridge, {"ticket": ticket})
    assert not await is_admitted(bridge, {"ticket": ticket})
    assert not await is_admitted(bridge, {"ticket": await ticket_for(bridge)}, sid="CA2")
    assert not await is_admitted(bridge, {"ticket": "guess"})


async def test_a_burst_past_the_cap_is_turned_away_at_the_webhook(kova):
    async def status(number):
        url = f"/twilio/voice?say=Hi&CallSid=CA{number}"
        async with bridge.http.get(url, headers=AS_ADMIN) as response:
            return response.status

    async with running_bridge(kova, bridge_max_calls=3) as bridge:
        assert sorted(await asyncio.gather(*map(status, range(5)))) == [200] * 3 + [503] * 2


async def test_a_signed_handshake_admits_a_stream_from_a_twiml_bin(bridge):
    signed = bridge.phone(**AS_TWILIO).credentials("wss://phone.example/twilio/stream", {})
    assert await is_admitted(bridge, {"say": TEXT}, headers=signed)
    assert not await is_admitted(bridge, {"say": TEXT})
    assert not await is_admitted(
        bridge, {"say": TEXT}, headers=signed, mediaFormat={"encoding": "audio/opus"}
    )


async def test_nothing_is_sent_before_start_and_the_wait_for_it_is_bounded(bridge, monkeypatch):
    monkeypatch.setattr(limits, "START_S", 0.3)
    async with bridge.http.ws_connect("/twilio/stream") as socket:
        await socket.send_json({"event": "connected"})
        await socket.send_json({"event": "dtmf", "dtmf": {"digit": "1"}})
        assert (await socket.receive()).type is aiohttp.WSMsgType.CLOSE


@pytest.mark.parametrize("tuned", [True, False], ids=["tuned", "plain ASGI"])
async def test_a_long_text_plays_in_real_time_until_a_key_stops_it(kova, tuned):
    text = " ".join(sentence(12, word) for word in tones.words(sentence(60)))
    assert len(text) > 5000
    async with (
        running_bridge(kova, tuned=tuned) as bridge,
        bridge.phone().dial({"say": text}) as line,
    ):
        await line.until_heard(1)
        await line.press("1")
        recording = await line.ended()
    assert (recording.clears, recording.ending) == (1, "hangup")
    assert 3 <= len(heard(recording, text)) < 12
    assert len(kova.texts) == 2


async def test_a_call_whose_stream_breaks_goes_on_after_its_last_confirmed_sentence(bridge):
    text = passage(3, words=4)
    async with bridge.phone(**AS_TWILIO).dial({"say": text}) as line:
        await line.until_heard(1.6)
        await line.handset.socket.close()
        recording = await line.ended()
    assert loses_no_word(heard(recording, text), text)
    assert heard(recording, text).count(tones.words(text)[0]) == 1
    assert (recording.streams, recording.ending) == (2, "hangup")


async def test_a_caller_who_hangs_up_is_not_called_back(bridge):
    async with bridge.phone(**AS_TWILIO).dial({"say": sentence(30)}) as line:
        await line.until_heard(0.1)
        await line.hang_up()
        assert (await line.ended()).streams == 1
    await eventually(lambda: not bridge.services.switchboard.live)
    record = await bridge.record(line.sid)
    assert (record["status"], record["ending"]) == ("completed", "left")


@pytest.mark.parametrize("trouble", ["cut", "outage"])
async def test_a_cut_socket_or_a_full_outage_loses_no_word(trouble):
    text = passage(3, words=5)
    async with (
        Kova() as kova,
        OpenAI() as spare,
        running_bridge(kova, spare, bridge_first_audio_ms=3000) as bridge,
    ):
        if trouble == "cut":
            kova.fail("cut", after_s=0.7)
        async with bridge.phone().dial({"say": text}) as line:
            if trouble == "outage":
                await line.until_heard(0.01)
                await kova.stop()
            recording = await line.ended()
    assert loses_no_word(heard(recording, text), text)
    assert recording.ending == "hangup"
    assert bool(spare.texts) is (trouble == "outage")


async def test_with_no_voice_at_all_the_caller_gets_an_apology(bridge, kova):
    kova.out_of_credit.add(kova.key)
    recording = await bridge.phone(**AS_TWILIO).call({"say": TEXT})
    assert (recording.ending, recording.audio) == ("apology", b"")


async def test_five_hundred_calls_half_of_them_reset_leave_nothing_behind(bridge):
    async def visit(number):
        sid, ticket = f"CA{number}", await ticket_for(bridge, f"CA{number}", sentence(40))
        async with bridge.http.ws_connect("/twilio/stream") as socket:
            start = {"streamSid": "MZ1", "callSid": sid, "customParameters": {"ticket": ticket}}
            await socket.send_json({"event": "start", "start": start})
            assert json.loads((await socket.receive()).data)["event"] == "media"
            if number % 2:
                await socket.send_json({"event": "stop"})
            else:
                socket._conn.transport.abort()

    await asyncio.sleep(0.1)
    tasks = len(asyncio.all_tasks())
    for first in range(0, 500, 50):
        await asyncio.gather(*map(visit, range(first, first + 50)))
    await eventually(lambda: len(asyncio.all_tasks()) <= tasks)
    assert [bridge.metric("bridge_calls_total", ending=each) for each in ("left", "lost")] == [
        250,
        250,
    ]
    assert bridge.metric("bridge_live_calls") == 0
    assert len(bridge.server.server_state.connections) <= 50  # the webhooks' own, kept alive
