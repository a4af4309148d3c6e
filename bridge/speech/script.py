from collections import deque
from collections.abc import Iterator

from bridge import limits
from bridge.errors import InputError
from bridge.tasks import Signal
from bridge.text import Reader, Segment

OPENING_CHARS = 2000


class Script:
    """The text of one utterance, whole or token by token. It is read only as far as is needed."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._pending: deque[str | None] = deque()  # None is the end
        self._segments: Iterator[Segment] = iter(())
        self._written = Signal()
        self.opening = ""  # as much of the text as is worth showing
        self.chars = 0
        self.ended = False

    def write(self, text: str) -> None:
        check_length(self.chars + len(text))
        self.chars += len(text)
        self.opening += text[: OPENING_CHARS - len(self.opening)]
        self._pending.append(text)
        self._written.notify()

    def end(self) -> None:
        if not self.ended:
            self.ended = True
            self._pending.append(None)
            self._written.notify()

    def poll(self) -> Segment | None:
        """The next segment, if enough has been written to make one."""
        while (segment := next(self._segments, None)) is None and self._pending:
            text = self._pending.popleft()
            self._segments = self._reader.flush() if text is None else self._reader.feed(text)
        return segment

    def skip(self, segments: int) -> None:
        for _ in range(segments):
            self.poll()

    async def wait(self) -> None:
        await self._written.wait()


def check_length(chars: int) -> None:
    if chars > limits.TEXT_CHARS:
        raise InputError(f"The text is over the limit of {limits.TEXT_CHARS:,} characters")
