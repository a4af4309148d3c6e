from collections.abc import Callable, Sequence
from typing import Protocol


class Line(Protocol):
    """A carrier's media stream, as a call sees it. Nothing here waits or raises."""

    @property
    def congested(self) -> bool:
        """The far end is not taking what it is sent."""

    def send(self, items: Sequence[bytes | str]) -> None:
        """Send runs of whole mu-law frames, and marks by name, in one write."""

    def clear(self) -> None: ...

    def listen(self, listener: Callable[[bytes], None] | None) -> None:
        """Pass on the caller's mu-law audio, which is otherwise dropped unread."""
