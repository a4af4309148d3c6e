"""How long the bridge takes to start."""

import subprocess
from statistics import median
from time import monotonic

from benchmarks.options import Options
from benchmarks.processes import SERVER_CORE, command_on
from benchmarks.servers import BRIDGE, serving
from benchmarks.table import Row, judged


async def measure(options: Options) -> list[Row]:
    ready_s, help_s = [], []
    for _ in range(options.repeats):
        async with serving("bridge", options.wrap) as server:
            ready_s.append(server.ready_s)
        began = monotonic()
        subprocess.run(command_on(SERVER_CORE, [BRIDGE, "--help"]), check=True, capture_output=True)
        help_s.append(monotonic() - began)
    return [
        row("Start to ready, with a Kova key", median(ready_s), 1),
        row("`bridge --help`", median(help_s), 0.3),
    ]


def row(measure: str, seconds: float, target_s: float) -> Row:
    return Row(measure, f"{seconds:.2f} s", "", f"under {target_s} s", judged(seconds < target_s))
