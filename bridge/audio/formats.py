from enum import StrEnum
from typing import NamedTuple

LOWEST_RATE = 8_000
HIGHEST_RATE = 48_000


class Encoding(StrEnum):
    PCM = "pcm"  # signed 16-bit little-endian
    MULAW = "mulaw"
    ALAW = "alaw"


SILENT_SAMPLE = {Encoding.PCM: b"\0\0", Encoding.MULAW: b"\xff", Encoding.ALAW: b"\xd5"}


class Format(NamedTuple):
    """Headerless mono audio."""

    encoding: Encoding
    rate: int

    @property
    def sample_bytes(self) -> int:
        return 2 if self.encoding is Encoding.PCM else 1

    def seconds(self, size_bytes: int) -> float:
        return size_bytes / (self.rate * self.sample_bytes)

    def silence(self, seconds: float) -> bytes:
        return SILENT_SAMPLE[self.encoding] * round(seconds * self.rate)


PHONE = Format(Encoding.MULAW, 8_000)
