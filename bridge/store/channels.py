import asyncio
import contextlib
from collections.abc import Iterator
from typing import Self

from bridge import limits


class Inbox(asyncio.Queue[bytes]):
    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        return await self.get()


class Channels:
    """The subscribers in this process. One that stops reading misses messages, and delays none."""

    def __init__(self) -> None:
        self._inboxes: dict[str, list[Inbox]] = {}

    @property
    def names(self) -> set[str]:
        return set(self._inboxes)

    @contextlib.contextmanager
    def join(self, channel: str) -> Iterator[Inbox]:
        inbox = Inbox(limits.UNREAD_MESSAGES)
        inboxes = self._inboxes.setdefault(channel, [])
        inboxes.append(inbox)
        try:
            yield inbox
        finally:
            inboxes.remove(inbox)
            if not inboxes:
                del self._inboxes[channel]

    def deliver(self, channel: str, message: bytes) -> bool:
        ready = [inbox for inbox in self._inboxes.get(channel, ()) if not inbox.full()]
        for inbox in ready:
            inbox.put_nowait(message)
        return bool(ready)
