"""What a text becomes: sentences for an engine, and pauses between them."""

from typing import NamedTuple

from msgspec import Struct


class Token(Struct, frozen=True, gc=False):
    """One of the caller's own tokens, and how many words of the sentence it became."""

    written: str
    words: int


class Sentence(NamedTuple):
    """Exactly what an engine gets. The tokens' `words` add up to the words of `text`."""

    text: str
    tokens: tuple[Token, ...]


class Pause(NamedTuple):
    seconds: float


Segment = Sentence | Pause
