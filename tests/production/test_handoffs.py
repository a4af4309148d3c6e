import asyncio
import re
from contextlib import aclosing

import pytest
from msgspec.structs import replace

from bridge.calls.handoffs import Handoffs
from bridge.calls.plan import Ending, Outcome, Plan
from bridge.calls.records import Record, Records
from bridge.store.base import StoreError
from bridge.store.redis import RedisStore
from bridge.store.sealed import Sealed
from tests.harness import AS_ADMIN, passage, running_bridge
from tests.production.fleet import ROOMY, phone
from tests.standins import tones

HANGUP, TRANSFER = Ending(Outcome.HANGUP), Ending(Outcome.TRANSFER, "+15550100")


def plan(ending=None):
    return Plan(kind="flow", target="shop", sid="CA1", ending=ending)


async def save(handoffs, plan):
    handoffs.hold(plan)
    await handoffs.save([plan])


@pytest.fixture
async def store(redis):
    async with aclosing(await RedisStore.open(redis.url)) as store:
        yield Sealed(store, "secret")


async def test_a_later_stream_elsewhere_overrules_an_ending_kept_here(store):
    here, elsewhere = Handoffs(store), Handoffs(store)
    await save(here, plan(HANGUP))
    await save(elsewhere, plan(TRANSFER))
    assert (await here.load("CA1")).ending == TRANSFER


async def test_an_ending_outlasts_the_store(store, redis):
    here = Handoffs(store)
    await save(here, plan(TRANSFER))
    redis.stop()
    assert (await here.load("CA1")).ending == TRANSFER
    with pytest.raises(StoreError):
        await Handoffs(store).load("CA1")


async def test_an_ending_that_could_not_be_stored_overrules_what_was(store, redis):
    here = Handoffs(store)
    await save(here, plan())
    reader, writer = await asyncio.open_connection("127.0.0.1", redis.port)
    writer.write(b"CONFIG SET maxmemory 1\r\n")
    assert await reader.readline() == b"+OK\r\n"
    writer.close()
    with pytest.raises(StoreError):
        await save(here, plan(TRANSFER))
    assert (await here.load("CA1")).ending == TRANSFER


@pytest.fixture
async def bridges(kova, redis):
    settings = {"redis_url": redis.url, **ROOMY}
    async with running_bridge(kova, **settings) as a, running_bridge(kova, **settings) as b:
        yield a, b


async def test_a_stream_that_the_carrier_gave_up_on_yields_to_the_next_one(bridges):
    """As after a crash, the second instance knows only what the first has stored."""
    (a, b), text = bridges, passage(4, words=3)
    query = {"say": text, "CallSid": "CA1"}
    async with a.http.get("/twilio/voice", params=query, headers=AS_ADMIN) as response:
        ticket = re.search(r'value="(.+?)"', await response.text())[1]
    async with a.http.ws_connect("/twilio/stream") as stale:
        start = {"streamSid": "MZ1", "callSid": "CA1", "customParameters": {"ticket": ticket}}
        await stale.send_json({"event": "start", "start": start})
        while (message := await stale.receive_json())["event"] != "mark":
            pass
        await stale.send_json(message)
        while not (stored := await b.services.switchboard.handoffs.load("CA1")).segments_heard:
            await asyncio.sleep(0.01)
        assert stored.ending is None
        resumed = await phone(b).call(f"{b.url}/twilio/action", call_sid="CA1")
        assert not a.services.switchboard.live
    assert a.metric("bridge_calls_total", ending="hangup") == 0
    assert tones.hear(resumed.audio, "mulaw", 8000, text) == tones.words(text)[3:]


async def test_a_stream_that_ends_late_leaves_the_next_ones_record_alone(redis):
    stale = Record.of(plan(), "interrupted")
    stale.streams, stale.ending = 1, "lost"
    later = replace(stale, streams=2, status="completed", ending="hangup", final=True)
    async with aclosing(await RedisStore.open(redis.url)) as store:
        records = Records(store, 60)
        assert (await records.save([later]), await records.save([stale])) == (set(), {"CA1"})
        assert await records.load("CA1") == later
