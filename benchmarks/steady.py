"""CPU and memory at a fixed number of calls."""

from itertools import chain
from statistics import median

from benchmarks.comparison import cpu_ms, in_unit, ratio, side_by_side
from benchmarks.load import Window, steady_load
from benchmarks.options import Options
from benchmarks.servers import serving
from benchmarks.table import Row, judged, noting_trouble, progress

CALLS = 50


async def measure(options: Options) -> list[Row]:
    calls = options.calls or CALLS
    runs: dict[str, list[Window]] = {name: [] for name in options.servers}
    for _ in range(options.repeats):
        for name, windows in runs.items():
            async with serving(name, options.wrap) as server, steady_load(server, calls) as load:
                windows.append(await load.hold(options.seconds))
            progress(f"{name}, {windows[-1]}")

    cpu = cpu_ms(runs)
    cpu_row = side_by_side(f"CPU per call-second, at {calls} calls", in_unit(cpu, "{:.2f} ms"))
    if share := ratio(cpu):
        cpu_row = cpu_row._replace(result=f"1/{1 / share:.1f}")

    kb = {name: median(each.kb_per_call for each in windows) for name, windows in runs.items()}
    cells = in_unit(kb, "{:.0f} KB")
    if {"bridge", "bridge-no-cache"} <= kb.keys():
        cells["bridge"] += f", of which the cache is {kb['bridge'] - kb['bridge-no-cache']:.0f} KB"
    memory_row = side_by_side(f"Memory per live call, from 0 to {calls} calls", cells)
    if share := ratio(kb):
        result = f"{share:.2f}, {judged(share <= 0.5)}"
        memory_row = memory_row._replace(target="at most half", result=result)
    return noting_trouble([cpu_row, memory_row], chain(*runs.values()))
