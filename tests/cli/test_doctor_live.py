import asyncio
import math
import re
from dataclasses import replace

import pytest

from tests.cli.test_doctor_support import BRIEF, checkup
from tests.harness import eventually, running_bridge, sentence
from tests.standins.kova import Kova
from tests.standins.vendor import Fault

INSTANT = {"speed": math.inf, "first_audio_s": 0}


def number(pattern, found):
    return float(re.search(pattern, found.text)[1])


async def measure_held(kova):
    """Measure with the key's nine sentences held mid-way until one too many has been tried."""

    def hold(synthesis):
        filling = synthesis.text == BRIEF.sentence and kova.open_sockets >= 9
        return Fault("stall", after_s=0.5) if filling else None

    async def let_go():
        await eventually(lambda: kova.active >= 9, 60)
        refused = kova.count_429
        await eventually(lambda: kova.count_429 > refused or kova.sockets_opened > 10, 60)
        await eventually(lambda: kova.count_429 > refused or kova.texts[-1] != BRIEF.sentence)
        await eventually(lambda: kova.open_sockets == 9)
        await asyncio.sleep(0.1)
        kova.heal()

    kova.choose_fault = hold
    async with asyncio.TaskGroup() as group:
        group.create_task(let_go())
        return await checkup(kova, BRIEF)


@pytest.mark.parametrize("idle_holds_slot", [True, False])
@pytest.mark.parametrize("full_as_frame", [True, False])
async def test_it_tells_how_the_budget_works(idle_holds_slot, full_as_frame):
    modes = {"idle_holds_slot": idle_holds_slot, "full_as_frame": full_as_frame}
    async with Kova(speed=math.inf, first_audio_s=0.05, **modes) as kova:
        found = await measure_held(kova)
    assert f"An idle socket holds {'a' if idle_holds_slot else 'no'} slot" in found.text
    assert ("with an error frame" if full_as_frame else "with HTTP 429") in found.text
    assert not (found.problems or kova.violations)
    assert kova.billed_chars <= BRIEF.kova_chars(1)


async def test_a_larger_budget_proves_nothing_about_idle_sockets():
    async with Kova(speed=math.inf, first_audio_s=0.05, slots=20) as kova:
        found = await measure_held(kova)
    assert "Whether an idle socket holds a slot is unknown" in found.text
    assert "A full budget" not in found.text


@pytest.mark.parametrize("full_as_frame", [True, False])
async def test_a_smaller_budget_carries_fewer_speakers(full_as_frame):
    async with Kova(slots=4, full_as_frame=full_as_frame, **INSTANT) as kova:
        found = await checkup(kova, BRIEF)
    assert "warning The key was full at 4 sockets" in found.text
    assert "at least 8 simultaneous speakers" in found.text


async def test_where_no_limit_is_found_it_says_at_least():
    async with Kova(speed=8, first_audio_s=0.25, chunk_s=0.2, times_restart_at_flush=True) as kova:
        found = await checkup(kova, replace(BRIEF, sentence=sentence(8), stacks=(1, 16)))
    assert "at least 144 simultaneous speakers; no limit was found" in found.text
    assert number(r"First audio: (\d+) ms", found) >= 245
    assert "Chunk size: 200 ms" in found.text
    assert "stays open for at least 0.1 s" in found.text
    assert kova.peak_contexts_per_socket >= 16


async def test_contexts_that_share_a_socket_s_speed_show_a_limit():
    async with Kova(speed=6, first_audio_s=0.05, shared_throughput=True) as kova:
        found = await checkup(kova, replace(BRIEF, sentence=sentence(6), stacks=(1, 2, 16, 32)))
    assert "at least 18 simultaneous speakers, and fewer than 144" in found.text
    assert "32 contexts" not in found.text  # nothing more is spent past the limit


async def test_contexts_that_wait_their_turn_show_a_limit():
    async with Kova(**INSTANT) as kova:
        kova.choose_fault = lambda _: Fault("stall", for_s=3) if len(kova.texts) == 5 else None
        found = await checkup(kova, BRIEF, bridge_first_audio_ms=2000)
    assert "at least 9 simultaneous speakers, and fewer than 18" in found.text


async def test_slow_first_audio_is_a_warning():
    async with Kova(speed=math.inf, first_audio_s=0.25) as kova:
        found = await checkup(kova, BRIEF, bridge_first_audio_ms=200)
    assert "warning First audio" in found.text


async def test_it_sees_an_idle_socket_closed():
    async with Kova(idle_timeout_s=1.5, **INSTANT) as kova:
        found = await checkup(kova, replace(BRIEF, idle_s=30))
    assert 0.5 < number(r"closed after ([\d.]+) s", found) < 30


async def test_a_network_without_websockets_is_a_problem():
    async with Kova(websockets=False, **INSTANT) as kova:
        found = await checkup(kova, BRIEF)
    assert "HTTP 403" in found.problem
    assert "simultaneous" not in found.text


@pytest.mark.parametrize("fault", ["cut", "error", "malformed", "no_audio"])
async def test_a_broken_measurement_gives_no_figure(fault):
    async with Kova(**INSTANT) as kova:
        kova.choose_fault = lambda each: Fault(fault) if each.text == BRIEF.sentence else None
        found = await checkup(kova, BRIEF)
        await eventually(lambda: not kova.open_sockets)
    assert "The measurement broke off" in found.problem
    assert "simultaneous" not in found.text


async def test_a_running_bridge_gives_up_one_slot_and_is_never_refused():
    async with Kova(**INSTANT) as kova, running_bridge(kova, bridge_first_audio_ms=9000) as bridge:
        await eventually(lambda: kova.open_sockets == 9)
        examining = asyncio.create_task(checkup(kova, BRIEF))
        (key,), fewest, count = bridge.services.speech.engines["kova"].budgets, 9, 0
        while not examining.done():
            assert await bridge.speak(f"Number {(count := count + 1)}.")
            fewest = min(fewest, key.allowed)
            await asyncio.sleep(0.1)
        found = await examining
    assert (fewest, kova.count_429) == (8, 0)
    assert "a running bridge is using the key" in found.text
    assert "at least 18 simultaneous speakers" in found.text
