"""The checks in order. Each goes ahead with whatever the earlier ones could establish."""

import secrets
from contextlib import AsyncExitStack, aclosing

from bridge.cli.checkup.address import Address
from bridge.cli.checkup.capacity import Capacity
from bridge.cli.checkup.keys import Keys
from bridge.cli.checkup.report import Report
from bridge.cli.checkup.trial import Trial
from bridge.cli.checkup.voices import check_flow, check_speakers, read_flows
from bridge.engines.base import Engine, Voice
from bridge.engines.http import open_session
from bridge.engines.kova import Kova
from bridge.settings import Settings
from bridge.settings.tokens import PLATFORMS
from bridge.speech.service import build_engines
from bridge.speech.voices import Voices
from bridge.store.base import Store, StoreError
from bridge.store.opening import open_store

PROBE_S = 60


async def examine(settings: Settings, report: Report, trial: Trial | None) -> None:
    """With no `trial`, nothing is spoken."""
    async with AsyncExitStack() as stack:
        session = await stack.enter_async_context(open_session())

        report.section("Store")
        store = await check_store(settings, stack, report)

        report.section("Keys")
        keys = Keys(settings, session, report, live=trial is not None)
        await keys.check_kova(store)
        await keys.check_geko()
        await keys.check_twilio()

        report.section("Flows and voices")
        flows = read_flows(settings, report)
        flow_voices = [voice for flow in flows for voice in flow.voice_lines]
        # Kova's is never started: its pool would take more slots than the checks need.
        engines: dict[str, Engine] = {}
        with report.noting():
            engines = build_engines(settings, flow_voices)
        for engine in engines.values():
            stack.push_async_callback(engine.aclose)
        voices = Voices(settings, engines, keys.catalogs) if engines else None
        for flow in flows:
            await check_flow(flow, settings, voices, report)
        if voices:
            unread = ({"kova", "geko"} & engines.keys()) - keys.catalogs.keys()
            await check_speakers(settings, voices, flow_voices, unread, report)
            for name in settings.config.engines:
                await keys.check_server(engines[name])
        else:
            report.skip("The voices can't be looked up until that is put right.")

        report.section("Public URL")
        address = Address(settings, session, report)
        await address.check(store)

        if trial and keys.proven:
            voice = Voice("kova", next(iter(keys.catalogs["kova"])), Kova.locale)
            capacity = Capacity(
                keys.proven[0], voice, trial, settings.first_audio_ms / 1000, report
            )
            await capacity.measure(may_fill=not address.may_be_another_bridge)


async def check_store(settings: Settings, stack: AsyncExitStack, report: Report) -> Store | None:
    if settings.redis_url:
        place, fix = "Redis", "Check REDIS_URL, and that Redis is running and has room."
    else:
        place = f"SQLite in {settings.data_dir}"
        fix = "Set BRIDGE_DATA_DIR to a local folder that this user can write to."
    with report.noting(fix=fix):
        store = await stack.enter_async_context(aclosing(await open_store(settings)))
        key = secrets.token_hex(8)
        await store.put("doctor", key, b"probe", PROBE_S)
        if await store.take("doctor", key) != b"probe":
            raise StoreError(f"{place} lost a value that was just written")
        report.ok(f"{place} can be written and read.")
        if not settings.redis_url and any(map(settings.environ.get, PLATFORMS)):
            report.warn(
                "This platform's disk does not outlast a deploy, so stored prompts are paid for"
                " again and instances can't share a key.",
                "Set REDIS_URL, or keep one instance with BRIDGE_DATA_DIR on a volume.",
            )
        return store
    return None
