import asyncio
from collections import deque
from dataclasses import dataclass

from bridge.tasks import Signal, now

KEYS = frozenset("0123456789*#ABCD")
MOST_AHEAD = 128


@dataclass(frozen=True)
class Entry:
    """How a number is typed."""

    min: int
    max: int
    finish: str | None
    first_s: float
    between_s: float


class Keypad:
    """The keys that a caller has pressed and that nothing has used yet."""

    def __init__(self) -> None:
        self._ahead: deque[str] = deque()
        self._pressed = Signal()
        self._spare: tuple[str | None, float] = None, 0.0

    @property
    def typed_ahead(self) -> bool:
        return bool(self._ahead)

    def press(self, key: str) -> bool:
        """False if the key is dropped, and so should interrupt nothing."""
        (spare, until), self._spare = self._spare, (None, 0.0)
        if key not in KEYS or (key == spare and now() < until):
            return False
        if len(self._ahead) < MOST_AHEAD:
            self._ahead.append(key)
        self._pressed.notify()
        return True

    def discard(self) -> None:
        self._ahead.clear()

    async def key(self, timeout_s: float | None) -> str | None:
        try:
            async with asyncio.timeout(timeout_s):
                while not self._ahead:
                    await self._pressed.wait()
        except TimeoutError:
            return None
        return self._ahead.popleft()

    async def digits(self, entry: Entry) -> str | None:
        """None if too few came, or a key that is no digit."""
        digits = ""
        while len(digits) < entry.max:
            key = await self.key(entry.between_s if digits else entry.first_s)
            if key is None and digits:
                self._swallow_finish(entry)
            if key is None or key == entry.finish:
                return digits if len(digits) >= entry.min else None
            if not key.isdigit():
                return None
            digits += key
        self._swallow_finish(entry)
        return digits

    def _swallow_finish(self, entry: Entry) -> None:
        """People press it after a full number too, or late. It must not cut off what follows."""
        if not self._ahead:
            self._spare = entry.finish, now() + entry.between_s
        elif self._ahead[0] == entry.finish:
            self._ahead.popleft()
