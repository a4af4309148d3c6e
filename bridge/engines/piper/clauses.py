"""Piper answers only when it has said everything, so a long sentence goes to it in clauses."""

import re
from collections.abc import Iterator

# A character takes about 5 ms to render and 60 ms to say, so each clause hides the next one's wait.
HURRIED_CHARS = 56
MOST_CHARS = 180
FEWEST_CHARS = 16

# Where to cut, the most natural first. The last resort is away from the words of an amount.
NUMBER = r"(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|\w+ty|zero|oh"
NUMBER += r"|hundred|thousand|\w+illion|point|and|dollars?|cents?|percent)\b"
CUTS = (
    re.compile(r"(?<=[,;:.!?—–)]) "),
    re.compile(r" (?=(?:but|or|because|so|if|unless|when|while|which|that|who|before|after) )"),
    re.compile(rf" (?=(?:and (?!{NUMBER})|(?:is|was|will|to|for|with|from|at|on|in|by) ))"),
    re.compile(rf" (?!{NUMBER})"),
    re.compile(r" "),
)


def clauses(text: str, *, hurried: bool) -> Iterator[str]:
    text = " ".join(text.split())
    start, most_chars = 0, HURRIED_CHARS if hurried else MOST_CHARS
    while len(text) - start > most_chars and (end := cut(text, start, most_chars)) < len(text):
        clause = text[start:end].strip()
        # Without a comma the voice would fall, as at the end of a sentence.
        yield clause + "," if clause[-1].isalnum() else clause
        start, most_chars = end, MOST_CHARS
    yield text[start:].strip()


def cut(text: str, start: int, most_chars: int) -> int:
    for pattern in CUTS:
        if found := list(pattern.finditer(text, start + FEWEST_CHARS, start + most_chars)):
            return found[-1].start()
    return cut(text, start, MOST_CHARS) if most_chars < MOST_CHARS else start + most_chars
