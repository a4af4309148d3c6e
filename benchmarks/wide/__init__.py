"""Each feature, small and large, beside calls that it must not disturb."""

import asyncio
import itertools
import math
from statistics import median
from typing import NamedTuple

from benchmarks.load import Load, Window, steady_load
from benchmarks.options import Options
from benchmarks.servers import serving
from benchmarks.table import judged, progress
from benchmarks.wide import calls, speech
from benchmarks.wide.case import LIVE_CALLS, Case

CALLS = 100
ABOUT = 1.5  # how far the time may outgrow the input
JOB_S = 90
AFTERMATH_S = 0.5  # a gap shows only once the phone's lead has run out


class Row(NamedTuple):
    feature: str
    small: str = ""
    large: str = ""
    time_ratio: str = ""
    input_ratio: str = ""
    calls_beside_it: str = ""
    worst_clock_lateness: str = ""
    result: str = ""


class Run(NamedTuple):
    size: int
    seconds: float
    window: Window


async def measure(options: Options) -> list[Row]:
    rows = []
    for case in (*speech.CASES, *calls.cases()):
        if options.cases and not any(word.lower() in case.name.lower() for word in options.cases):
            continue
        try:
            rows.append(row(case, *await run_sizes(case, options)))
        except Exception as error:
            progress(f"{case.name}: {type(error).__name__}: {error}")
            rows.append(Row(case.name, result="**failed**"))
    return rows


async def run_sizes(case: Case, options: Options) -> list[Run]:
    beside = options.calls or CALLS
    if case.unit == LIVE_CALLS:
        loads = [(math.ceil(size * beside / CALLS),) * 2 for size in case.sizes]
    else:
        loads = [(beside, size) for size in case.sizes]
    runs = []
    for live, group in itertools.groupby(loads, key=lambda load: load[0]):
        async with (
            case.stage() as stage,
            serving("bridge", options.wrap, *stage) as server,
            steady_load(server, live) as load,
        ):
            runs += [await run(case, load, size, options) for _, size in group]
    return runs


async def run(case: Case, load: Load, size: int, options: Options) -> Run:
    times: list[float] = []
    async with load.window() as window:
        while len(times) < options.repeats and sum(times) < options.seconds:
            times.append(await asyncio.wait_for(case.job(load, size), JOB_S))
        await asyncio.sleep(AFTERMATH_S)
    progress(f"{case.name}, {size:,} {case.unit}: {median(times):.3f} s beside {window}")
    return Run(size, median(times), window)


def row(case: Case, small: Run, large: Run) -> Row:
    times, inputs = large.seconds / small.seconds, large.size / small.size
    worse = max(large.window, small.window, key=lambda window: window.faults.total())
    lateness_s = max(small.window.clock_lateness_s, large.window.clock_lateness_s)
    return Row(
        case.name,
        *(f"{each.size:,} {case.unit}: {each.seconds * 1000:,.1f} ms" for each in (small, large)),
        f"{times:,.1f}",
        f"{inputs:,.0f}",
        f"{worse.calls}: {worse.verdict}",
        f"under {lateness_s * 1000:g} ms" if math.isfinite(lateness_s) else "over 1 s",
        judged(times <= ABOUT * inputs and not worse.faults),
    )
