"""Markdown, removed a word at a time, since a stream can't wait for a closing mark."""

import re

from bridge.text.words import PUNCTUATION

BULLET = re.compile(r"[-+*•‣◦▪–—]|#{1,6}|>+|\[[xX]?\]?|\]|(?:```|~~~)[\w+#-]*|[-=_*]{3,}")
LIST_NUMBER = re.compile(r"\d{1,2}[.)]")
EMOTICON = re.compile(r"[:;]-?[()DP]")
MARKS = re.compile(r"[*_`~\\\[<>]")
ESCAPE = re.compile(r"\\([*_`~#\[\]()<>.!$+-])")
# *123*1#, a masked ****1234, and the key by itself
KEYPAD = re.compile(r"\*|\*\d+(?:\*\d+)*|\*{0,2}#?\d[\d*]*#|\*{4,}-?\d+")
EMPHASIS = re.compile(
    r"(?<![\w*])[*_]++|(?<![*_])[*_]++(?![^\W_])|(?<![\d*])\*\*++|\*\*++(?!\d)|~~"
)
STRUCK_END = re.compile(r"[^.!?~]~~[*_]*+$")
BRACKETS = re.compile(r"<<|>>|^([(\"*_]*)!?\[(?![^\[\]]*\])")
AFTER_A_KEY = frozenset({"and", "for", "if", "is", "key", "or", "then", "to", "when"})


def is_key(marker: str, following: str) -> bool:
    """Whether a line begins like "# to finish", and not with a heading or a bullet."""
    if marker == "#":
        return following[:1].islower()
    return marker == "*" and following in AFTER_A_KEY


def unmark(word: str, *, emphasized: bool) -> str:
    """`emphasized` says that an earlier word opened a star, so the star in "5*" closes it."""
    if EMOTICON.fullmatch(word):
        return ""
    if not MARKS.search(word):
        return word
    word = ESCAPE.sub(lambda found: f"&#{ord(found[1])};", word).replace("`", "")
    word = BRACKETS.sub(r"\1", word)
    if bold := re.fullmatch(r"\*\*(\*|\*[\d*]+#|\*\d+)\*\*([.,;:!?]*)", word):
        return bold[1] + bold[2]
    core = word.strip(PUNCTUATION)
    if KEYPAD.fullmatch(core) or (not emphasized and core[-1:] == "*" and core[:-1].isdigit()):
        return word
    return EMPHASIS.sub("", word)
