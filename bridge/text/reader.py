"""The way of a text: lexemes, words without markup, sentences, lexicon, spoken forms."""

from collections.abc import Iterator

from bridge.text.draft import JOINT, finish
from bridge.text.english import English
from bridge.text.lexer import Lexer
from bridge.text.lexicon import Lexicon
from bridge.text.markup import Markup
from bridge.text.segments import Pause, Segment
from bridge.text.splitter import Splitter
from bridge.text.words import Gap, Word


class Reader:
    """Reads a text that arrives in pieces. Where the pieces are cut makes no difference.

    Work is done as the iterators are advanced. Exhaust each before the next call.
    """

    def __init__(self, locale: str, lexicon: Lexicon) -> None:
        language, _, region = locale.lower().replace("_", "-").partition("-")
        self._english = English(region) if language == "en" else None
        self._lexicon = lexicon
        self._lexer = Lexer()
        self._markup = Markup(self._english.spell, "now") if self._english else Markup(" ".join)
        self._splitter = Splitter()

    def feed(self, text: str) -> Iterator[Segment]:
        self._lexer.feed(text)
        return self._segments(final=False)

    def flush(self) -> Iterator[Segment]:
        """End the text. The reader can then take another."""
        return self._segments(final=True)

    def _segments(self, *, final: bool) -> Iterator[Segment]:
        for item in self._markup.strip(self._lexer.lexemes(final=final), final=final):
            if isinstance(item, Word):
                words = self._splitter.add(item)
            else:
                words = self._splitter.skip(Gap.BLOCK if isinstance(item, Pause) else item)
            for sentence in words:
                yield from self._say(sentence)
            if isinstance(item, Pause):
                yield item
        if final:
            self._splitter = Splitter()

    def _say(self, words: list[Word]) -> Iterator[Segment]:
        draft = " ".join([word.said.replace(" ", JOINT) for word in words])
        draft = self._lexicon.respell(draft)
        if self._english:
            draft = self._english.say(draft)
        if sentence := finish(draft, [word.written for word in words]):
            yield sentence


def read(text: str, locale: str, lexicon: Lexicon) -> Iterator[Segment]:
    reader = Reader(locale, lexicon)
    yield from reader.feed(text)
    yield from reader.flush()
