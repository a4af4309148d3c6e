import asyncio
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing, suppress
from string import ascii_letters

import structlog

from bridge.engines.base import (
    Audio,
    Busy,
    EngineError,
    Event,
    KeyStatus,
    Refused,
    Request,
    UnknownVoice,
)
from bridge.engines.http import open_session, reaching
from bridge.engines.kova import wire
from bridge.engines.kova.client import Client, refuse_redirects
from bridge.engines.kova.key import Key
from bridge.engines.kova.throughput import Throughput
from bridge.engines.turns import Turns
from bridge.errors import SetupError
from bridge.tasks import Tasks, backoff

log = structlog.get_logger()

START_S = 3.0
CATALOG_S = 10.0
REFRESH_S = 300.0
IMPOSSIBLE_LETTER_S = 0.01  # speech takes about six times as long


class Kova:
    """A pool of sockets over one key or several. Contexts spread over them, then stack."""

    name = "kova"
    locale = "en-US"
    patience_s = 5.0
    reroutes = True

    def __init__(self, keys: list[str], base_url: str, first_audio_s: float = 0.7) -> None:
        self.first_audio_s = first_audio_s
        self.catalog: Mapping[str, str] | None = None
        self._session = open_session(refuse_redirects)
        self._turns = Turns(self._can_answer)
        self._tasks = Tasks()
        throughput = Throughput()
        self.budgets = [
            Key(
                Client(self._session, base_url, secret, f"key {number}"),
                throughput,
                self._turns.advance,
            )
            for number, secret in enumerate(keys, 1)
        ]

    async def start(self) -> None:
        keys = [key for key in self.budgets if key.allowed]
        outcomes = await asyncio.gather(*(self._read_catalog(key, START_S) for key in keys))
        for key, error in zip(keys, outcomes, strict=True):
            if isinstance(error, wire.KeyRejected):
                raise SetupError(
                    f"Kova rejected {key.label} of KOVA_API_KEY. Check that it starts with kova_sk_"
                    " and has not been revoked."
                )
        for key in self.budgets:
            self._tasks.spawn(key.keep_connected())
        self._tasks.spawn(self._refresh_catalog())
        with suppress(TimeoutError):
            async with asyncio.timeout(START_S):
                for key, error in zip(keys, outcomes, strict=True):
                    if error is None:
                        await key.connected_once.wait()

    async def aclose(self) -> None:
        await self._tasks.aclose()
        await self._session.close()

    def keys(self) -> list[KeyStatus]:
        return [key.status() for key in self.budgets]

    async def synthesize(self, request: Request) -> AsyncGenerator[Event, None]:
        await self._turns.wait(request.urgency)
        key, events = self._route(request)
        audio_s = 0.0
        try:
            async with aclosing(events):
                async for event in events:
                    if isinstance(event, Audio):
                        audio_s += event.format.seconds(len(event.data))
                    yield event
        except UnknownVoice as error:
            known = error.valid or self.catalog or ()
            raise UnknownVoice(request.voice.name, set(known) - {request.voice.name}) from None
        except EngineError as error:
            key.note(error)
            if key.benched and not all(each.benched for each in self.budgets):
                raise Busy(f"{error}, so another key takes over") from None
            raise
        if not key.benched:
            key.problem = None
        # Word times show most early ends, but not one that comes before the first of them.
        if audio_s < sum(each in ascii_letters for each in request.text) * IMPOSSIBLE_LETTER_S:
            raise EngineError("Kova sent too little audio for the sentence")

    def _can_answer(self) -> bool:
        """Whether a sentence would now get a slot, or a refusal, instead of a wait."""
        keys = self.budgets
        return any(any(key.sockets_with_room()) or key.needs_http() for key in keys) or all(
            key.benched for key in keys
        )

    def _route(self, request: Request) -> tuple[Key, AsyncGenerator[Event, None]]:
        if offers := [(key, socket) for key in self.budgets for socket in key.sockets_with_room()]:
            key, socket = min(offers, key=lambda offer: offer[1].rank())
            return key, socket.synthesize(request)
        if keys := [key for key in self.budgets if key.needs_http()]:
            key = min(keys, key=lambda key: key.held)
            return key, key.stream(request)
        raise Refused(str(self.budgets[0].problem))

    async def _read_catalog(self, key: Key, within_s: float) -> Exception | None:
        try:
            with reaching("Kova"):
                async with asyncio.timeout(within_s):
                    self.catalog = dict.fromkeys(await key.speakers(), self.locale) or self.catalog
        except EngineError as error:
            log.warning("can't read Kova's voices", key=key.label, cause=str(error))
            key.note(error)
            return error
        return None

    async def _refresh_catalog(self) -> None:
        waits = backoff(1, 30)
        while True:
            await asyncio.sleep(REFRESH_S if self.catalog else next(waits))
            key = max(self.budgets, key=lambda key: (not key.benched, key.allowed))
            # A process's only socket is not given up while it is needed.
            if key.allowed > min(1, key.status().slots_in_use):
                await self._read_catalog(key, CATALOG_S)
