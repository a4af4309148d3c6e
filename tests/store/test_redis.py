import asyncio
import contextlib

import pytest
from redis import Redis

from bridge.errors import SetupError
from bridge.store.base import StoreError
from tests.redis_server import RedisServer


@pytest.fixture
def raw(redis):
    with Redis.from_url(redis.url) as client:
        yield client


async def test_messages_cross_instances_but_not_databases(redis, opened):
    here, there, apart = [await opened(redis.url + db) for db in ("", "/0", "/1")]
    async with there.subscribe("c") as messages:
        assert not await apart.publish("c", b"stray")
        assert await here.publish("c", b"hello")
        assert await anext(messages) == b"hello"


async def test_subscriptions_share_one_connection(redis, opened, raw):
    store = await opened(redis.url)
    async with contextlib.AsyncExitStack() as stack:
        for n in range(100):
            await stack.enter_async_context(store.subscribe(str(n)))
        assert [client["sub"] for client in raw.client_list("pubsub")] == ["100"]


@pytest.mark.parametrize("leave, come_back", [("stop", "start"), ("freeze", "thaw")])
async def test_an_outage_fails_every_call_and_then_heals(redis, opened, leave, come_back):
    store = await opened(redis.url)
    async with store.subscribe("before") as before:
        getattr(redis, leave)()
        calls = [store.get("s", "k") for _ in range(1000)]
        async with asyncio.timeout(4):  # well short of the queue's own limit
            results = await asyncio.gather(*calls, return_exceptions=True)
        assert {type(result) for result in results} == {StoreError}

        async with store.subscribe("during") as during:
            getattr(redis, come_back)()
            await store.put("s", "k", b"back")
            assert await store.get("s", "k") == b"back"
            for channel, messages in [("before", before), ("during", during)]:
                while not await store.publish(channel, b"again"):
                    await asyncio.sleep(0.02)
                assert await anext(messages) == b"again"


async def test_a_restart_between_calls_goes_unnoticed(opened):
    with RedisServer(persistent=True) as redis:
        store = await opened(redis.url)
        await store.put("s", "k", b"kept", ttl_s=600)
        redis.stop()
        redis.start()
        await asyncio.sleep(0.05)
        assert await store.latest("s", 1) == [b"kept"]


async def test_a_space_that_is_never_listed_keeps_no_trace_of_dead_keys(redis, opened, raw):
    store = await opened(redis.url)
    for n in range(100):
        await store.put("tickets", f"expired{n}", b"x", ttl_s=0.02)
    await asyncio.sleep(0.04)
    for n in range(20):
        await store.put("tickets", f"taken{n}", b"x", ttl_s=60)
        await store.take("tickets", f"taken{n}")
    assert raw.keys() == [b"bridge:format"]


async def test_a_full_server_refuses_writes_and_keeps_its_values(redis, opened, raw):
    store = await opened(redis.url)
    await store.put("s", "k", b"first")
    raw.config_set("maxmemory", 1)
    with pytest.raises(StoreError, match="maxmemory"):
        await store.put("s", "k", b"second")
    assert await store.latest("s", 5) == [b"first"]


async def test_a_newer_format_is_refused(redis, opened, raw):
    raw.set("bridge:format", 2)
    with pytest.raises(SetupError, match=r"newer bridge \(format 2"):
        await opened(redis.url)


async def test_an_absent_server_is_named(redis, opened):
    redis.stop()
    with pytest.raises(SetupError, match=f"REDIS_URL.*127.0.0.1:{redis.port}"):
        await opened(redis.url)


@pytest.mark.parametrize(
    "options, cause",
    [
        (["--requirepass", "right"], "invalid username-password"),
        (["--rename-command", "AUTH", ""], "unknown command"),
    ],
)
async def test_a_refused_password_is_not_repeated(opened, options, cause):
    with RedisServer(*options) as redis, pytest.raises(SetupError, match=cause) as refusal:
        await opened(f"redis://:hunter2@127.0.0.1:{redis.port}")
    assert "hunter" not in str(refusal.value)


@pytest.mark.parametrize(
    "url",
    [
        "http://:hunter2@{server}",
        ":hunter2@{server}",
        "redis://:hunter/2@{server}",
        "redis://:hunter#2@{server}",
        "redis://:hunter2@{server}?colour=red",
    ],
)
async def test_a_malformed_url_is_explained_and_not_repeated(redis, opened, url):
    with pytest.raises(SetupError, match="REDIS_URL must look like") as refusal:
        await opened(url.format(server=f"127.0.0.1:{redis.port}"))
    assert "hunter" not in str(refusal.value)
