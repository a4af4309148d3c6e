"""Two bridges on one Redis behind a balancer, and a flow to call on them."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from bridge.twilio.phone import Phone
from tests.harness import ADMIN_TOKEN, environment, passage
from tests.processes import BridgeProcess
from tests.production.balancer import Balancer
from tests.standins import tones

GREETING = passage(2, 3, "greet")
MENU = "Choose now."
FAREWELL = passage(2, 3, "bye")
STORY = passage(4, 3)
PERSON = "+15550100"
FLOW = f"""
start: greet
steps:
  greet:
    say: {GREETING}
    collect: {{into: code, min: 2, max: 2, timeout: 60}}
    next: menu
  menu:
    say: {MENU}
    keys: {{1: farewell, 0: person}}
    timeout: 60
  farewell:
    say: Code {{code:digits}}. {FAREWELL}
  person:
    transfer: "{PERSON}"
"""
SHOP = {"flow": "shop"}
CODE = "Code four two."  # after keying 42

# With these, a busy machine's stalls don't sound like the faults that the tests listen for.
ROOMY = {"bridge_lead_ms": 2000, "bridge_first_audio_ms": 9000}


def phone(server):
    return Phone(server.url, admin_token=ADMIN_TOKEN, buffer_ms=200)


def heard(recording):
    vocabulary = " ".join([GREETING, MENU, CODE, FAREWELL, STORY])
    return tones.hear(bytes(recording.audio), "mulaw", 8000, vocabulary)


@dataclass
class Fleet:
    a: BridgeProcess
    b: BridgeProcess
    balancer: Balancer
    stack: AsyncExitStack

    async def dial(self, count, target=SHOP):
        """Calls that are all being spoken to. They come in turn to each bridge."""
        lines = []
        for _ in range(count):
            lines.append(await self.stack.enter_async_context(phone(self.balancer).dial(target)))
            while not (lines[-1].handset or lines[-1].recording.ending):
                await asyncio.sleep(0.002)
            self.balancer.skip_turn()
        await asyncio.gather(*(line.until_heard(0.01) for line in lines))
        return lines


@asynccontextmanager
async def running_fleet(kova, redis, **given):
    Path("flows").mkdir()
    Path("flows/shop.yaml").write_text(FLOW)
    settings = environment(kova, redis_url=redis.url, bridge_flows="flows", **ROOMY | given)
    async with AsyncExitStack() as stack:
        a, b = [await stack.enter_async_context(BridgeProcess(settings, wait=False)) for _ in "ab"]
        await a.ready()
        await b.ready()
        yield Fleet(a, b, await stack.enter_async_context(Balancer(a, b)), stack)
    assert (max(kova.peak_slots.values()), kova.count_429) == (9, 0), "Kova saw a tenth slot"
