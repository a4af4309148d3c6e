"""From a key press to `clear`."""

import asyncio
import random
from functools import partial

from benchmarks.load import Load, steady_load
from benchmarks.options import Options
from benchmarks.probes import Spread, sample
from benchmarks.servers import serving
from benchmarks.table import Row, judged, noting_trouble, progress

CALLS = 400
PER_S = 15
P99_MS = 20


async def interrupt(load: Load) -> float:
    async with load.carrier.call(say=load.server.texts.sentences(2)) as phone:
        await asyncio.sleep(random.uniform(0.3, 0.7))
        return await phone.interrupt("1")


async def measure(options: Options) -> list[Row]:
    calls = options.calls or CALLS
    repeats, windows = [], []
    for _ in range(options.repeats):
        async with (
            serving("bridge", options.wrap) as server,
            steady_load(server, calls) as load,
            load.window() as window,
        ):
            repeats.append(await sample(partial(interrupt, load), PER_S, options.seconds))
        windows.append(window)
        progress(f"keys, {window}")
    spread = Spread.of(repeats)
    measure = f"Key press to `clear`, at {calls} calls"
    row = Row(measure, str(spread), "", f"p99 {P99_MS} ms", judged(spread.p99_ms <= P99_MS))
    return noting_trouble([row], windows)
