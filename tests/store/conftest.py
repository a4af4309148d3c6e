import contextlib

import pytest

from bridge.settings import Settings
from bridge.store.opening import open_store
from tests.redis_server import RedisServer


@pytest.fixture
def redis():
    with RedisServer() as server:
        yield server


@pytest.fixture
async def opened(tmp_path):
    """Opens stores, on Redis if given a URL, and closes them after the test."""
    async with contextlib.AsyncExitStack() as stack:

        async def opened(redis_url=""):
            store = await open_store(Settings(data_dir=str(tmp_path), redis_url=redis_url))
            return await stack.enter_async_context(contextlib.aclosing(store))

        yield opened


@pytest.fixture(params=["sqlite", "redis"])
def redis_url(request):
    return request.getfixturevalue("redis").url if request.param == "redis" else ""


@pytest.fixture
async def store(redis_url, opened):
    return await opened(redis_url)
