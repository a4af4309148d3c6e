"""Flows on a call, in virtual time. Their requests and prompts are in test_flow_service.py."""

import asyncio
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from bridge.calls.flows.driver import FlowDriver
from bridge.calls.flows.loader import load_flow
from bridge.calls.plan import Ending, Outcome, Plan
from bridge.tasks import now
from tests.scripted import Studio
from tests.standins import tones
from tests.virtual_time import virtual_time

BANK = """
variables: [name]
start: hello
steps:
  hello: {say: Welcome everyone., next: menu}
  menu:
    say: Choose wisely.
    keys: {1: pin, 2: greet, 0: person}
    retries: 1
    otherwise: goodbye
  pin:
    say: Type quietly.
    collect: {into: pin, min: 4, max: 4, secret: true}
    next: check
    otherwise: goodbye
  check:
    branch: {on: pin, cases: {"0042": echo}}
    otherwise: goodbye
  echo: {say: "Code {pin:digits}."}
  greet: {say: "Hello {name}.", voice: spare-voice}
  person: {say: Hold on., transfer: +15550100}
  goodbye: {say: Goodbye.}
"""
WORDS = "welcome everyone choose wisely type quietly code zero four two hello ann hold on goodbye"


@asynccontextmanager
async def calling(source=BANK, **plan):
    Path("line.yaml").write_text(source)
    async with Studio(fallback=False) as studio:
        driver = FlowDriver({"line": load_flow(Path("line.yaml"))}, studio.speech, backend=None)
        plan = Plan(kind="flow", target="line", **{"values": {"name": "Ann"}} | plan)
        async with studio.call(plan, driver.drive) as (call, line):
            yield studio, call, line


async def press(call, keys, after_s=0):
    await asyncio.sleep(after_s)
    for key in keys:
        call.on_key(key)


@virtual_time
async def test_silence_repeats_the_menu_with_timeouts_counted_from_its_end():
    async with calling() as (_, _, line):
        assert await line.running == Ending(Outcome.HANGUP)
    assert line.heard(WORDS) == tones.words(
        "Welcome everyone. Choose wisely. Choose wisely. Goodbye."
    )
    assert [round(each) for each in line.silences] == [0, 5, 5]


@virtual_time
async def test_a_wrong_key_repeats_the_menu_and_a_transfer_waits_for_its_prompt():
    async with calling() as (_, call, line):
        await press(call, "90", after_s=3)
        await press(call, "0", after_s=2)
        assert await line.running == Ending(Outcome.TRANSFER, "+15550100")
        assert now() >= line.dry_at
    assert line.heard(WORDS)[2:] == tones.words("Choose wisely. Choose wisely. Hold on.")


@virtual_time
async def test_keys_typed_ahead_skip_the_prompts_that_they_answer():
    async with calling() as (studio, call, line):
        await press(call, "10042#", after_s=0.5)
        await line.running
    assert line.heard(WORDS) == tones.words("Welcome. Code zero zero four two.")
    assert not [text for text in studio.main.texts if text in ("Choose wisely.", "Type quietly.")]


@virtual_time
async def test_a_secret_is_in_no_record_even_while_it_is_read_back():
    async with calling() as (_, call, line):
        await press(call, "10042", after_s=0.1)
        await asyncio.sleep(1.5)
        speaking = call.snapshot()
        await line.running
    assert speaking.speaking is not None
    assert not [word for word in ("0042", "four") if word in f"{speaking} {call.snapshot()}"]


@virtual_time
async def test_a_likely_next_prompt_is_ready_in_its_own_voice_before_the_key():
    async with calling() as (studio, call, line):
        await asyncio.sleep(3)
        assert studio.spare.texts == ["Hello Ann."]
        await press(call, "2")
        await asyncio.sleep(0.001)
        assert line.heard(WORDS)[4] == "hello"


@virtual_time
async def test_a_value_is_never_markup():
    async with calling(values={"name": '<break time="9s"/>'}, step="greet") as (studio, _, line):
        await line.running
    assert "break" in studio.spare.texts[0]
    assert line.silences == []


@pytest.mark.parametrize(("step", "first"), [("person", "hold"), ("removed", "welcome")])
@virtual_time
async def test_a_resumed_call_starts_at_its_step(step, first):
    async with calling(step=step) as (_, _, line):
        await line.running
    assert line.heard(WORDS)[0] == first


@virtual_time
async def test_a_step_counts_as_done_only_once_it_has_been_heard():
    async with calling() as (_, call, line):
        await asyncio.sleep(0.7)
        assert len(line.audio) == 4800  # all of it is sent
        call.drop(Outcome.LOST)
        await line.running
    assert call.plan.step == "hello"


@pytest.mark.parametrize(("times", "word"), [("all day", "hello"), ("closed", "goodbye")])
@virtual_time
async def test_opening_hours_choose_the_step(times, word):
    source = f"""
    start: hours
    steps:
      hours:
        hours: {{zone: Asia/Almaty, times: {{daily: {times}}}, open: day, closed: night}}
      day: {{say: Hello.}}
      night: {{say: Goodbye.}}
    """
    async with calling(source) as (_, _, line):
        await line.running
    assert line.heard(WORDS) == [word]


@virtual_time
async def test_steps_that_keep_failing_end_the_call_instead_of_spinning():
    source = """
    variables: [name]
    start: menu
    steps:
      menu: {say: "Hello {name.first}.", keys: {1: menu}, otherwise: menu}
    """
    async with calling(source) as (_, _, line):
        assert await line.running == Ending(Outcome.FAILED)
