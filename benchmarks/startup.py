"""How long the bridge takes to start."""

from statistics import median

from benchmarks.options import Options
from benchmarks.servers import serving
from benchmarks.table import Row, judged


async def measure(options: Options) -> list[Row]:
    ready_s, help_s = [], []
    for _ in range(options.repeats):
        async with serving("bridge", options.wrap) as server:
            ready_s.append(server.ready_s)
            help_s.append(await server.time_command("--help"))
    return [
        row("Start to ready, with a Kova key", median(ready_s), 1),
        row("`bridge --help`", median(help_s), 0.3),
    ]


def row(measure: str, seconds: float, target_s: float) -> Row:
    return Row(measure, f"{seconds:.2f} s", "", f"under {target_s} s", judged(seconds < target_s))
