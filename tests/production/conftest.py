import pytest

from tests.redis_server import RedisServer


@pytest.fixture
def redis():
    with RedisServer() as redis:
        yield redis
