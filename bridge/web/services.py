"""Everything that routes use, built in one place."""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass

import aiohttp
from starlette.requests import HTTPConnection

from bridge import limits
from bridge.calls.app.driver import AppDriver
from bridge.calls.call import Exchange
from bridge.calls.drivers import Announcer, Drivers
from bridge.calls.flows.backend import Backend
from bridge.calls.flows.checks import check_environment, check_voices
from bridge.calls.flows.driver import FlowDriver
from bridge.calls.flows.loader import load_flows
from bridge.calls.flows.model import Flow
from bridge.calls.handoffs import Handoffs
from bridge.calls.outbound.dialler import Dialler
from bridge.calls.outbound.results import Results
from bridge.calls.playout.clock import Clock
from bridge.calls.records import Records
from bridge.calls.steering import Steering
from bridge.calls.switchboard import Switchboard
from bridge.engines.http import open_session
from bridge.engines.kova import SLOTS
from bridge.metrics import Metrics
from bridge.settings import Settings
from bridge.settings.tokens import derived_key
from bridge.speech.encoding import Encoders
from bridge.speech.service import open_speech, warm_up
from bridge.speech.sizes import Room
from bridge.speech.speech import Speech
from bridge.store.base import Store
from bridge.store.opening import open_store
from bridge.store.sealed import Sealed
from bridge.tasks import Tasks
from bridge.twilio.rest import Rest
from bridge.twilio.signatures import Signatures


@dataclass(frozen=True)
class Services:
    settings: Settings
    metrics: Metrics
    store: Store
    speech: Speech
    encoders: Encoders
    whole_answers: Room
    flows: dict[str, Flow]
    switchboard: Switchboard
    steering: Steering
    dialler: Dialler
    signatures: Signatures
    waiting_sockets: asyncio.Semaphore


def services_of(connection: HTTPConnection) -> Services:
    services: Services = connection.state.services
    return services


@asynccontextmanager
async def open_services(settings: Settings) -> AsyncIterator[Services]:
    flows = load_flows(settings.flows_path) if settings.flows else {}
    flow_voices = [voice for flow in flows.values() for voice in flow.voice_lines]
    metrics = Metrics()
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        store = await enter(aclosing(await open_store(settings)))
        speech = await enter(
            open_speech(settings, voices=flow_voices, slots=SLOTS, store=store, metrics=metrics)
        )
        session = await enter(open_session())
        tasks = await enter(aclosing(Tasks()))

        for flow in flows.values():
            check_voices(flow, speech.voices.resolve)
            check_environment(flow, settings.environ)
        flow_driver = FlowDriver(flows, speech, Backend(session, settings.environ))
        await flow_driver.load()
        await ready_voices(speech, [None, *settings.config.voices, *flow_voices], tasks)
        tasks.spawn(flow_driver.render())
        tasks.spawn(keep_gauges(speech))

        sealed = Sealed(store, settings.admin_token)
        app_driver = await enter(aclosing(AppDriver(settings, speech.voices, session)))
        drivers: Drivers = {"say": Announcer(speech), "flow": flow_driver, "app": app_driver}
        exchange = Exchange(speech, Clock(metrics), metrics, settings.lead_ms / 1000)
        switchboard = Switchboard(
            exchange,
            drivers,
            Handoffs(sealed, alone=not settings.redis_url),
            Records(store, settings.record_days * 24 * 3600),
            sealed,
            settings.max_calls,
        )
        tasks.spawn(switchboard.journal.keep_saving())
        steering = Steering(switchboard, sealed)
        tasks.spawn(steering.keep_answering())
        dialler = await enter(
            aclosing(build_dialler(settings, switchboard, store, sealed, session))
        )
        dialler.start()
        yield Services(
            settings,
            metrics,
            store,
            speech,
            await enter(aclosing(Encoders())),
            Room(),
            flows,
            switchboard,
            steering,
            dialler,
            Signatures(settings.twilio_auth_token),
            asyncio.Semaphore(limits.WAITING_SOCKETS),
        )


def build_dialler(
    settings: Settings,
    switchboard: Switchboard,
    store: Store,
    sealed: Sealed,
    session: aiohttp.ClientSession,
) -> Dialler:
    can_dial = settings.twilio_account_sid and settings.twilio_auth_token and settings.public_url
    key = derived_key(settings.admin_token, "results")
    results = Results(store, sealed, switchboard.records, session, key)
    carrier = Rest(settings, session) if can_dial else None
    return Dialler(carrier, switchboard, results, store, sealed, settings.admin_token)


async def ready_voices(speech: Speech, names: list[str | None], tasks: Tasks) -> None:
    """Start-up waits for an embedded voice that is in use, but not for one in reserve."""
    speakers = [speech.voices.resolve(name) for name in names]
    await warm_up(speech, [speaker.voice for speaker in speakers], progress=sys.stderr.isatty())
    tasks.spawn(warm_up(speech, [speaker.fallback for speaker in speakers], progress=False))


async def keep_gauges(speech: Speech) -> None:
    while True:
        speech.update_gauges()
        await asyncio.sleep(1)
