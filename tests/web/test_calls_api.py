import math
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.harness import AS_ADMIN, AS_CLIENT, eventually, running_bridge, sentence
from tests.standins import tones
from tests.standins.kova import Kova

LONG = sentence(40)
FLOW = """
steps:
  pin: {say: Your PIN., collect: {into: pin, max: 4, secret: true}, next: seat}
  seat: {collect: {into: seat, max: 2}, next: echo}
  echo: {say: "{pin:digits}"}
"""
FORMAT_1 = b"""{"sid": "CA1", "status": "%b", "direction": "inbound", "from": "+15550123",
"to": "+15550199", "kind": "flow", "name": "shop", "started_at": 1700000000.0,
"ended_at": 1700000009.5, "ending": "lost", "instance": "0a1b2c3d4e5f",
"values": {"number": "1234"}, "timeline": [{"at_s": 0.0, "event": "connected"}],
"speaking": null}"""


@pytest.fixture
async def start():
    Path("flows").mkdir()
    Path("flows/seat.yaml").write_text(FLOW)
    async with Kova(speed=math.inf, first_audio_s=0) as kova:
        yield lambda: running_bridge(kova, bridge_flows="flows", bridge_first_audio_ms=10_000)


@pytest.fixture
async def bridge(start):
    async with start() as bridge:
        yield bridge


async def steer(bridge, sid, verb, headers=AS_ADMIN, **body):
    async with bridge.http.post(f"/v1/calls/{sid}/{verb}", json=body, headers=headers) as response:
        return response.status


async def test_a_record_keeps_no_secret_and_survives_a_restart(start):
    async with start() as bridge, bridge.phone().dial({"flow": "seat"}) as line:
        await line.until_heard(0.1)
        await line.press("739142")
        await line.ended()
        fresh = await bridge.record(line.sid)
    async with start() as bridge:
        kept = await bridge.record(line.sid)
    for record in (fresh, kept):
        assert (record["status"], record["values"]) == ("completed", {"seat": "42"})
        timeline = record["timeline"]
        assert [e["step"] for e in timeline if e["event"] == "step"] == ["pin", "seat", "echo"]
        assert [e["key"] for e in timeline if "key" in e] == ["42"]
        assert [e.get("text") for e in timeline if e["event"] == "said"] == ["Your PIN.", None]


@pytest.mark.parametrize(("days", "status"), [(6.9, 200), (7.1, 404)])
async def test_a_record_expires(bridge, monkeypatch, days, status):
    recording = await bridge.phone().call({"say": "Hi."})
    await eventually(lambda: not bridge.services.switchboard.live)
    later = time.time() + days * 24 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    async with bridge.http.get(f"/v1/calls/{recording.sid}", headers=AS_ADMIN) as response:
        assert response.status == status


@pytest.mark.parametrize(
    ("stored", "shown"), [(b"completed", "completed"), (b"interrupted", "failed")]
)
async def test_a_format_1_record_opens(bridge, stored, shown):
    await bridge.services.store.put("calls", "CA1", FORMAT_1 % stored)
    record = await bridge.record("CA1")
    assert (record["status"], record["values"]) == (shown, {"number": "1234"})


@pytest.mark.parametrize(
    ("verb", "body", "status"),
    [("hangup", {}, "completed"), ("transfer", {"to": "+15550177"}, "transferred")],
)
async def test_a_live_call_is_steered(bridge, verb, body, status):
    async with bridge.phone().dial({"flow": "seat"}) as line:
        await line.until_heard(0.1)
        assert await steer(bridge, line.sid, "say", text=LONG) == 202
        assert await steer(bridge, line.sid, "clear") == 202
        assert await steer(bridge, line.sid, "say", text="Goodbye now.") == 202
        assert await steer(bridge, line.sid, verb, **body) == 202
        assert await steer(bridge, line.sid, "say", text="Too late.") == 409
        recording = await line.ended()
    heard = tones.hear(recording.audio, "mulaw", 8000, f"your pin goodbye now {LONG}")
    assert heard[-2:] == ["goodbye", "now"] and len(heard) < 20
    assert (recording.ending, recording.detail) == (verb, body.get("to", ""))
    assert (await bridge.record(line.sid))["status"] == status


async def test_a_caller_who_leaves_before_a_transfer_was_not_transferred(bridge):
    async with bridge.phone().dial({"say": LONG}) as line:
        await line.until_heard(0.1)
        assert await steer(bridge, line.sid, "transfer", to="+15550177") == 202
        await line.hang_up()
        await eventually(lambda: not bridge.services.switchboard.live)
    record = await bridge.record(line.sid)
    assert (record["status"], record["ending"]) == ("completed", "left")


@pytest.mark.parametrize("status", ["completed", "busy", "no-answer", "failed"])
async def test_a_transfer_that_nobody_takes_is_apologized_for(bridge, status):
    async def twiml(url, **fields):
        fields["CallSid"] = line.sid
        async with bridge.http.post(url, data=fields, headers=AS_ADMIN) as response:
            return ElementTree.fromstring(await response.text())

    async with bridge.phone().dial({"flow": "seat"}) as line:
        await line.until_heard(0.1)
        await steer(bridge, line.sid, "transfer", to="+15550177")
        await line.ended()
    action = (await twiml("/twilio/action")).find("Dial").get("action")
    verbs = [verb.tag for verb in await twiml(action, DialCallStatus=status)]
    last = (await bridge.record(line.sid))["timeline"][-1]
    if status == "completed":
        assert (verbs, last["event"]) == (["Hangup"], "ended")
    else:
        assert (verbs, last["detail"]) == (["Say", "Hangup"], f"Nobody took the transfer: {status}")


async def test_a_call_whose_process_died_is_not_listed_as_live(bridge):
    await bridge.services.store.put("calls", "CA1", FORMAT_1 % b"in-progress")
    async with bridge.phone().dial({"say": LONG}) as line:
        await line.until_heard(0.3)
        async with bridge.http.get("/v1/calls", headers=AS_ADMIN) as response:
            listed = {call["sid"]: call["status"] for call in (await response.json())["calls"]}
    assert listed == {"CA1": "interrupted", line.sid: "in-progress"}


async def test_bad_commands_leave_the_call_alone(bridge):
    async with bridge.phone().dial({"say": LONG}) as line:
        await line.until_heard(0.1)
        assert await steer(bridge, line.sid, "hangup", AS_CLIENT) == 401
        assert await steer(bridge, "CA404", "hangup") == 404
        assert await steer(bridge, line.sid, "say") == 422
        assert await steer(bridge, line.sid, "say", text="Hi.", voice="nobody") == 422
        assert await steer(bridge, line.sid, "say", text="a" * 50_001) == 422
        assert await steer(bridge, line.sid, "transfer", to="reception") == 422
        assert (await bridge.record(line.sid))["status"] == "in-progress"
        await line.hang_up()
        await eventually(lambda: not bridge.services.switchboard.live)
    assert await steer(bridge, line.sid, "clear") == 409
