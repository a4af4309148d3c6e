"""One `bridge serve` process: its start, its signals and its logs."""

import asyncio
import math
import resource
import signal
import socket
import sys
from pathlib import Path

import aiohttp
import pytest

from tests.harness import environment, eventually, loses_no_word, passage
from tests.processes import BridgeProcess
from tests.production.fleet import ROOMY, phone
from tests.standins import tones

TEXT = "One two three four five six."
LONG = passage(20)
PROCFILE = Path(__file__).parents[2] / "Procfile"


async def test_a_response_finishes_after_sigterm(kova):
    kova.speed = 1.2
    async with BridgeProcess(environment(kova, bridge_drain_s=20)) as bridge:
        async with bridge.vapi(LONG) as response:
            bridge.signal()
            await eventually(lambda: bridge.logged("draining"))
            kova.speed = math.inf
            assert tones.hear(await response.read(), "pcm", 8000, LONG) == tones.words(LONG)
        assert await bridge.exited(within_s=10) == 0


async def test_a_response_that_outlasts_the_deadline_is_visibly_cut_off(kova):
    kova.speed = 1.2
    async with BridgeProcess(environment(kova)) as bridge:
        async with bridge.vapi(LONG) as response:
            bridge.signal()
            with pytest.raises(aiohttp.ClientPayloadError):
                await response.read()
        assert await bridge.exited() == 0
        assert bridge.logged("responses were cut off at the deadline")[0]["count"] == 1
        assert not [line for line in bridge.logs if line["level"] == "error"]


async def test_a_call_waits_out_the_restart_of_a_lone_bridge(kova):
    text = passage(3, words=4)
    async with (
        BridgeProcess(environment(kova, **ROOMY)) as bridge,
        phone(bridge).dial({"say": text}) as line,
    ):
        await line.until_heard(0.1)
        bridge.signal()
        assert await bridge.exited() == 0
        bridge.start()
        recording = await line.ended()
    assert (recording.ending, recording.streams) == ("hangup", 2)
    assert loses_no_word(tones.hear(bytes(recording.audio), "mulaw", 8000, text), text)


async def test_a_signal_during_start_up_exits_cleanly():
    connected = asyncio.Event()

    async def say_nothing(reader, writer):
        connected.set()
        await reader.read()
        writer.close()

    async with await asyncio.start_server(say_nothing, "127.0.0.1", 0) as silent:
        url = f"http://127.0.0.1:{silent.sockets[0].getsockname()[1]}"
        settings = environment(kova_api_key="kova_sk_standin", kova_base_url=url)
        async with BridgeProcess(settings, wait=False) as bridge:
            await eventually(connected.is_set, 25)
            with pytest.raises(aiohttp.ClientConnectorError):  # so a balancer tries another
                await bridge.status("/readyz")
            bridge.signal(signal.SIGINT)
            assert (await bridge.exited(), bridge.output, bridge.errors) == (0, "", "")


async def test_a_port_that_is_taken_is_named(kova):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        async with BridgeProcess(environment(kova), "--port", port, wait=False) as bridge:
            assert await bridge.exited() == 1
            assert f"127.0.0.1:{port}: Address already in use. Choose" in bridge.errors


@pytest.mark.skipif(sys.platform != "linux", reason="reads another process's limits")
async def test_a_low_file_limit_is_raised_as_far_as_it_goes_and_reported(kova):
    command = "sh", "-c", "ulimit -Sn 200 && ulimit -Hn 900 && exec bridge serve"
    async with BridgeProcess(environment(kova), command=command) as bridge:
        assert resource.prlimit(bridge.process.pid, resource.RLIMIT_NOFILE) == (900, 900)
        [warning] = bridge.logs
        assert "ulimit -n" in warning["event"]
        assert (warning["limit"], warning["needed"]) == (900, 2600)


async def test_an_aborted_response_and_a_bad_request_are_each_one_line_of_json(kova):
    kova.fail("cut", after_s=0.6)
    kova.fail("refuse", times=None)
    async with BridgeProcess(environment(kova)) as bridge:
        with pytest.raises(aiohttp.ClientPayloadError):
            await bridge.speak(TEXT)
        reader, writer = await asyncio.open_connection("127.0.0.1", bridge.port)
        writer.write(b"This is not HTTP\r\n\r\n")
        assert (await reader.read()).startswith(b"HTTP/1.1 400")
        writer.close()

        assert len(bridge.logged("a response was aborted")) == 1
        assert len(bridge.logged("Invalid HTTP request received.")) == 1
        assert all({"level", "timestamp"} <= line.keys() for line in bridge.logs)
        assert "ASGI" not in bridge.errors and "three" not in bridge.errors


async def test_the_procfile_runs_under_honcho(kova):
    honcho = "honcho", "--procfile", str(PROCFILE), "start"
    settings = environment(kova, dyno="web.1", pythonunbuffered=1)
    async with BridgeProcess(settings, command=honcho) as platform:
        try:
            assert tones.hear(await platform.speak(TEXT), "pcm", 8000, TEXT) == tones.words(TEXT)
        finally:
            platform.signal()  # only honcho knows the bridge's process group
            await platform.exited()
        assert "web.1 stopped (rc=" in platform.output
        assert '"event": "draining"' in platform.output
