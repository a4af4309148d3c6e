"""Written text in, sentences that an engine can say out. No I/O."""

from bridge.text.reader import Lexicon, Reader, literal, read, spelled
from bridge.text.segments import Pause, Segment, Sentence, Token

__all__ = [
    "Lexicon",
    "Pause",
    "Reader",
    "Segment",
    "Sentence",
    "Token",
    "literal",
    "read",
    "spelled",
]
