import os

import pytest
from hypothesis import settings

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
