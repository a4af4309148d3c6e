"""What a flow repeats on a new stream, and what it must not. In virtual time."""

import asyncio
from contextlib import asynccontextmanager
from pathlib import Path

import msgspec
import pytest

from bridge.calls.flows.backend import BackendError
from bridge.calls.flows.driver import FlowDriver
from bridge.calls.flows.loader import load_flow
from bridge.calls.plan import Ending, Outcome, Plan
from tests.scripted import Studio
from tests.virtual_time import virtual_time

SHOP = """
steps:
  menu: {keys: {1: pay}, timeout: 60, retries: 0}
  pay:
    say: Please wait while we take your payment now.
    request: {url: "http://shop/pay", method: POST, into: receipt}
    next: thanks
    otherwise: sorry
  thanks: {say: "Receipt {receipt.name}.", next: menu}
  sorry: {say: Sorry., next: menu}
"""
BANK = """
steps:
  pin:
    say: Code.
    collect: {into: pin, max: 4, secret: true}
    retries: 0
    next: check
    otherwise: pin
  check: {request: {url: "http://bank/check/{pin}"}, next: menu}
  menu: {keys: {1: pay, 2: rest}, timeout: 60, retries: 0}
  pay:
    say: Please wait while we take your payment now.
    request: {url: "http://bank/pay/{pin}", method: POST}
    next: AFTER
  rest: {keys: {1: pin}, timeout: 60, retries: 0}
"""


class Backend:
    def __init__(self, takes_s=0.0, fails=False):
        self.takes_s, self.fails = takes_s, fails
        self.paths, self.keys = [], []

    async def ask(self, request, values, key):
        self.paths.append(request.url.url(values).split("/", 3)[3])
        self.keys.append(key)
        await asyncio.sleep(self.takes_s)
        if self.fails:
            raise BackendError("the backend answered with HTTP 500")
        return {"name": "seven"}


class Caller:
    """One call, with nothing but the encoded plan passing from stream to stream."""

    def __init__(self, studio, driver):
        self.studio, self.driver = studio, driver
        self.saved = msgspec.msgpack.encode(Plan(kind="flow", target="line", sid="CA1"))

    async def stream(self, *script, crash=False):
        """Press keys and wait seconds, then break. Returns the steps that the stream entered."""
        plan = msgspec.msgpack.decode(self.saved, type=Plan)
        self.driver.check(plan)
        async with self.studio.call(plan, self.driver.drive) as (call, line):
            for item in script:
                for key in item if isinstance(item, str) else "":
                    call.on_key(key)
                await asyncio.sleep(0.1 if isinstance(item, str) else item)
            call.drop(Outcome.LOST)
            self.ending = await line.running
        if not crash:
            self.saved = msgspec.msgpack.encode(plan)
        return [event.step for event in call.record.timeline if event.event == "step"]


@asynccontextmanager
async def calling(source, backend, after="menu"):
    Path("line.yaml").write_text(source.replace("AFTER", after))
    async with Studio(fallback=False) as studio:
        flows = {"line": load_flow(Path("line.yaml"))}
        yield Caller(studio, FlowDriver(flows, studio.speech, backend))


@pytest.mark.parametrize(
    ("fails", "then", "said"), [(False, "thanks", "Receipt seven."), (True, "sorry", "Sorry.")]
)
@virtual_time
async def test_a_request_that_has_ended_is_not_sent_again(fails, then, said):
    async with calling(SHOP, backend := Backend(fails=fails)) as caller:
        assert await caller.stream("1") == ["menu", "pay"]
        assert await caller.stream(0.1) == ["pay"]
        assert await caller.stream(10) == ["pay", then, "menu"]
        assert said in caller.studio.main.texts
    assert backend.paths == ["pay"]


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize("crash", [False, True])
@virtual_time
async def test_a_repeat_has_the_same_key_and_a_later_visit_has_another(crash, fails):
    async with calling(SHOP, backend := Backend(takes_s=1, fails=fails)) as caller:
        await caller.stream("1", crash=crash)
        await caller.stream("1" if crash else "", 10)
        await caller.stream("1", 10, "1")
    first, repeat, second, third = backend.keys
    assert first == repeat
    assert len({first, second, third}) == 3


@virtual_time
async def test_a_secret_is_never_in_the_plan():
    async with calling(BANK, backend := Backend()) as caller:
        await caller.stream("7391", "1")
    assert backend.paths == ["check/7391", "pay/7391"]
    assert b"7391" not in caller.saved


@virtual_time
async def test_a_secret_that_is_still_needed_is_collected_and_checked_again():
    async with calling(BANK, backend := Backend()) as caller:
        await caller.stream("7391")
        assert await caller.stream("2222", "1") == ["pin", "check", "menu", "pay"]
    assert backend.paths == ["check/7391", "check/2222", "pay/2222"]


@pytest.mark.parametrize(("key", "steps"), [("2", ["rest"]), ("1", ["pay", "rest"])])
@virtual_time
async def test_a_secret_that_is_no_longer_needed_is_not_asked_for(key, steps):
    async with calling(BANK, Backend(), after="rest") as caller:
        await caller.stream("7391", key)
        assert await caller.stream(10) == steps


@virtual_time
async def test_asking_for_a_secret_again_never_leads_back_through_a_post():
    source = BANK.replace('check/{pin}"', 'check/{pin}", method: POST')
    async with calling(source, backend := Backend()) as caller:
        await caller.stream("7391")
        assert await caller.stream(0.1) == ["pin"]
        assert await caller.stream("7391") == ["pin", "menu"]
        assert await caller.stream("7391", "1") == ["pin", "menu", "pay"]
        assert await caller.stream("7391", 10) == ["pin", "pay", "menu"]
    assert backend.paths == ["check/7391", "pay/7391"]


@virtual_time
async def test_a_post_in_flight_keeps_its_key_while_its_secret_is_asked_for():
    async with calling(BANK, backend := Backend(takes_s=1)) as caller:
        await caller.stream("7391", 2, "1")
        await caller.stream("7391", 10)
    assert backend.paths[1:] == ["pay/7391"] * 2
    assert backend.keys[1] == backend.keys[2]


@virtual_time
async def test_a_caller_who_does_not_give_the_secret_again_after_a_post_gets_the_fallback():
    async with calling(BANK, Backend()) as caller:
        await caller.stream("7391", "1", 10)
        await caller.stream(10)
    assert caller.ending == Ending(Outcome.FAILED)


@virtual_time
async def test_secrets_are_asked_for_in_order_with_any_that_their_prompts_need():
    source = """
    steps:
      card: {collect: {into: card, max: 2, secret: true}, next: pin}
      pin: {say: "Code for {card}.", collect: {into: pin, max: 2, secret: true}, next: open}
      open: {request: {url: "http://bank/open", method: POST}, next: menu}
      menu: {keys: {1: pay}}
      pay: {request: {url: "http://bank/pay/{pin}", method: POST}}
    """
    async with calling(source, backend := Backend()) as caller:
        await caller.stream("11", "22")
        assert await caller.stream("11", "22", "1") == ["card", "pin", "menu", "pay"]
    assert backend.paths == ["open", "pay/22"]
