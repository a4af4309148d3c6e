import asyncio
from contextlib import aclosing

import pytest

from bridge.calls.handoffs import Handoffs
from bridge.calls.plan import Ending, Outcome, Plan
from bridge.store.base import StoreError
from bridge.store.redis import RedisStore
from bridge.store.sealed import Sealed

HANGUP, TRANSFER = Ending(Outcome.HANGUP), Ending(Outcome.TRANSFER, "+15550100")


def plan(ending=None):
    return Plan(kind="flow", target="shop", sid="CA1", ending=ending)


@pytest.fixture
async def store(redis):
    async with aclosing(await RedisStore.open(redis.url)) as store:
        yield Sealed(store, "secret")


async def test_a_later_stream_elsewhere_overrules_an_ending_kept_here(store):
    here, elsewhere = Handoffs(store), Handoffs(store)
    await here.save(plan(HANGUP))
    await elsewhere.save(plan(TRANSFER))
    assert (await here.load("CA1")).ending == TRANSFER


async def test_an_ending_outlasts_the_store(store, redis):
    here = Handoffs(store)
    await here.save(plan(TRANSFER))
    redis.stop()
    assert (await here.load("CA1")).ending == TRANSFER
    with pytest.raises(StoreError):
        await Handoffs(store).load("CA1")


async def test_an_ending_that_could_not_be_stored_overrules_what_was(store, redis):
    here = Handoffs(store)
    await here.save(plan())
    reader, writer = await asyncio.open_connection("127.0.0.1", redis.port)
    writer.write(b"CONFIG SET maxmemory 1\r\n")
    assert await reader.readline() == b"+OK\r\n"
    writer.close()
    with pytest.raises(StoreError):
        await here.save(plan(TRANSFER))
    assert (await here.load("CA1")).ending == TRANSFER
