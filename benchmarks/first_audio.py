"""How soon audio starts: for new sentences, and for those that the bridge already holds."""

import asyncio
from collections import defaultdict
from functools import partial
from statistics import median
from time import monotonic

from benchmarks import vapi
from benchmarks.load import Load, steady_load
from benchmarks.options import Options
from benchmarks.probes import Spread, sample
from benchmarks.processes import BenchmarkError
from benchmarks.servers import serving
from benchmarks.table import Row, judged, noting_trouble, progress
from benchmarks.texts import subject

CALLS = 100
PER_S = 10
DIRECT_PER_S = 2  # each holds one of a key's nine slots for about two seconds
MEDIAN_MS, P99_MS = 5, 20
ENGINE_MS, TIMES_SOONER = 185, 50
CACHED = "Please hold the line."
FLOW = {"flows/greeting.yaml": "steps:\n  greeting:\n    say: Thanks for calling.\n"}
HELD = {
    "vapi cached": "a cached sentence, Vapi",
    "twilio cached": "a cached sentence, Twilio, from `start`",
    "twilio pinned": "a pinned sentence, Twilio, from `start`",
}


async def new_sentences(load: Load, seconds: float) -> dict[str, list[float]]:
    """Each sample is a time to first audio, less what the engine took over that very sentence."""
    server = load.server

    async def through_vapi(direct: bool) -> tuple[str, float]:
        text = server.texts.sentence()
        return text, (await vapi.ask(server, text, direct=direct)).first_s

    async def through_twilio() -> tuple[str, float]:
        text = server.texts.sentence()
        began = monotonic()  # before the webhook, which is when synthesis can start
        async with load.carrier.call(say=text) as phone:
            return text, phone.first_audio_at - began

    series = await asyncio.gather(
        sample(partial(through_vapi, True), DIRECT_PER_S, seconds),
        sample(partial(through_vapi, False), PER_S, seconds),
        sample(through_twilio, PER_S, seconds),
    )
    async with server.http.get(f"{server.engine_url}/own-times") as response:
        own_s = await response.json()
    direct, bridged, twilio = (
        [first_s - own_s[subject(text)] for text, first_s in samples] for samples in series
    )
    hop_s = median(direct)  # what Vapi would pay for HTTP with no bridge
    return {
        "direct": [first_s for _, first_s in series[0]],
        "vapi": [added_s - hop_s for added_s in bridged],
        "twilio": twilio,
    }


async def held_sentences(load: Load, seconds: float) -> dict[str, list[float]]:
    server = load.server

    async def through_vapi() -> float:
        return (await vapi.ask(server, CACHED)).first_s

    async def through_twilio(**query: str) -> float:
        async with load.carrier.call(**query) as phone:
            return phone.first_audio_at - phone.started_at

    async with load.carrier.call(say=CACHED) as phone:
        await asyncio.gather(through_vapi(), phone.closed.wait())
    probes = [
        through_vapi,
        partial(through_twilio, say=CACHED),
        partial(through_twilio, flow="greeting"),
    ]
    series = await asyncio.gather(*(sample(probe, PER_S, seconds) for probe in probes))
    served = partial((await server.metrics()).total, "first_audio_seconds_count")
    if served(source="cache") < 2 * len(series[0]) or served(source="pinned") < len(series[0]):
        raise BenchmarkError("sentences that should have been cached or pinned were not")
    return dict(zip(HELD, series, strict=True))


async def measure(options: Options) -> list[Row]:
    calls = options.calls or CALLS
    repeats, windows = defaultdict(list), []
    for _ in range(options.repeats):
        async with (
            serving("bridge", options.wrap, {"BRIDGE_FLOWS": "flows"}, FLOW) as server,
            steady_load(server, calls) as load,
            load.window() as window,
        ):
            series = await new_sentences(load, options.seconds)
            series |= await held_sentences(load, options.seconds / 2)
        windows.append(window)
        progress(f"first audio, {window}")
        for name, samples in series.items():
            repeats[name].append(samples)
    spreads = {name: Spread.of(each) for name, each in repeats.items()}

    def added(measure: str, spread: Spread, peer: str = "") -> Row:
        met = spread.median_ms <= MEDIAN_MS and spread.p99_ms <= P99_MS
        measure = f"First audio added to the engine's own, {measure}, at {calls} calls"
        target = f"median {MEDIAN_MS} ms, p99 {P99_MS} ms"
        return Row(measure, str(spread), peer, target, judged(met))

    def held(measure: str, spread: Spread) -> Row:
        times = ENGINE_MS / spread.median_ms
        target = f"{TIMES_SOONER} times sooner than {ENGINE_MS} ms"
        result = f"{times:.0f} times, {judged(times >= TIMES_SOONER)}"
        return Row(f"First audio for {measure}", str(spread), "", target, result)

    rows = [
        added("Vapi", spreads["vapi"], f"the stand-in's endpoint, in all: {spreads['direct']}"),
        added("Twilio, from the webhook", spreads["twilio"]),
        *(held(measure, spreads[name]) for name, measure in HELD.items()),
    ]
    return noting_trouble(rows, windows)
