"""What the console shows that no other route tells."""

import asyncio
import time

from msgspec import Struct
from prometheus_client import Counter
from starlette.requests import Request
from starlette.responses import Response

from bridge import limits
from bridge.speech.script import check_length
from bridge.text import Pause
from bridge.web import access
from bridge.web.bodies import Json, read_json
from bridge.web.services import services_of

UNCACHED = {"cache-control": "no-store"}
FREE_ENGINE = "piper"


class Draft(Struct):
    text: str
    voice: str | None = None


async def setup(request: Request) -> Response:
    services = services_of(request)
    settings, voices = services.settings, services.speech.voices
    default = voices.resolve().voice
    listing = voices.listing()
    if default not in listing.values():  # its engine's catalog can't be read just now
        listing[str(default)] = default
    facts = {
        "flows": {name: sorted(flow.variables) for name, flow in services.flows.items()},
        "apps": list(settings.config.apps),
        "voices": [
            {"name": name, "engine": voice.engine, "locale": voice.locale}
            for name, voice in sorted(listing.items(), key=lambda item: item[1] != default)
        ],
        "public_url": settings.public_url,
        "checks_signatures": bool(settings.twilio_auth_token),
        "token": settings.token,
    }
    return Json(facts, headers=UNCACHED)


async def status(request: Request) -> Response:
    services = services_of(request)
    speech, metrics, switchboard = services.speech, services.metrics, services.switchboard
    facts = {
        "now": time.time(),
        "instance": switchboard.instance,
        "refusal": switchboard.refusal(),
        "live_calls": len(switchboard.live),
        "max_calls": services.settings.max_calls,
        "billed": total(metrics.billed, leave_out=FREE_ENGINE),
        "saved": total(metrics.saved, leave_out=FREE_ENGINE),
        "failovers": total(metrics.failovers),
        "gaps": total(metrics.gaps),
        "first_audio": [each._asdict() for each in metrics.recent_first_audio],
        "engines": [
            {"name": name, "problem": speech.problem(name), "keys": engine.keys()}
            for name, engine in speech.engines.items()
        ],
    }
    return Json(facts, headers=UNCACHED)


async def reading(request: Request) -> Response:
    """What the engine would get. Nothing is synthesized."""
    draft = await read_json(request, Draft, limits.JSON_BYTES)
    check_length(len(draft.text))
    speech = services_of(request).speech
    segments = speech.segments(draft.text, speech.voices.resolve(draft.voice))
    return Json(
        [
            {"pause_s": each.seconds} if isinstance(each, Pause) else {"text": each.text}
            for each in await asyncio.to_thread(lambda: list(segments))
        ]
    )


def total(counter: Counter, leave_out: str = "") -> float:
    return sum(
        sample.value
        for family in counter.collect()
        for sample in family.samples
        if sample.name.endswith("_total") and sample.labels.get("engine") != leave_out
    )


routes = [
    access.route("/console/setup", ["GET"], access.admin, setup),
    access.route("/console/status", ["GET"], access.admin, status),
    access.route("/console/reading", ["POST"], access.admin, reading),
]
