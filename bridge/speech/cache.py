from bridge.audio.formats import Format
from bridge.engines.base import Voice
from bridge.expiring import Expiring
from bridge.speech.take import Take

Sound = tuple[str, Voice, Format]  # everything that affects how a sentence sounds

AGE_S = 3600.0
OVERHEAD_BYTES = 4096


def sound_of(take: Take) -> Sound:
    return take.text, take.speaker.voice, take.format


class Cache:
    """Finished takes, in memory only, since their text may hold a code or a balance."""

    def __init__(self, limit_bytes: int) -> None:
        self._recent = Expiring[Sound, Take](limit_bytes)
        self._pinned: dict[Sound, Take] = {}

    def get(self, sound: Sound) -> Take | None:
        return self._pinned.get(sound) or self._recent.get(sound)

    def keep(self, take: Take) -> None:
        self._recent.put(sound_of(take), take, AGE_S, size=take.size_bytes + OVERHEAD_BYTES)

    def pin(self, take: Take) -> None:
        self._pinned[sound_of(take)] = take
