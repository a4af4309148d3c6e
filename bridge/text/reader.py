"""Splits text into sentences."""

import html
import re
from collections.abc import Iterator, Mapping

from bridge import limits
from bridge.text.segments import Pause, Segment, Sentence, Token

END = re.compile(r'(?<=[.!?])\s|<break time="([\d.]+)(m?)s" ?/>')


class Lexicon:
    def __init__(self, entries: Mapping[str, str]) -> None:
        self.entries = dict(entries)


class Reader:
    def __init__(self, locale: str, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._text = ""

    def feed(self, text: str) -> Iterator[Segment]:
        self._text += text
        while end := END.search(self._text):
            sentence, self._text = self._text[: end.start()], self._text[end.end() :]
            yield from self._say(sentence)
            if end[1]:
                yield Pause(min(float(end[1]) / (1000 if end[2] else 1), limits.PAUSE_S))

    def flush(self) -> Iterator[Segment]:
        sentence, self._text = self._text, ""
        yield from self._say(sentence)

    def _say(self, sentence: str) -> Iterator[Sentence]:
        written = html.unescape(sentence).split()
        spoken = [self._lexicon.entries.get(word, word) for word in written]
        if any(map(str.isalnum, "".join(written))):
            tokens = (Token(w, len(s.split())) for w, s in zip(written, spoken, strict=True))
            yield Sentence(" ".join(spoken), tuple(tokens))


def read(text: str, locale: str, lexicon: Lexicon) -> Iterator[Segment]:
    reader = Reader(locale, lexicon)
    yield from reader.feed(text)
    yield from reader.flush()


def literal(text: str) -> str:
    return html.escape(text)


def spelled(text: str) -> str:
    return " ".join(map(literal, text))
