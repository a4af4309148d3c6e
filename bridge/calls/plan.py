from enum import StrEnum
from typing import Any, Literal, NamedTuple

import msgspec


class Outcome(StrEnum):
    HANGUP = "hangup"
    TRANSFER = "transfer"
    FAILED = "failed"  # it can't go on: the caller gets the fallback number or an apology
    LEFT = "left"  # the carrier ended the stream, usually because the caller hung up
    LOST = "lost"  # the stream broke
    HANDOVER = "handover"  # this process is stopping


class Ending(NamedTuple):
    outcome: Outcome
    number: str | None = None  # for a transfer

    @property
    def is_final(self) -> bool:
        """Whether the bridge has finished with the call, as opposed to losing hold of it."""
        return self.outcome in (Outcome.HANGUP, Outcome.TRANSFER, Outcome.FAILED)


Kind = Literal["say", "flow", "app"]
KINDS: tuple[Kind, ...] = ("say", "flow", "app")
RequestResult = Literal["done", "failed"]


class Plan(msgspec.Struct, kw_only=True):
    """What a call is to do and how far it has got: all that another process needs to go on.

    It holds run-time text, so it is stored only sealed.
    """

    kind: Kind
    target: str  # the text, or the flow's or the app's name
    voice: str | None = None
    sid: str = ""
    run: str = ""  # tells it from other plans that TwiML gives the same call
    caller: str = ""
    called: str = ""
    direction: Literal["inbound", "outbound"] = "inbound"
    values: dict[str, Any] = {}
    step: str | None = None
    request_result: RequestResult | None = None  # of this visit to the step
    requests_ended: dict[str, int] = {}  # by step
    secret_steps: dict[str, str] = {}  # where each secret was collected; its value is never here
    secrets_since_post: set[str] = set()  # those collected since the latest POST
    segments_heard: int = 0  # of a text
    streams: int = 0
    rescues: int = 0
    ending: Ending | None = None

    @property
    def is_over(self) -> bool:
        return self.ending is not None and self.ending.is_final

    def __repr__(self) -> str:
        return f"Plan({self.kind}, {self.sid})"
