"""Words as they pass from markup to sentences, and the characters that they may hold."""

import re
import unicodedata
from dataclasses import dataclass
from enum import Enum, auto

OPENERS = "\"'([{«“‘„¿¡"
CLOSERS = "\"')]}»”’"
STOPS = ".!?…。！？"
PUNCTUATION = OPENERS + CLOSERS + STOPS + ",;:"

# Controls, surrogates, private use, zero-width and direction marks, and what only dresses an emoji.
INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u200d-\u200f\u202a-\u202e\u2060-\u206f\u20e3"
    "\ud800-\uf8ff\ufe00-\ufe0f\ufeff\ufff0-\uffff\U000e0000-\U0010ffff]"
)
PICTURES = re.compile(
    "[•‣⁃‼⁉ℹ™®↔-↪⌀-⏿─-➿⤴⤵⬀-⯿〰〽\U0001f000-\U0001faff]+(?P<punctuation>[.,!?;:]*)"
)


@dataclass(slots=True)
class Word:
    written: str
    said: str


class Gap(Enum):
    """What stands between two words, where it is more than a space."""

    CELL = auto()
    LINE = auto()
    BLOCK = auto()


def speakable(text: str) -> str:
    """Drop what has no sound. An emoji leaves a space, so that two numbers never become one."""
    text = INVISIBLE.sub("", text)
    if text.isascii():
        return text
    text = PICTURES.sub(lambda found: found["punctuation"] + " ", text)
    return unicodedata.normalize("NFC", text).replace("\u2010", "-").replace("\u2011", "-")
