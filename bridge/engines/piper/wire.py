"""The pipes. An order is a line of JSON and gets one reply; so does loading, unasked."""

import json
import struct
from typing import NamedTuple, Self

from bridge.audio.formats import Encoding, Format

REPLY = struct.Struct("<?I")  # whether it worked, and the size of the audio or of the cause


class Order(NamedTuple):
    text: str
    speed: float
    format: Format

    def encode(self) -> bytes:
        return json.dumps(self).encode() + b"\n"

    @classmethod
    def decode(cls, line: bytes) -> Self:
        text, speed, (encoding, rate) = json.loads(line)
        return cls(text, speed, Format(Encoding(encoding), rate))
