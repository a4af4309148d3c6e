import math
import os

import pytest
from hypothesis import settings

from tests.harness import running_bridge
from tests.standins.kova import Kova

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

SETTINGS = ("KOVA_", "GEKO_", "BRIDGE_", "TWILIO_", "REDIS_URL", "PORT", "DYNO", "WEB_CONCURRENCY")


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio", {"use_uvloop": True}


@pytest.fixture(autouse=True)
def no_real_settings(monkeypatch, tmp_path):
    """Keep the developer's keys, `.env` and data out of every test."""
    for name in [name for name in os.environ if name.startswith(SETTINGS)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("BRIDGE_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
async def kova():
    """A Kova that answers at once."""
    async with Kova(speed=math.inf, first_audio_s=0) as kova:
        yield kova
    assert kova.violations == []


@pytest.fixture
async def bridge(kova):
    """A bridge that a busy machine can't push into failing over."""
    async with running_bridge(kova, bridge_first_audio_ms=10_000) as bridge:
        yield bridge
