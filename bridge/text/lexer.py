"""Cuts arriving text into runs, spaces and tags.

A lexeme is given out only when no further text could change it. That is the one reason why
everything downstream is blind to how the text was cut.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

RUN_CHARS = 1_000
MARKUP_CHARS = 2_000  # an opening that isn't closed within this was only text

NAME = r"[A-Za-z][\w:-]*+"
VALUE = r"""(?:"[^"<]*+"|'[^'<]*+'|[^\s"'<>/]++)"""
# An attribute needs a value, which keeps "a<b and c>d" from being a tag.
ATTRIBUTES = rf"(?:\s++(?:{NAME}\s*+=\s*+{VALUE}|(?:checked|controls|disabled|open)\b))*+"
HALF_ATTRIBUTE = rf"""\s++{NAME}\s*+(?:=\s*+(?:"[^"<]*+|'[^'<]*+)?)?"""
URL = r"(?:[^\s()\]]|\([^\s()]*+\))*+"

PLAIN = re.compile(
    rf"(?:[^\W\d_]{{1,40}}+,? ){{1,20}}+|[^\s<\]|]{{1,{RUN_CHARS}}}+|[^\S\n]++|.", re.S
)
ATTRIBUTE = re.compile(rf"({NAME})\s*=\s*({VALUE})")
TAG = re.compile(rf"<(/?)({NAME})({ATTRIBUTES})\s*+(/?)>")
SILENT = re.compile(rf"""<(?:\?xml|(?i:!doctype))[^<>]*+>|\]\({URL}(?: "[^"\n]*+")?\)""")
UNFINISHED = re.compile(
    rf"</?(?:{NAME}{ATTRIBUTES}(?:{HALF_ATTRIBUTE}|\s*+/?))?\Z|<!-?\Z|<[?!](?:[xdD][^<>]*+)?\Z"
    rf"""|\](?:\({URL}(?:\([^\s()]*+| (?:"[^"\n]*+"?)?)?)?\Z"""
)
UNSPOKEN_ELEMENTS = frozenset({"script", "style", "think", "thinking"})
KEYS = frozenset({"enter", "hash", "pound", "star"})


class Tag(NamedTuple):
    name: str
    opens: bool
    closes: bool
    attributes: dict[str, str]


Lexeme = str | Tag


class Lexer:
    def __init__(self) -> None:
        self._text = ""
        self._at = 0

    def feed(self, text: str) -> None:
        self._text = self._text[self._at :] + text
        self._at = 0

    def lexemes(self, *, final: bool) -> Iterator[Lexeme]:
        text = self._text
        while found := PLAIN.match(text, self._at):
            run, end = found[0], found.end()
            lexeme: Lexeme = run
            if run in ("<", "]"):
                if not (markup := self._markup(final=final)):
                    return
                lexeme, end = markup
            elif len(run) == RUN_CHARS and (entity := run.find("&", -10)) > 0:
                lexeme, end = run[:entity], self._at + entity
            elif end == len(text) and not final and not run[-1].isspace():
                return
            self._at = end
            yield lexeme

    def _markup(self, *, final: bool) -> tuple[Lexeme, int] | None:
        """What begins at this bracket and where it ends, or None if it is too soon to tell."""
        text, start = self._text, self._at
        limit = start + MARKUP_CHARS
        more = not final and len(text) < limit

        def skip_to(closing: str, otherwise: tuple[Lexeme, int]) -> tuple[Lexeme, int] | None:
            if (at := text.find(closing, start, limit)) >= 0:
                return "", at + len(closing)
            return None if more else otherwise

        if text.startswith("<!--", start):
            return skip_to("-->", ("", start + len("<!--")))
        if text.startswith("<<", start):  # a quotation mark, whatever follows
            return "<<", start + 2
        if found := SILENT.match(text, start, limit):
            return "", found.end()
        if (found := TAG.match(text, start, limit)) and (tag := _tag(found)):
            if tag.opens and (tag.name in UNSPOKEN_ELEMENTS or "alias" in tag.attributes):
                skipped = skip_to(f"</{found[2]}>", (tag, found.end()))
                return skipped and (tag, skipped[1])
            return tag, found.end()
        if more and UNFINISHED.match(text, start):
            return None
        return text[start], start + 1


def _tag(found: re.Match[str]) -> Tag | None:
    closing, name, attributes, empty = found.groups()
    bare = not (closing or attributes or empty)
    if bare and (name.lower() in KEYS or _is_word(name)):
        return None
    values = {key.lower(): value.strip("\"'") for key, value in ATTRIBUTE.findall(attributes)}
    return Tag(name.lower(), not (closing or empty), bool(closing), values)


def _is_word(name: str) -> bool:
    """Whether <name> is a word in brackets, like <Alice> or <AB12345>."""
    known = len(name) <= 2 or name.lower() in ("break", "div", "speak", "spell", "strong")
    return not known and not (name.islower() and not any(map(str.isdigit, name)))
