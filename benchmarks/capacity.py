"""The most calls that one core carries with no fault, and the CPU that each then takes."""

from dataclasses import dataclass
from statistics import median_low

from benchmarks.comparison import cpu_ms, in_unit, ratio, side_by_side
from benchmarks.load import Window, steady_load
from benchmarks.options import Options
from benchmarks.servers import serving
from benchmarks.table import Row, judged, progress

GUESSES = {"bridge": 1150, "pipecat-20": 100, "pipecat-40": 150}
FIRST_STEP = 1.25
RESOLUTION = 1.08
TIMES = 8


@dataclass
class Bracket:
    passed: Window | None = None
    failed: Window | None = None

    @property
    def calls(self) -> int:
        return self.passed.calls if self.passed else 0

    @property
    def is_tight(self) -> bool:
        return bool(self.failed) and self.failed.calls <= self.calls * RESOLUTION + 1

    @property
    def is_servers_limit(self) -> bool:
        return bool(self.passed and self.failed) and not self.failed.generator_is_limit

    def next_calls(self, step: float) -> int:
        if self.passed and self.failed:
            return (self.calls + self.failed.calls) // 2
        return round(self.calls * step) if self.passed else max(1, round(self.failed.calls / step))

    def __str__(self) -> str:
        if not self.passed:
            return f"under {self.failed.calls}: {self.failed.verdict}"
        if not self.failed:
            return f"at least {self.calls} (no trial failed)"
        if self.failed.generator_is_limit:
            return f"at least {self.calls} (the generator was the limit)"
        return f"{self.calls} ({self.failed.calls} failed)"


async def search(name: str, calls: int, step: float, options: Options) -> Bracket:
    """Step away from `calls`, further each time, until the outcome changes; then bisect."""
    bracket = Bracket()
    for _ in range(options.trials):
        async with serving(name, options.wrap) as server, steady_load(server, calls) as load:
            window = await load.hold(options.seconds, until_fault=True)
        progress(f"{name}, {window}")
        if window.is_clean:
            bracket.passed = window
        else:
            bracket.failed = window
        if bracket.is_tight:
            break
        calls, step = bracket.next_calls(step), step**1.5
    return bracket


async def measure(options: Options) -> list[Row]:
    found: dict[str, list[Bracket]] = {name: [] for name in options.servers if name in GUESSES}
    for _ in range(options.repeats):
        for name, brackets in found.items():
            if brackets:
                start = brackets[-1].calls or brackets[-1].next_calls(FIRST_STEP), RESOLUTION
            else:
                start = options.calls or GUESSES[name], FIRST_STEP
            brackets.append(await search(name, *start, options))
    return [cpu_row(found), calls_row(found)]


def cpu_row(found: dict[str, list[Bracket]]) -> Row:
    cpu = cpu_ms({name: [each.passed for each in found[name] if each.passed] for name in found})
    row = side_by_side("CPU per call-second, near capacity", in_unit(cpu, "{:.2f} ms"))
    if share := ratio(cpu):
        result = f"1/{1 / share:.1f}, {judged(share <= 1 / TIMES)}"
        return row._replace(target=f"at most 1/{TIMES}", result=result)
    return row


def calls_row(found: dict[str, list[Bracket]]) -> Row:
    middle = {name: median_bracket(brackets) for name, brackets in found.items()}
    row = side_by_side("Calls on one core with no gap", in_unit(middle, "{}"))
    if times := ratio({name: bracket.calls for name, bracket in middle.items()}):
        # A lower bound can prove a pass only for the bridge, and a miss only for Pipecat.
        certain = middle["pipecat-20" if times >= TIMES else "bridge"].is_servers_limit
        result = f"{times:.1f} times, {judged(times >= TIMES) if certain else '**not shown**'}"
        return row._replace(target=f"at least {TIMES} times", result=result)
    return row


def median_bracket(brackets: list[Bracket]) -> Bracket:
    calls = median_low(each.calls for each in brackets)
    return next(each for each in brackets if each.calls == calls)
