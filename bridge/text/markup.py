"""Turns lexemes into words, gaps and pauses, leaving tags, Markdown and emoji behind."""

import html
import re
from collections.abc import Callable, Iterable, Iterator

from bridge import limits
from bridge.text import markdown
from bridge.text.lexer import RUN_CHARS, Lexeme, Tag
from bridge.text.segments import Pause
from bridge.text.words import CLOSERS, OPENERS, PUNCTUATION, STOPS, Gap, Word, speakable

WORD_CHARS = 100
BLOCK_TAGS = re.compile(r"h[1-6r]|br|div|li|[ou]l|p|s|pre|blockquote|table|tr|speak")
INLINE_TAGS = frozenset({"a", "b", "code", "em", "emphasis", "i", "span", "strong", "u"})
SPELLING = frozenset({"characters", "digits", "spell-out", "telephone", "verbatim"})
STRENGTH_S = {"none": 0, "x-weak": 0.1, "weak": 0.25, "medium": 0.5, "strong": 0.8, "x-strong": 1.2}
DURATION = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*(ms|s)?\s*", re.I)
ENTITY = re.compile(r"&#?\w{1,31};")  # with its semicolon: "?a=1&copy=2" holds none
SPECIAL = re.compile(r"""[&<>*_`~#\[\]|\\"]|^[-+•–—(]""")
PIECE = re.compile(rf"[^\s。！？]{{1,{WORD_CHARS}}}[。！？]?")

Item = Word | Gap | Pause


def literal(text: str) -> str:
    """Escape a value, so that inside authored text it is read but never taken for markup."""
    return SPECIAL.sub(lambda found: f"&#{ord(found[0])};", " ".join(text.split()))


def spelled(text: str) -> str:
    """Like `literal`, but to be read character by character."""
    return f"<spell>{literal(text)}</spell>"


class Markup:
    def __init__(self, spell: Callable[[str], str], now: str = "") -> None:
        """`now` is the word said between a struck-out figure and the one that replaces it."""
        self._spell, self._now = spell, now
        self._after_struck = False
        self._written = self._said = ""  # the word so far, entities and Markdown still in it
        self._after_tag = False
        self._spelling = False
        self._line_is_empty = True
        self._line_is_block = False  # a heading, list item or table row
        self._marker = ""  # a bullet, or a key, as the next word will tell
        self._starred: Word | None = None  # the word that began with a star not yet closed

    def strip(self, lexemes: Iterable[Lexeme], *, final: bool) -> Iterator[Item]:
        for lexeme in lexemes:
            if isinstance(lexeme, Tag):
                yield from self._tag(lexeme)
            elif lexeme == "\n":
                yield from self._end_line()
            elif lexeme == "|" and not self._spelling:
                yield from self._end_word()
                if self._line_is_empty:
                    self._line_is_block = True
                    yield Gap.BLOCK
                yield Gap.CELL
            elif lexeme.isspace():
                yield from self._end_word()
            elif lexeme:
                yield from self._text(lexeme)
        if final:
            yield from self._end_line()
            yield Gap.BLOCK

    def _text(self, text: str) -> Iterator[Item]:
        *words, rest = text.split(" ")
        for word in words:
            pending = self._written or self._line_is_empty or self._spelling or self._after_struck
            if pending or not word.isascii():
                yield from self._extend_word(word)
                yield from self._end_word()
            else:
                yield Word(word, word)  # the lexer joins only plain words into one run
        if rest:
            yield from self._extend_word(rest)

    def _extend_word(self, text: str) -> Iterator[Item]:
        parted = self._after_tag and text[0] not in CLOSERS + STOPS + ",;:"
        if (parted and self._written.strip(OPENERS + "*_$€£")) or len(self._said) > RUN_CHARS // 2:
            yield from self._end_word()
        self._after_tag = False
        if not self._spelling:
            self._written += text
            self._said += text
            return
        for index, piece in enumerate(PIECE.findall(_decode(text))):
            if index:
                yield from self._end_word()
            self._written += literal(piece)
            self._said += " " * self._said[-1:].isalnum() + literal(self._spell(piece))

    def _end_word(self) -> Iterator[Item]:
        written, said = self._written, self._said
        if not written:
            return
        self._written = self._said = ""
        if written == "**" and self._starred is None and not self._line_is_empty:
            written = said = literal(written)  # a key pressed twice, since nothing is bold
        if self._line_is_empty and markdown.BULLET.fullmatch(written):
            self._marker = written
            return
        words = self._words(written, said)
        if words and self._line_is_empty:
            yield from self._start_line(written)
        if words and self._after_struck and any(map(str.isdigit, words[0].said)):
            words[0].said = f"{self._now} {words[0].said}".lstrip()
            yield Gap.CELL
        self._after_struck = "~~" in written and bool(markdown.STRUCK_END.search(written))
        yield from words

    def _words(self, written: str, said: str) -> list[Word]:
        text = _decode(markdown.unmark(written, emphasized=self._starred is not None))
        if said == written:
            words = [Word(piece, piece) for piece in PIECE.findall(text)]
        else:
            said = _decode(markdown.unmark(said, emphasized=True))
            words = [Word("".join(text.split()), said)] if text.strip() else []
        if "*" in written and words:
            self._pair_stars(written.strip(PUNCTUATION), words[0])
        return words

    def _pair_stars(self, written: str, word: Word) -> None:
        """Only its closing star shows that "*5 items*" didn't begin with a key."""
        if written[0] == "*" and written[-1] not in "*#":
            self._starred = word
        elif written[0] != "*" and written[-1] == "*" and (opener := self._starred):
            if opener.said[1:].isdigit():
                opener.written = opener.said = opener.said.removeprefix("*")
            self._starred = None

    def _start_line(self, first: str) -> Iterator[Item]:
        if markdown.is_key(self._marker, first):
            yield Word(self._marker, self._marker)
        elif self._marker or markdown.LIST_NUMBER.fullmatch(first):
            self._line_is_block = True
            yield Gap.BLOCK
        self._line_is_empty = False

    def _end_line(self) -> Iterator[Item]:
        yield from self._end_word()
        yield Gap.BLOCK if self._line_is_empty or self._line_is_block else Gap.LINE
        self._line_is_empty, self._line_is_block, self._spelling = True, False, False
        self._marker, self._starred, self._after_struck = "", None, False

    def _tag(self, tag: Tag) -> Iterator[Item]:
        self._after_tag |= tag.name not in INLINE_TAGS
        if tag.name == "spell":
            self._spelling = tag.opens
        elif tag.name == "say-as":
            self._spelling = tag.opens and tag.attributes.get("interpret-as") in SPELLING
        elif tag.name == "break" and (seconds := _pause_s(tag)):
            yield from self._end_word()
            yield Pause(seconds)
        elif tag.name in ("td", "th"):
            yield from self._end_word()
            yield Gap.CELL
        elif BLOCK_TAGS.fullmatch(tag.name):
            yield from self._end_line()
            yield Gap.BLOCK
        for word in tag.attributes.get("alias", "").split():
            yield from self._end_word()
            yield from self._extend_word(word)


def _pause_s(tag: Tag) -> float:
    if tag.closes:
        return 0
    if found := DURATION.fullmatch(tag.attributes.get("time", "")):
        amount, unit = float(found[1]), (found[2] or "").lower()
        in_ms = unit == "ms" or (not unit and amount > limits.PAUSE_S)
        return min(amount / 1000 if in_ms else amount, limits.PAUSE_S)
    return STRENGTH_S.get(tag.attributes.get("strength", ""), STRENGTH_S["medium"])


def _decode(text: str) -> str:
    if "&" in text:
        text = ENTITY.sub(lambda found: html.unescape(found[0]), text)
    return speakable(text)
