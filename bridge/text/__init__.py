"""Written text in, sentences that an engine can say out. No I/O."""

from bridge.text.lexicon import Lexicon
from bridge.text.markup import literal, spelled
from bridge.text.reader import Reader, read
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
