import string
from collections.abc import AsyncGenerator

from bridge.audio.formats import Format
from bridge.audio.splice import fade_from
from bridge.engines.base import Urgency, Word
from bridge.speech.voices import Speaker
from bridge.tasks import Signal, now

WORD_TAIL_S = 0.15  # engines end a word's time early, before its sound has died away


class Take:
    """One sentence's audio and word times. Any number of listeners follow it as it arrives."""

    def __init__(self, text: str, speaker: Speaker, format: Format, urgency: Urgency) -> None:
        self.text = text
        self.speaker = speaker
        self.format = format
        self.urgency = urgency
        self.chunks: list[bytes] = []
        self.size_bytes = 0
        self.words: list[Word] = []  # for the first so many words of `text`
        self.source = "engine"
        self.unbroken = True  # one attempt by the voice asked for made all of it
        self.paid = False  # an engine has the text
        self.can_fall_back = speaker.fallback is not None
        self.used = False
        self.listeners = 0
        self.done = False
        self.error: Exception | None = None
        self._spoken = text.split()
        self._began_at: float | None = None
        self._changed = Signal()

    @property
    def seconds(self) -> float:
        return self.format.seconds(self.size_bytes)

    @property
    def dry_at(self) -> float:
        """When the hungriest listener will have played all that has come."""
        return max(self.urgency.due, self._began_at or 0.0) + self.seconds

    @property
    def unsaid(self) -> str:
        return " ".join(self._spoken[len(self.words) :])

    async def follow(self) -> AsyncGenerator[bytes, None]:
        position = 0
        while True:
            while position < len(self.chunks):
                yield self.chunks[position]
                position += 1
            if self.error:
                raise self.error
            if self.done:
                return
            await self._changed.wait()

    def add(self, audio: bytes) -> None:
        if audio:
            self._began_at = self._began_at or now()
            self.chunks.append(audio)
            self.size_bytes += len(audio)
            self._changed.notify()

    def add_word(self, word: Word, offset_s: float) -> None:
        """Keep a time only if it is for a word that comes next. An engine may skip a dash."""
        start_s, end_s = word.start_s + offset_s, word.end_s + offset_s
        coming = self._spoken[len(self.words) : len(self.words) + 3]
        for position, expected in enumerate(coming):
            if expected == word.text or bare(expected) == bare(word.text):
                self.words += [Word(skipped, start_s, start_s) for skipped in coming[:position]]
                self.words.append(Word(expected, start_s, end_s))
                return
            if any(map(str.isalnum, expected)):
                return

    def whole_words(self) -> list[Word]:
        """The words whose sound has all arrived."""
        if self.done:
            return self.words
        count, seconds = len(self.words), self.seconds
        next_start_s = float("inf")
        while count and min(self.words[count - 1].end_s + WORD_TAIL_S, next_start_s) > seconds:
            count -= 1
            next_start_s = self.words[count].start_s
        return self.words[:count]

    def break_off(self) -> None:
        """An attempt failed. What follows will start again after the last whole word."""
        self.words = self.whole_words()
        self.paid = False
        if self.chunks:
            self.unbroken = False
            self.add(fade_from(self.chunks[-1], self.format))

    def estimate_words(self, since_s: float) -> None:
        """Spread the words that got no times over the audio, by their lengths."""
        rest = self._spoken[len(self.words) :]
        start_s = max(since_s, self.words[-1].end_s) if self.words else since_s
        character_s = max(0.0, self.seconds - start_s) / (sum(map(len, rest)) + len(rest) or 1)
        for word in rest:
            self.words.append(Word(word, start_s, start_s + len(word) * character_s))
            start_s += (len(word) + 1) * character_s

    def finish(self, error: Exception | None = None) -> None:
        self.error = error
        self.done = error is None
        self._spoken = []
        self._changed.notify()


def bare(word: str) -> str:
    return word.strip(string.punctuation).casefold()
