"""ConversationRelay's messages, and the bridge's additions to them. No I/O."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from bridge.errors import InputError
from bridge.values import PhoneNumber

MOST_LOOPS = 1000


class Message(Struct, tag_field="type", tag=str.lower, rename="camel"):
    """Unknown fields are let through, since apps written for ConversationRelay send more."""


# To the app


class Setup(Message):
    session_id: str
    call_sid: str
    caller: str = msgspec.field(name="from")
    called: str = msgspec.field(name="to")
    direction: str
    custom_parameters: dict[str, Any]
    resumed: bool


class Dtmf(Message):
    digit: str


class Interrupt(Message):
    utterance_until_interrupt: str
    duration_until_interrupt_ms: int


class Played(Message):
    id: str | None
    heard: str
    duration_ms: int
    interrupted: bool
    certainty: str


class Audio(Message):
    payload: bytes


class Error(Message):
    description: str


# From the app


class Cue(Message, kw_only=True):
    id: Annotated[str, Meta(max_length=200)] | None = None
    interruptible: bool = True
    preemptible: bool = False


class Text(Cue):
    token: str
    last: bool = False
    lang: str | None = None


class Play(Cue):
    source: Annotated[str, Meta(pattern=r"^https?://", max_length=8000)]
    loop: Annotated[int, Meta(ge=0, le=MOST_LOOPS)] = 1  # 0 is as often as allowed


class Language(Message):
    tts_language: str | None = None


class Clear(Message):
    pass


class Listen(Message):
    enabled: bool = True


class SendDigits(Message, tag="sendDigits"):
    pass


class End(Message):
    handoff_data: Annotated[str, Meta(max_length=16_000)] | None = None


class Transfer(End, kw_only=True):
    to: PhoneNumber


Instruction = Text | Play | Language | Clear | Listen | SendDigits | End | Transfer
DECODER: msgspec.json.Decoder[Instruction] = msgspec.json.Decoder(Instruction)


def decode(data: bytes | str) -> Instruction:
    try:
        return DECODER.decode(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"Invalid message: {str(error)[:200]}") from None
