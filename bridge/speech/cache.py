import asyncio
from collections import OrderedDict

from bridge.audio.formats import Format
from bridge.engines.base import Voice
from bridge.speech.take import Take

Sound = tuple[str, Voice, Format]  # everything that affects how a sentence sounds

AGE_S = 3600.0
OVERHEAD_BYTES = 4096


def sound_of(take: Take) -> Sound:
    return take.text, take.speaker.voice, take.format


class Cache:
    """Finished takes, in memory only, since their text may hold a code or a balance."""

    def __init__(self, limit_bytes: int) -> None:
        self._free_bytes = limit_bytes
        self._recent: OrderedDict[Sound, tuple[Take, asyncio.TimerHandle]] = OrderedDict()
        self._pinned: dict[Sound, Take] = {}

    def get(self, sound: Sound) -> Take | None:
        if pinned := self._pinned.get(sound):
            return pinned
        if sound not in self._recent:
            return None
        self._recent.move_to_end(sound)
        return self._recent[sound][0]

    def keep(self, take: Take) -> None:
        """Keep a take until it is old, or is the least recently used when room runs out."""
        if (sound := sound_of(take)) in self._recent:
            return
        self._recent[sound] = take, asyncio.get_running_loop().call_later(AGE_S, self._drop, sound)
        self._free_bytes -= take.size_bytes + OVERHEAD_BYTES
        while self._free_bytes < 0:
            self._drop(next(iter(self._recent)))

    def pin(self, take: Take) -> None:
        self._pinned[sound_of(take)] = take

    def _drop(self, sound: Sound) -> None:
        take, expiry = self._recent.pop(sound)
        expiry.cancel()
        self._free_bytes += take.size_bytes + OVERHEAD_BYTES
