import asyncio
import bisect
import math
from collections.abc import AsyncGenerator, Callable
from typing import Literal, NamedTuple

from bridge.audio.formats import PHONE
from bridge.speech.narration import SEGMENT_END, Narration


class Heard(NamedTuple):
    """How an utterance ended for the caller."""

    words: list[str]
    seconds: float
    certainty: Literal["confirmed", "estimated"]  # by the phone's mark, or by the clock
    interrupted: bool


class Utterance:
    """One thing said or played on a call: a narration, or a recording in the phone's format."""

    def __init__(
        self, source: Narration | bytes, *, interruptible: bool, music: bool = False
    ) -> None:
        self.source = source
        self.music = music  # it only fills a wait
        self.interruptible = interruptible
        self.failed = False  # its speech could not be finished
        self.heard: Heard | None = None
        self.on_heard: list[Callable[[Heard], None]] = []
        self.on_confirmed: Callable[[int], None] | None = None  # with how many segments, so far
        # Positions in the playout:
        self.start: int | None = None
        self.segment_ends: list[int] = []
        self.end: int | None = None
        self._over = asyncio.Event()

    @property
    def narration(self) -> Narration | None:
        return None if isinstance(self.source, bytes) else self.source

    def may_join(self, other: "Utterance") -> bool:
        """`clear` drops all that the phone holds, so only what is dropped together may share it."""
        return (self.interruptible, self.music) == (other.interruptible, other.music)

    async def finished(self) -> Heard:
        await self._over.wait()
        assert self.heard is not None
        return self.heard

    def audio(self, due: float) -> AsyncGenerator[bytes, None]:
        if isinstance(self.source, bytes):
            return whole(self.source)
        return self.source.audio(due=due)

    def seconds_until(self, position: int) -> float:
        if self.start is None:
            return 0.0
        return PHONE.seconds(max(0, min(position, self.end or position) - self.start))

    def words_until(self, position: int) -> list[str]:
        words = self.narration.words() if self.narration else []
        if self.end is not None and position >= self.end:
            return [word.text for word in words]
        seconds = self.seconds_until(position)
        return [word.text for word in words if seconds and word.end_s <= seconds]

    def confirm(self, position: int) -> None:
        if self.on_confirmed:
            self.on_confirmed(bisect.bisect_right(self.segment_ends, position))

    def settle(self, position: int, confirmed: int) -> None:
        """The phone has played up to `position`, and its marks have come back up to `confirmed`."""
        end = math.inf if self.end is None else self.end
        self.heard = Heard(
            self.words_until(position),
            self.seconds_until(position),
            certainty="confirmed" if confirmed >= end else "estimated",
            interrupted=self.failed or position < end,
        )
        self._over.set()
        while self.on_heard:
            self.on_heard.pop(0)(self.heard)


async def whole(recording: bytes) -> AsyncGenerator[bytes, None]:
    if recording:
        yield recording
        yield SEGMENT_END
