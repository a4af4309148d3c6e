import asyncio
import signal

from tests.harness import environment, eventually, passage
from tests.processes import BridgeProcess
from tests.production.fleet import ROOMY, phone
from tests.standins import tones

LONG = passage(20)


async def readiness(bridge):
    async with bridge.http.get("/readyz") as response:
        return (await response.json())["status"]


async def until(bridge, status):
    async with asyncio.timeout(15):
        while await readiness(bridge) != status:
            await asyncio.sleep(0.02)


async def starve(bridge):
    """Give it a tenth of the time."""
    while True:
        try:
            bridge.signal(signal.SIGSTOP)
            await asyncio.sleep(0.18)
        finally:
            bridge.signal(signal.SIGCONT)
        await asyncio.sleep(0.02)


async def test_a_late_clock_turns_new_calls_away_before_a_live_one_suffers(kova):
    async with (
        BridgeProcess(environment(kova, **ROOMY)) as bridge,
        phone(bridge).dial({"say": LONG}) as line,
    ):
        await line.until_heard(0.3)
        starving = asyncio.create_task(starve(bridge))
        try:
            await until(bridge, "overloaded")
            refused = await phone(bridge).call({"say": "Hello."})
        finally:
            starving.cancel()
            await asyncio.wait([starving])
        assert refused.detail.startswith("HTTP 503") and "overloaded" in refused.detail
        await line.hang_up()
        await until(bridge, "ready")

        words = tones.hear(bytes(line.recording.audio), "mulaw", 8000, LONG)
        assert words and words == tones.words(LONG)[: len(words)] and not line.recording.gaps


async def test_the_cap_turns_new_calls_away_and_a_second_signal_waits_for_none(kova):
    settings = environment(kova, bridge_max_calls=1, bridge_drain_s=60)
    async with BridgeProcess(settings) as bridge, phone(bridge).dial({"say": LONG}) as line:
        await line.until_heard(0.1)
        assert await readiness(bridge) == "full"
        assert (await bridge.status("/readyz"), await bridge.status("/readyz?busy=ok")) == (
            503,
            200,
        )
        assert (await phone(bridge).call({"say": "Hello."})).detail.startswith("HTTP 503")
        assert await bridge.speak("Vapi still works.")

        bridge.signal()
        await eventually(lambda: bridge.logged("draining"))
        assert await bridge.status("/readyz?busy=ok") == 503
        bridge.signal()
        assert await bridge.exited() == 128 + signal.SIGTERM
