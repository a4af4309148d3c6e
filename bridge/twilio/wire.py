"""Media Streams messages. No I/O."""

from binascii import b2a_base64
from collections.abc import Sequence
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from bridge.calls.playout.ledger import FRAME_BYTES
from bridge.errors import InputError

SID = r"^[\w-]{1,64}\Z"
Sid = Annotated[str, Meta(pattern=SID)]
# How Twilio's audio begins in practice. It isn't promised, so this is only a short cut.
MEDIA_OPENINGS = (b'{"event":"media"', b'{"event": "media"')


class MediaFormat(Struct, rename="camel", frozen=True):
    encoding: str = "audio/x-mulaw"
    sample_rate: int = 8000
    channels: int = 1


class Start(Struct, rename="camel"):
    stream_sid: Sid
    call_sid: Sid
    media_format: MediaFormat = MediaFormat()
    custom_parameters: dict[str, str] = {}


class Media(Struct):
    payload: bytes


class Dtmf(Struct):
    digit: str


class Mark(Struct):
    name: str


class Message(Struct, gc=False):
    event: str
    start: Start | None = None
    media: Media | None = None
    dtmf: Dtmf | None = None
    mark: Mark | None = None


DECODER = msgspec.json.Decoder(Message)


def decode(data: bytes | str) -> Message:
    try:
        return DECODER.decode(data)
    except (ValueError, RecursionError):
        raise InputError("The phone sent something that is not a Media Streams message") from None


class Encoder:
    """Messages for one stream. Twilio silently drops any with a key too many or too few."""

    def __init__(self, stream_sid: str) -> None:
        sid = msgspec.json.encode(stream_sid)
        self.clear = b'{"event":"clear","streamSid":%b}' % sid
        self._media = b'{"event":"media","streamSid":%b,"media":{"payload":"%%b"}}' % sid
        self._mark = b'{"event":"mark","streamSid":%b,"mark":{"name":%%b}}' % sid

    def messages(self, items: Sequence[bytes | str]) -> list[bytes]:
        messages = []
        for item in items:
            if isinstance(item, str):
                messages.append(self._mark % msgspec.json.encode(item))
            else:
                messages += [
                    self._media % b2a_base64(item[start : start + FRAME_BYTES], newline=False)
                    for start in range(0, len(item), FRAME_BYTES)
                ]
        return messages
