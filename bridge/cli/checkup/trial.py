from dataclasses import dataclass

from bridge.engines.kova import SLOTS
from bridge.settings import Settings
from bridge.settings.reading import split_keys

WORD = "Hello."
KAZAKH_WORD = "Сәлем."


@dataclass(frozen=True)
class Trial:
    """What `--live` says, and so what it costs."""

    sentence: str = "Thank you for calling us today, and please stay on the line for a moment."
    stacks: tuple[int, ...] = (1, 2, 4, 8, 16)  # contexts at once on one socket
    first_audio_samples: int = 5
    idle_s: float = 60

    def kova_chars(self, keys: int) -> int:
        words = keys + self.first_audio_samples + 2  # two knock at a full budget
        return words * len(WORD) + (sum(self.stacks) + SLOTS) * len(self.sentence)

    def estimate(self, settings: Settings) -> str:
        chars = dict.fromkeys(settings.config.engines, len(WORD))
        if geko_keys := len(split_keys(settings.geko_api_key)):
            chars = {"Geko": geko_keys * len(KAZAKH_WORD)} | chars
        caution = ""
        if kova_keys := len(split_keys(settings.kova_api_key)):
            chars = {"Kova": self.kova_chars(kova_keys)} | chars
            caution = (
                "\nUnless a bridge on this store is using it, one Kova key will be full for a few"
                " seconds."
            )
        costs = ", ".join(f"{count:,} at {engine}" for engine, count in chars.items())
        return f"--live spends up to this many characters: {costs or 'none'}.{caution}"
