"""The ledger of what a phone has been sent and has played. No I/O: the time is an argument."""

import itertools
from collections import deque

from bridge.audio.formats import PHONE

FRAME_BYTES = 160
FRAME_S = PHONE.seconds(FRAME_BYTES)
SILENT_FRAME = PHONE.silence(FRAME_S)
BYTES_PER_S = PHONE.rate
CUSHION_BYTES = 10 * FRAME_BYTES  # in hand before speech starts, in case the engine hesitates
TOP_UP_S = 0.16  # each is a write, and writes are the dearest part of playout
LOW_S = TOP_UP_S + 2 * FRAME_S  # the phone may run dry before the next top-up
AUDIBLE_S = 0.06  # a phone's own buffer hides anything shorter


class Ledger:
    """Positions count bytes of audio from the start of the call, without padding."""

    def __init__(self, lead_s: float) -> None:
        self._lead_s = lead_s
        self._unsent: deque[bytes] = deque()
        self._taken = 0  # of the first of those
        self._unsent_marks: deque[tuple[int, str]] = deque()
        self._unechoed: dict[str, int] = {}
        self._names = map(str, itertools.count(1))
        self._dry_at = 0.0
        self._ends_at = 0  # where the latest utterance ends
        self._rests_at = 0  # where silence was last meant
        self.queued = 0
        self.sent = 0
        self.confirmed = 0

    @property
    def unsent_s(self) -> float:
        return (self.queued - self.sent) / BYTES_PER_S

    def add(self, audio: bytes) -> None:
        self._unsent.append(audio)
        self.queued += len(audio)

    def mark(self) -> None:
        """A sentence ends here. The next joins it in the same frame, if it comes in time."""
        self._unsent_marks.append((self.queued, next(self._names)))

    def rest(self) -> None:
        """Silence after this point is no gap: there is nothing more to say yet."""
        self._rests_at = self.queued

    def end(self) -> None:
        """An utterance ends here, so its last frame need not wait for more."""
        self._ends_at = self._rests_at = self.queued

    def dry_at(self, now: float) -> float:
        """When all that is queued will have played."""
        return max(self._dry_at, now) + self.unsent_s

    def is_low(self, now: float) -> bool:
        """Whether new audio should go out at once, instead of with the next top-up."""
        return self._dry_at - now < self._lead_s - LOW_S

    def gap_s(self, now: float) -> float:
        """For how long the caller has been hearing silence in the middle of an utterance."""
        silent_s = now - self._dry_at
        return silent_s if silent_s > AUDIBLE_S and self.sent != self._rests_at else 0.0

    def release(self, now: float) -> list[bytes | str]:
        """What to send now: runs of whole frames, each mark after the frame in which it falls."""
        unsent = self.queued - self.sent
        if self._dry_at <= now and unsent < CUSHION_BYTES and not self._unsent_marks:
            return []
        ahead_s = max(self._dry_at - now, 0.0)
        size = min(unsent, int((self._lead_s - ahead_s) / FRAME_S + 1e-6) * FRAME_BYTES)
        if not self._may_pad(ahead_s + size / BYTES_PER_S):
            size -= size % FRAME_BYTES

        items: list[bytes | str] = []
        end = self.sent + size
        while self._unsent_marks and self._unsent_marks[0][0] <= end:
            position, name = self._unsent_marks.popleft()
            if position > self.sent:
                items.append(
                    self._frames(min(end, position + (self.sent - position) % FRAME_BYTES))
                )
            items.append(name)
            self._unechoed[name] = position
        if end > self.sent:
            items.append(self._frames(end))
        if size:
            self._dry_at = now + ahead_s + -(-size // FRAME_BYTES) * FRAME_S
        return items

    def confirm(self, name: str) -> None:
        self.confirmed = max(self.confirmed, self._unechoed.pop(name, 0))

    def played(self, now: float) -> int:
        """The position that the phone has reached, by the clock or by its marks."""
        return max(self.confirmed, self.sent - round(max(self._dry_at - now, 0.0) * BYTES_PER_S))

    def clear(self) -> None:
        """The phone drops its queue and echoes its marks, which must not count as heard."""
        self._unsent.clear()
        self._taken = 0
        self._unsent_marks.clear()
        self._unechoed.clear()
        self._dry_at = 0.0
        self._rests_at = self.queued = self.sent

    def _may_pad(self, ahead_s: float) -> bool:
        at_a_mark = bool(self._unsent_marks) and self._unsent_marks[-1][0] == self.queued
        return at_a_mark and (self._ends_at == self.queued or ahead_s < LOW_S)

    def _frames(self, end: int) -> bytes:
        wanted, parts = end - self.sent, []
        padding = SILENT_FRAME[: -wanted % FRAME_BYTES]
        while wanted:
            parts.append(part := self._unsent[0][self._taken : self._taken + wanted])
            wanted -= len(part)
            self._taken += len(part)
            if self._taken == len(self._unsent[0]):
                self._unsent.popleft()
                self._taken = 0
        self.sent = end
        return b"".join(parts) + padding
