import asyncio
from collections import deque
from collections.abc import Iterator

from bridge import limits
from bridge.errors import InputError
from bridge.tasks import Signal
from bridge.text import Reader, Segment

OPENING_CHARS = 2000
SLICE_CHARS = 1000  # the most that is read at one go, so that odd text can't hold the loop


class Script:
    """The text of one utterance, whole or token by token. It is read only as far as is needed."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._unread: deque[str | None] = deque()  # None is the end
        self._segments: Iterator[Segment] = iter(())
        self._written = Signal()
        self.opening = ""  # as much of the text as is worth showing
        self.chars = 0
        self.ended = False
        self.skip = 0  # segments to leave out, which were heard before

    @property
    def all_read(self) -> bool:
        """Whether `poll` giving nothing means that there will be no more."""
        return self.ended and not self._unread

    def write(self, text: str) -> None:
        check_length(self.chars + len(text))
        self.chars += len(text)
        self.opening += text[: OPENING_CHARS - len(self.opening)]
        self._unread += (text[at : at + SLICE_CHARS] for at in range(0, len(text), SLICE_CHARS))
        self._written.notify()

    def end(self, *, whole: bool = True) -> None:
        """Unless the text is `whole`, half a sentence is dropped: "$12" may have been $120."""
        if not self.ended:
            self.ended = True
            if whole:
                self._unread.append(None)
            self._written.notify()

    def poll(self) -> Segment | None:
        """The next segment, if there is one to be had quickly."""
        read_chars = 0
        while True:
            for segment in self._segments:
                if not self.skip:
                    return segment
                self.skip -= 1
            if not self._unread or read_chars >= SLICE_CHARS:
                return None
            text = self._unread.popleft()
            self._segments = self._reader.flush() if text is None else self._reader.feed(text)
            read_chars += len(text or "")

    async def wait(self) -> None:
        """Until it is worth polling again."""
        await (asyncio.sleep(0) if self._unread else self._written.wait())


def check_length(chars: int) -> None:
    if chars > limits.TEXT_CHARS:
        raise InputError(f"The text is over the limit of {limits.TEXT_CHARS:,} characters")
