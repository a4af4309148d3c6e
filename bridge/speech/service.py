"""Builds the speech path from the settings, and takes it down again."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress

import msgspec

from bridge.engines.base import Engine, UnknownVoice, Voice
from bridge.engines.geko import Geko
from bridge.engines.kova import SLOTS, Kova
from bridge.engines.openai import OpenAICompatible
from bridge.engines.piper import Piper
from bridge.errors import SetupError
from bridge.metrics import Metrics
from bridge.settings import EMBEDDED_VOICE, Settings
from bridge.settings.reading import split_keys
from bridge.speech.shares import Shares
from bridge.speech.speech import Speech
from bridge.speech.voices import Catalog, Voices
from bridge.store.base import Store, StoreError
from bridge.store.opening import open_store
from bridge.tasks import Tasks

COMMAND_SLOTS = 2  # a short command leaves most of a key to a server that runs beside it
CATALOG_SLOTS = 1  # for one that only needs to know the voices


@asynccontextmanager
async def open_speech(
    settings: Settings,
    *,
    voices: Iterable[str | None] = (),
    slots: int = COMMAND_SLOTS,
    store: Store | None = None,
    metrics: Metrics | None = None,
) -> AsyncIterator[Speech]:
    """`voices` are those to be used beyond the settings' own; `slots` is the most a Kova key."""
    async with AsyncExitStack() as stack:
        store = store or await stack.enter_async_context(aclosing(await open_store(settings)))
        engines = build_engines(settings, voices)
        kova = engines.get("kova")
        shares = Shares(kova.budgets if isinstance(kova, Kova) else [], store, min(slots, SLOTS))
        tasks = Tasks()
        stack.push_async_callback(shares.release)
        stack.push_async_callback(tasks.aclose)
        for engine in engines.values():
            stack.push_async_callback(engine.aclose)
        if kova:
            await shares.wait_for_first()
            tasks.spawn(shares.keep_renewing())
        for outcome in await asyncio.gather(
            *(each.start() for each in engines.values()), return_exceptions=True
        ):
            if outcome:
                raise outcome

        known = Voices(settings, engines, await remember_catalogs(engines, store))
        check_voices(settings, known)
        speech = Speech(settings, engines, known, store, metrics or Metrics())
        yield await stack.enter_async_context(aclosing(speech))


async def warm_up(speech: Speech, voices: Iterable[Voice | None], *, progress: bool) -> None:
    """Load those of `voices` that are embedded, downloading each the first time."""
    for voice in dict.fromkeys(filter(None, voices)):
        if isinstance(engine := speech.engines[voice.engine], Piper):
            await engine.warm(voice.name, progress=progress)


def build_engines(settings: Settings, voices: Iterable[str | None]) -> dict[str, Engine]:
    """In the order in which a bare voice name is looked for."""
    engines: dict[str, Engine] = {}
    piper = Piper(embedded_voices([*configured_voices(settings).values(), *voices]))
    if taken := {"kova", "geko", "piper"} & set(settings.config.engines):
        raise SetupError(f"bridge.toml: [engines.{taken.pop()}] is built in; choose another name")
    if keys := split_keys(settings.kova_api_key):
        engines["kova"] = Kova(keys, settings.kova_base_url, settings.first_audio_ms / 1000)
    if keys := split_keys(settings.geko_api_key):
        engines["geko"] = Geko(keys, settings.geko_base_url, settings.geko_keep_warm)
    for name, server in settings.config.engines.items():
        key = settings.environ.get(server.key_env or "")
        engines[name] = OpenAICompatible(
            name, server.url, server.model, server.voices, server.locale, key, server.slots
        )
    return engines | {"piper": piper}


def configured_voices(settings: Settings) -> dict[str, str]:
    """Each voice that the settings name, under the place that names it."""
    places = {"BRIDGE_VOICE": settings.voice, "BRIDGE_FALLBACK_VOICE": settings.fallback_voice}
    for name, named in settings.config.voices.items():
        places[f"bridge.toml: voices.{name}.voice"] = named.voice
        places[f"bridge.toml: voices.{name}.fallback"] = named.fallback or ""
    for name, app in settings.config.apps.items():
        places[f"bridge.toml: apps.{name}.voice"] = app.voice or ""
    return {place: voice for place, voice in places.items() if voice.lower() not in ("", "none")}


def embedded_voices(names: Iterable[str | None]) -> list[str]:
    """Only voices that the operator names are downloaded, never one that a request asks for."""
    split = (name.partition(":") for name in (EMBEDDED_VOICE, *names) if name)
    return list(dict.fromkeys(voice for engine, _, voice in split if engine.lower() == "piper"))


def check_voices(settings: Settings, voices: Voices) -> None:
    for place, name in configured_voices(settings).items():
        try:
            voices.find(name)
        except UnknownVoice as error:
            raise SetupError(f"{place}: {error}") from None


async def remember_catalogs(engines: Mapping[str, Engine], store: Store) -> dict[str, Catalog]:
    """Store the catalogs that were read, and return the stored ones of those that were not."""
    remembered: dict[str, Catalog] = {}
    for name in {"kova", "geko"} & set(engines):
        with suppress(StoreError):
            if catalog := engines[name].catalog:
                await store.put("catalogs", name, msgspec.json.encode(dict(catalog)))
            elif stored := await store.get("catalogs", name):
                remembered[name] = msgspec.json.decode(stored, type=dict[str, str])
    return remembered
