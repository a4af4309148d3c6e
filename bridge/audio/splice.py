import struct

from bridge.audio.convert import convert
from bridge.audio.formats import Encoding, Format

FADE_S = 0.01


def fade_from(audio: bytes, format: Format) -> bytes:
    """A slope from the last sample down to silence, since audio that just stops makes a click."""
    linear = Format(Encoding.PCM, format.rate)
    (last,) = struct.unpack("<h", convert(audio[-format.sample_bytes :], format, linear))
    count = round(FADE_S * format.rate)
    slope = (last * left // count for left in reversed(range(count)))
    return convert(struct.pack(f"<{count}h", *slope), linear, format)
