import argparse
import asyncio
import gc
import json
import os
import re
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, chdir, redirect_stdout
from io import StringIO
from pathlib import Path
from statistics import mean

import uvloop

from benchmarks.processes import ROOT, USER_SETTINGS
from benchmarks.soak.traffic import Thrifty, Traffic
from benchmarks.soak.vitals import GROWTH_MB, Vitals
from tests.faults.business import Business
from tests.faults.entrances import Visitor
from tests.harness import environment, eventually
from tests.processes import BridgeProcess
from tests.standins.kova import Kova
from tests.standins.openai import OpenAI

CACHE_MB = 8  # full within seconds, so that growth after that is a leak
FAILURES_SHOWN = 5
CONFIG = """
[apps.orders]
url = "{app_url}"

[engines.spare]
url = "{spare_url}/v1"
model = "tts-1"
voices = ["alloy"]
key_env = "SPARE_KEY"
slots = 200
"""


@asynccontextmanager
async def serving(kova: Kova, spare: OpenAI, business: Business) -> AsyncIterator[BridgeProcess]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        business.write_flow(Path("flows"), wait_s=5)
        Path("bridge.toml").write_text(CONFIG.format(app_url=business.app_url, spare_url=spare.url))
        settings = environment(
            kova, spare, spare_key=spare.key, bridge_flows="flows", bridge_cache_mb=CACHE_MB
        )
        command = sys.executable, "-m", "bridge", "serve"
        async with BridgeProcess(settings | {"PYTHONPATH": str(ROOT)}, command=command) as bridge:
            await eventually(lambda: bridge.logged("the flows' prompts are rendered"))
            yield bridge


async def soak(minutes: float, seed: int, callers: int) -> tuple[dict[str, object], list[str]]:
    """The figures, and what is wrong."""
    async with (
        Kova() as kova,
        OpenAI(rate=16_000, choose_fault=lambda _: spare.syntheses.clear()) as spare,
        Business() as business,
        serving(kova, spare, business) as bridge,
    ):
        traffic = Traffic(Visitor(bridge, business, Thrifty), kova, seed)
        vitals = Vitals(bridge, kova, business)
        await asyncio.sleep(2)  # the gauges are a second behind
        at_rest = await vitals.in_use()
        gc.freeze()
        began_at, own_s, its_s = time.monotonic(), time.process_time(), cpu_s(vitals)
        await asyncio.gather(traffic.run(callers, minutes * 60), vitals.watch(minutes * 60))
        took_s = time.monotonic() - began_at
        own_s, its_s = time.process_time() - own_s, cpu_s(vitals) - its_s
        leaks = await vitals.leaks(at_rest)
        failovers = {
            to: int(await bridge.metric("bridge_failovers_total", to=to))
            for to in ("retry", "fallback")
        }
        bridge.signal()
        exit_code = await bridge.exited()
        crashes = [line for line in bridge.errors.splitlines() if is_crash(line)]
        failures = [with_log(each, bridge) for each in traffic.tally.failures[:FAILURES_SHOWN]]

    tally, (early_mb, late_mb) = traffic.tally, vitals.memory_mb()
    figures = {
        "Run": f"{minutes:g} min, seed {seed}",
        "Calls at once, mean": f"{mean(sample.calls for sample in vitals.steady):.0f}",
        "Calls and requests": listed(tally.visits),
        "Turned away as overloaded": tally.turned_away,
        "Faults": listed(tally.faults),
        "Failovers": listed(failovers),
        "Words heard": tally.words,
        "Lost a word or ended wrongly": len(tally.failures),
        "Calls with a gap": tally.calls_with_gaps,
        "Memory, halfway and at the end": f"{early_mb:.0f} MB, {late_mb:.0f} MB",
        "Left over": listed(leaks) or "nothing",
        "CPU, bridge and driver": f"{its_s / took_s:.0%}, {own_s / took_s:.0%} of a core",
    }
    problems = [*failures, *crashes[:FAILURES_SHOWN]]
    problems += kova.violations[:FAILURES_SHOWN]
    checks = {
        "no word was heard": not tally.words,
        f"memory grew by over {GROWTH_MB} MB": late_mb - early_mb > GROWTH_MB,
        "something leaked": leaks,
        f"the bridge exited with {exit_code}": exit_code,
    }
    return figures, problems + [problem for problem, failed in checks.items() if failed]


def cpu_s(vitals: Vitals) -> float:
    return sum(vitals.process.cpu_times()[:2])


def with_log(failure: str, bridge: BridgeProcess) -> str:
    sid = re.search(r"CA[0-9a-f]{32}", failure)
    return "\n  ".join(
        [failure, *(line for line in bridge.errors.splitlines() if sid and sid[0] in line)]
    )


def is_crash(line: str) -> bool:
    return not line.startswith("{") or "exception" in json.loads(line)


def listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count}" for name, count in sorted(counts.items()))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak")
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--calls", type=int, default=200, help="at once")
    options = parser.parse_args()
    if options.minutes < 1:
        parser.error("--minutes must be at least 1, for memory to level off")
    for name in [name for name in os.environ if name.startswith(USER_SETTINGS)]:
        del os.environ[name]
    with redirect_stdout(StringIO()):  # `BridgeProcess` prints the end of its log
        figures, problems = uvloop.run(soak(options.minutes, options.seed, options.calls))
    for name, figure in figures.items():
        print(f"{name:<32}{figure}")
    for problem in problems:
        print(f"FAILED: {problem}", file=sys.stderr)
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
