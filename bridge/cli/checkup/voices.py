"""The voices, their fallbacks, and the flows that use them."""

import asyncio
from collections.abc import Iterable

from bridge.calls.flows.checks import check_environment, check_voices
from bridge.calls.flows.driver import read_recording
from bridge.calls.flows.loader import flow_files, load_flow
from bridge.calls.flows.model import Flow
from bridge.cli.checkup.report import Report, counted
from bridge.engines.piper.files import is_downloaded
from bridge.errors import BridgeError
from bridge.settings import Settings
from bridge.speech.service import configured_voices
from bridge.speech.voices import Speaker, Voices


def read_flows(settings: Settings, report: Report) -> list[Flow]:
    flows = []
    if not settings.flows:
        report.skip("BRIDGE_FLOWS is not set.")
        return []
    with report.noting():
        if not (paths := flow_files(settings.flows_path)):
            report.warn(f"BRIDGE_FLOWS: there is no .yaml file in {settings.flows_path}.")
        for path in paths:
            with report.noting():
                flows.append(load_flow(path))
    return flows


async def check_flow(flow: Flow, settings: Settings, voices: Voices | None, report: Report) -> None:
    known_problems = report.problems
    if voices:
        with report.noting():
            check_voices(flow, voices.find)
    with report.noting():
        check_environment(flow, settings.environ)
    for path in {step.play for step in flow.steps.values() if step.play}:
        with report.noting():
            await asyncio.to_thread(read_recording, path)
    if report.problems == known_problems:
        report.ok(f"{flow.path}: {counted(len(flow.steps), 'step')}.")


async def check_speakers(
    settings: Settings, voices: Voices, flow_voices: Iterable[str], unread: set[str], report: Report
) -> None:
    """`unread` are the engines whose voices could not be listed."""
    for place, name in configured_voices(settings).items():
        with report.noting(place):
            voices.find(name)
    if "kova" in unread and not settings.voice:
        report.skip("The default voice is Kova's first, and its voices could not be read.")
    speakers: dict[Speaker, str | None] = {}
    for wanted in (None, *settings.config.voices, *flow_voices):
        try:
            speakers.setdefault(voices.resolve(wanted), wanted)
        except BridgeError:
            continue  # reported with the place that names it
    for speaker, wanted in speakers.items():
        if wanted or settings.voice or "kova" not in unread:
            check_speaker(speaker, "" if wanted else " (the default)", unread, report)
    used = [voice for speaker in speakers for voice in speaker if voice]
    for name in dict.fromkeys(voice.name for voice in used if voice.engine == "piper"):
        if await asyncio.to_thread(is_downloaded, name):
            report.ok(f"piper:{name} is downloaded.")
        else:
            report.warn(
                f"piper:{name} is not downloaded. The bridge fetches it from Hugging Face as it"
                " starts, and can't speak with it until then.",
                f"Fetch it now: bridge say Hello --voice piper:{name}",
            )


def check_speaker(speaker: Speaker, role: str, unread: set[str], report: Report) -> None:
    voice, fallback = speaker
    if unknown := [each for each in speaker if each and each.engine in unread]:
        report.skip(f"{unknown[0]} can't be looked up: its engine's voices could not be read.")
    elif voice.engine == "piper":
        report.ok(f"{voice}{role} is embedded.")
    elif fallback and fallback.engine != voice.engine:
        report.ok(f"{voice}{role} falls back on {fallback}.")
    else:
        report.warn(
            f"{voice}{role} has no fallback on another engine, so callers hear nothing new while"
            f" {voice.engine} is down.",
            "Name one in BRIDGE_FALLBACK_VOICE, or as the voice's `fallback` in bridge.toml.",
        )
