"""Each of these also checks, as its fleet closes, that Kova never saw a tenth slot."""

import asyncio
import re
import signal

from tests.harness import AS_ADMIN, eventually, loses_no_word
from tests.production.fleet import (
    CODE,
    FAREWELL,
    GREETING,
    MENU,
    PERSON,
    SHOP,
    STORY,
    heard,
    phone,
    running_fleet,
)
from tests.standins import tones


async def press(lines, keys):
    await asyncio.gather(*(line.press(keys) for line in lines))


async def until_quiet(lines):
    await asyncio.gather(*(line.until_quiet() for line in lines))


async def ended(lines):
    async with asyncio.timeout(20):
        return [await line.ended() for line in lines]


def held_by(bridge, lines):
    sids = {line["call"] for line in bridge.logged("a call began")}
    return [line for line in lines if line.sid in sids]


async def restart(bridge):
    assert await bridge.exited() == 0
    bridge.start()
    await bridge.ready()


async def test_fifty_calls_finish_where_they_are_as_each_instance_drains(kova, redis):
    async with running_fleet(kova, redis, bridge_drain_s=60) as fleet:
        lines = await fleet.dial(50)
        assert held_by(fleet.a, lines) and held_by(fleet.b, lines)
        fleet.a.signal()
        await eventually(lambda: fleet.a.logged("draining"))
        assert (await fleet.a.status("/readyz"), await fleet.a.status("/healthz")) == (503, 200)
        assert (await phone(fleet.a).call({"say": MENU})).detail.startswith("HTTP 503")
        assert await fleet.a.metric("bridge_calls_refused_total", reason="draining") == 1
        latecomer = await phone(fleet.balancer).call({"say": MENU})
        assert heard(latecomer) == tones.words(MENU)

        await until_quiet(lines)
        fleet.b.signal()
        await press(lines, "421")
        for recording in await ended(lines):
            assert (recording.ending, recording.streams) == ("hangup", 1)
            assert heard(recording) == tones.words(f"{GREETING} {CODE} {FAREWELL}")
        assert (await fleet.a.exited(), await fleet.b.exited()) == (0, 0)


async def test_fifty_calls_are_handed_over_in_a_rolling_restart(kova, redis):
    async with running_fleet(kova, redis, bridge_drain_s=0.3) as fleet:
        lines, stories = await fleet.dial(40), await fleet.dial(10, {"say": STORY})
        moved_twice = held_by(fleet.a, lines)
        fleet.a.signal()
        await restart(fleet.a)
        await until_quiet(lines)
        await press(lines, "421")
        fleet.b.signal()
        await restart(fleet.b)

        for recording in await ended(lines):
            assert recording.ending == "hangup"
            assert loses_no_word(heard(recording), f"{GREETING} {CODE} {FAREWELL}")
        for recording in await ended(stories):
            assert recording.ending == "hangup" and loses_no_word(heard(recording), STORY)
        assert moved_twice and all(line.recording.streams == 3 for line in moved_twice)
        assert any(line.recording.streams > 1 for line in stories)
        # Four processes have run the flow, and its prompts were rendered once.
        prompts = [text for text in kova.texts if text in f"{GREETING} {MENU} {FAREWELL}"]
        assert len(prompts) == len(set(prompts)) == 5


async def test_after_kill_9_callers_resume_at_their_step_and_the_slots_come_back(kova, redis):
    async with running_fleet(kova, redis) as fleet:
        lines = await fleet.dial(6)
        await until_quiet(lines)
        await press(lines, "42")
        await until_quiet(lines)
        victims = held_by(fleet.a, lines)
        lengths = {line: len(line.recording.audio) for line in victims}
        fleet.a.signal(signal.SIGKILL)
        await eventually(lambda: all(len(line.recording.audio) > lengths[line] for line in victims))
        await until_quiet(lines)
        await press(lines, "1")

        await ended(lines)
        assert 0 < len(victims) < 6
        for line in lines:
            menu = f"{MENU} {MENU}" if line in victims else MENU
            assert heard(line.recording) == tones.words(f"{GREETING} {menu} {CODE} {FAREWELL}")
        await fleet.b.until_metric("bridge_slots", 9, engine="kova")


async def test_redis_stopping_in_mid_call_is_not_heard_and_it_all_recovers(kova, redis):
    async with running_fleet(kova, redis) as fleet:
        bridges = fleet.a, fleet.b
        leaving, transferring = await fleet.dial(2), await fleet.dial(2)
        redis.freeze()  # first it hangs, and then it is gone
        await until_quiet(leaving + transferring)
        await press(leaving, "421")
        await asyncio.sleep(1.5)
        redis.kill()
        await press(transferring, "420")

        for bridge in bridges:
            await bridge.until_metric("bridge_store_up", 0)
            assert await bridge.status("/readyz") == 200
            assert tones.hear(await bridge.speak(STORY), "pcm", 8000, STORY) == tones.words(STORY)
            assert (await phone(bridge).call({"say": MENU})).detail.startswith("HTTP 503")
        for recording in await ended(leaving):
            assert (recording.ending, recording.gaps) == ("hangup", [])
            assert heard(recording) == tones.words(f"{GREETING} {CODE} {FAREWELL}")
        for recording in await ended(transferring):
            assert (recording.ending, recording.detail) == ("transfer", PERSON)

        redis.start()
        await eventually(lambda: all(bridge.logged("Redis is back") for bridge in bridges))
        for recording in await ended(await fleet.dial(2, {"say": MENU})):
            assert (recording.ending, heard(recording)) == ("hangup", tones.words(MENU))
        await eventually(lambda: kova.open_sockets == 9)
        assert [len(bridge.logged("Redis is away")) for bridge in bridges] == [1, 1]


async def test_two_instances_act_as_one(kova, redis):
    async with running_fleet(kova, redis) as fleet:
        line = await fleet.stack.enter_async_context(phone(fleet.balancer).dial(SHOP))
        await line.until_quiet()
        other = fleet.b if held_by(fleet.a, [line]) else fleet.a
        async with other.http.get("/v1/calls", headers=AS_ADMIN) as response:
            assert [call["sid"] for call in (await response.json())["calls"]] == [line.sid]
        for command, body in [("say", {"text": MENU}), ("transfer", {"to": PERSON})]:
            url = f"/v1/calls/{line.sid}/{command}"
            async with other.http.post(url, json=body, headers=AS_ADMIN) as response:
                assert response.status == 202
        recording = await line.ended()
        assert (recording.ending, recording.detail) == ("transfer", PERSON)
        assert heard(recording) == tones.words(f"{GREETING} {MENU}")
        # The webhook, the stream and the action.
        assert [bridge is other for bridge, _ in fleet.balancer.visits] == [True, False, True]

        async with fleet.a.http.get("/twilio/voice?say=Hello", headers=AS_ADMIN) as response:
            ticket = re.search(r'value="(.+?)"', await response.text())[1]
        admitted = await asyncio.gather(*(redeem(each, ticket) for each in [fleet.a, fleet.b] * 4))
        assert sum(admitted) == 1


async def redeem(bridge, ticket):
    start = {
        "streamSid": "MZ" + "0" * 32,
        "callSid": "CA" + "0" * 32,
        "customParameters": {"ticket": ticket},
    }
    async with bridge.http.ws_connect("/twilio/stream") as socket:
        await socket.send_json({"event": "start", "start": start})
        return "media" in str((await socket.receive()).data)
