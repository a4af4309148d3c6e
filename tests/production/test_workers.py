import asyncio
import math
import os
import signal
import sys
from pathlib import Path

import pytest

from tests.harness import environment, eventually, passage
from tests.processes import BridgeProcess
from tests.standins import tones

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="--workers needs Linux")

TEXT = "One two three four five six."
LONG = passage(20)


def two_workers(kova, redis, *, wait=True, **given):
    settings = environment(
        kova, redis_url=redis.url, bridge_drain_s=20, bridge_first_audio_ms=9000, **given
    )
    return BridgeProcess(settings, "--workers", 2, wait=wait)


def open_files(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


def is_gone(pid):
    try:
        return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return True


async def test_workers_say_that_they_need_redis(kova):
    async with BridgeProcess(environment(kova), "--workers", 2, wait=False) as bridge:
        assert await bridge.exited() == 1
        assert "--workers needs REDIS_URL" in bridge.errors


async def test_a_fault_in_the_settings_is_reported_once(kova, redis):
    async with two_workers(kova, redis, wait=False, bridge_voice="kova:nobody") as bridge:
        assert await bridge.exited() == 1
        assert bridge.errors.count("BRIDGE_VOICE") == 1 and "Traceback" not in bridge.errors
        assert bridge.output == ""


async def test_workers_share_connections_slots_and_metrics_and_a_dead_one_is_replaced(kova, redis):
    async with two_workers(kova, redis) as bridge:
        await bridge.until_metric("bridge_slots", 9, engine="kova")
        await eventually(lambda: kova.open_sockets == 9)
        before = {pid: open_files(pid) for pid in bridge.children}
        connections = [await asyncio.open_connection("127.0.0.1", bridge.port) for _ in range(200)]
        await eventually(lambda: all(open_files(pid) > had + 50 for pid, had in before.items()))
        for _, writer in connections:
            writer.close()

        for _ in range(30):
            await bridge.speak(TEXT)
        assert kova.texts == [TEXT, TEXT]  # each worker has a cache of its own
        assert [await bridge.metric("bridge_sentences_total") for _ in range(8)] == [30] * 8

        victim, survivor = before
        os.kill(victim, signal.SIGKILL)
        await eventually(lambda: len(bridge.children - {victim}) == 2)
        assert survivor in bridge.children
        assert bridge.logged("a worker ended, and will be replaced")[0]["worker"] == victim
        async with asyncio.timeout(20):
            while len(kova.texts) < 3:  # until the newcomer speaks
                await bridge.speak(TEXT)
                await asyncio.sleep(0.1)
        await bridge.until_metric("bridge_slots", 9, engine="kova")
        assert await bridge.metric("bridge_sentences_total") > 30
        assert bridge.output.count("is ready") == 1
        assert kova.count_429 == 0


@pytest.mark.parametrize("way", ["supervisor", "group", "kill"])
async def test_one_signal_drains_every_worker(kova, redis, way):
    kova.speed = 1.2
    async with two_workers(kova, redis) as bridge, bridge.vapi(LONG) as response:
        workers = bridge.children
        bridge.signal(signal.SIGKILL if way == "kill" else signal.SIGTERM, group=way == "group")
        await eventually(lambda: len(bridge.logged("draining")) == 2)
        kova.speed = math.inf
        assert tones.hear(await response.read(), "pcm", 8000, LONG) == tones.words(LONG)
        assert await bridge.exited() == (-signal.SIGKILL if way == "kill" else 0)
        await eventually(lambda: all(map(is_gone, workers)))


async def test_a_second_signal_ends_every_worker_now(kova, redis):
    kova.speed = 1.2
    async with two_workers(kova, redis) as bridge, bridge.vapi(LONG):
        workers = bridge.children
        bridge.signal(signal.SIGINT, group=True)
        await eventually(lambda: bridge.logged("draining"))
        bridge.signal(signal.SIGINT, group=True)
        assert await bridge.exited() == 130
        assert all(map(is_gone, workers))
