import math

import pytest

from tests.redis_server import RedisServer
from tests.standins.kova import Kova


@pytest.fixture
async def kova():
    async with Kova(speed=math.inf, first_audio_s=0) as kova:
        yield kova


@pytest.fixture
def redis():
    with RedisServer() as redis:
        yield redis
