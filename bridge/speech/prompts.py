import asyncio
import hashlib

import msgspec

from bridge.audio.convert import convert
from bridge.audio.formats import Encoding, Format
from bridge.engines.base import EngineError, Urgency, Voice, Word
from bridge.speech.cache import Cache
from bridge.speech.studio import Studio
from bridge.speech.take import Take
from bridge.speech.voices import Speaker
from bridge.store.base import Store

# Every other format is converted from this, so that calls and files all play the same take.
MASTER = Format(Encoding.PCM, 16_000)
CLAIM_S = 30.0
POLL_S = 0.2
RENDERS = 3


class Stored(msgspec.Struct):
    audio: bytes
    words: list[Word]


class Prompts:
    """Sentences that an author wrote. Each is rendered once and stored, since no two renders
    sound alike. Text that arrives at run time must never come here."""

    def __init__(self, store: Store, studio: Studio, cache: Cache) -> None:
        self._store = store
        self._studio = studio
        self._cache = cache

    async def pin(self, text: str, voice: Voice, format: Format) -> None:
        """Hold a sentence in memory for good, rendering it first if nobody has."""
        self._cache.pin(await self.get(text, voice, format))

    async def pin_if_stored(self, text: str, voice: Voice, format: Format) -> bool:
        if take := await self.load(text, voice, format):
            self._cache.pin(take)
        return take is not None

    async def get(self, text: str, voice: Voice, format: Format) -> Take:
        key = store_key(text, voice)
        while (take := await self.load(text, voice, format)) is None:
            if not await self._store.swap("claims", key, None, b"1", CLAIM_S):
                await asyncio.sleep(POLL_S)  # another process is rendering it
                continue
            try:
                if await self._store.get("prompts", key) is None:
                    await self._store.swap("prompts", key, None, await self._render(text, voice))
            finally:
                await self._store.take("claims", key)
        return take

    async def load(self, text: str, voice: Voice, format: Format) -> Take | None:
        if (value := await self._store.get("prompts", store_key(text, voice))) is None:
            return None
        stored = msgspec.msgpack.decode(value, type=Stored)
        take = Take(text, Speaker(voice), format, Urgency())
        take.add(await asyncio.to_thread(convert, stored.audio, MASTER, format))
        take.words, take.source, take.used = stored.words, "pinned", True
        take.finish()
        return take

    async def _render(self, text: str, voice: Voice) -> bytes:
        for _ in range(RENDERS):
            take = Take(text, Speaker(voice), MASTER, Urgency())
            take.listeners = 1
            await self._studio.retriers[voice.engine].fill(take, stored=True)
            if take.unbroken:  # a splice is fine once, but not on every call from now on
                return msgspec.msgpack.encode(Stored(b"".join(take.chunks), take.words))
        raise EngineError(f"{voice.engine} kept breaking off")


def store_key(text: str, voice: Voice) -> str:
    """Part of the store's format: a change here would orphan every stored prompt."""
    sound = [text, voice.engine, voice.name, voice.temperature, voice.speed, voice.model, *MASTER]
    return hashlib.sha256(msgspec.json.encode(sound)).hexdigest()
