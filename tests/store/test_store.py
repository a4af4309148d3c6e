"""What both stores promise."""

import asyncio

import pytest

from bridge import limits


@pytest.mark.parametrize("value", [b"", bytes(range(256)) * 4096], ids=["empty", "1MB"])
async def test_a_value_stays_until_it_is_taken(store, value):
    assert await store.get("s", "k") is None
    await store.put("s", "k", value)
    assert await store.get("s", "k") == value
    assert await store.take("s", "k") == value
    assert await store.take("s", "k") is None
    assert await store.latest("s", 5) == []


async def test_many_values_are_written_together(store):
    await store.put_all("s", {}, None)
    await store.put_all("s", {"a": b"1", "b": b"2"}, None)
    await store.put_all("s", {"c": b"3", "d": b"4"}, 0.01)
    await asyncio.sleep(0.03)
    assert (await store.get("s", "a"), await store.latest("s", 5)) == (b"1", [b"2", b"1"])


async def test_names_never_collide(store):
    names = [("a", "b:c"), ("a:b", "c"), ("a%3Ab", "c"), ("a", "B:c"), ("a", "'; --\0Ә*"), ("", "")]
    for name in names:
        await store.put(*name, repr(name).encode())
    assert [await store.get(*name) for name in names] == [repr(name).encode() for name in names]


async def test_an_expired_value_is_absent_to_every_method(store):
    for key in "abc":
        await store.put("s", key, b"old", ttl_s=0.01)
    await store.swap("s", "d", None, b"old", ttl_s=0.01)
    await store.put("s", "e", b"old", ttl_s=0)
    await asyncio.sleep(0.03)
    assert await store.get("s", "a") is None
    assert await store.take("s", "b") is None
    assert not await store.swap("s", "c", b"old", b"new")
    assert await store.swap("s", "c", None, b"new")
    assert await store.latest("s", 9) == [b"new"]


async def test_a_write_replaces_the_expiry(store):
    await store.put("s", "kept", b"1", ttl_s=0.05)
    await store.put("s", "kept", b"2")
    await asyncio.sleep(0.07)
    await store.put("s", "other", b"3", ttl_s=60)
    assert await store.latest("s", 9) == [b"3", b"2"]


async def test_swap_tells_empty_from_absent(store):
    assert not await store.swap("s", "k", b"", b"x")
    assert await store.swap("s", "k", None, b"")
    assert not await store.swap("s", "k", None, b"x")
    assert await store.swap("s", "k", b"", b"x")
    assert await store.get("s", "k") == b"x"


async def test_one_of_many_takers_wins_and_one_of_many_swappers(store, opened, redis_url):
    stores = [store, await opened(redis_url)] * 10
    await store.put("s", "k", b"ticket")
    assert [t for t in await asyncio.gather(*(s.take("s", "k") for s in stores)) if t] == [
        b"ticket"
    ]
    assert sum(await asyncio.gather(*(s.swap("s", "k", None, b"x") for s in stores))) == 1


async def test_latest_goes_by_the_last_write(store):
    for key in "abcd":
        await store.put("s", key, key.encode())
    await store.put("elsewhere", "z", b"z")
    await store.put("s", "a", b"A")
    await store.swap("s", "b", b"b", b"B")
    await store.swap("s", "c", b"wrong", b"C")
    assert await store.latest("s", 3) == [b"B", b"A", b"d"]
    assert await store.latest("s", 9) == [b"B", b"A", b"d", b"c"]
    assert await store.latest("s", 0) == await store.latest("s", -1) == []


async def test_latest_sees_past_many_expired_values(store):
    await store.put("s", "old", b"old", ttl_s=600)
    for n in range(1200):
        await store.put("s", str(n), b"brief", ttl_s=1)
    await asyncio.sleep(1.02)
    assert await store.latest("s", 2) == [b"old"]


async def test_a_burst_of_a_thousand(store):
    keys = [str(n) for n in range(1000)]
    await asyncio.gather(*(store.put("s", key, key.encode(), 60) for key in keys))
    taken = await asyncio.gather(*(store.take("s", key) for key in keys))
    assert taken == [key.encode() for key in keys]


async def test_a_cancelled_call_leaves_no_answer_for_the_next(store):
    await store.put("s", "a", b"a")
    await store.put("s", "b", b"b")
    for turns in range(20):
        task = asyncio.create_task(store.get("s", "a"))
        for _ in range(turns):
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        assert await store.get("s", "b") == b"b"


async def test_messages_reach_present_subscribers_in_order(store):
    assert not await store.publish("c", b"early")
    async with store.subscribe("c") as first:
        async with store.subscribe("c") as second:
            assert not await store.publish("other", b"stray")
            assert await store.publish("c", b"1")
            assert await anext(second) == b"1"
        assert await store.publish("c", b"2")
        assert [await anext(first), await anext(first)] == [b"1", b"2"]
    assert not await store.publish("c", b"late")


async def test_a_subscriber_that_never_reads_holds_up_no_other(store):
    async with store.subscribe("c"), store.subscribe("c") as messages:
        for n in range(limits.UNREAD_MESSAGES + 5):
            await store.publish("c", b"%d" % n)
            assert await anext(messages) == b"%d" % n
