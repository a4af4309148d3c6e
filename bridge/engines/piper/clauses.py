"""Piper answers only when it has said everything, so a long sentence goes to it in clauses."""

import re
from collections.abc import Iterator
from itertools import product

# A character is said ten times more slowly than it is rendered, so a clause hides the next's wait.
HURRIED_CHARS = 56
USUAL_CHARS = 160
FEWEST_CHARS = 12
STRETCH = 1.6  # a longer wait is better than a pause in a strange place

# A pause inside an amount or a code could be heard as two numbers.
IN_NUMBER = (
    r"(?:\d+|zero|oh|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|\w+ty"
    r"|hundred|thousand|\w+illion|point|and|dollars?|euros?|pounds?|cents?|percent)\b"
)
NATURAL_CUTS = (
    re.compile(r"$"),
    re.compile(r"(?<=[,;:.!?—–)]) "),
    re.compile(r" (?=(?:but|or|because|so|if|unless|when|while|which|that|who|before|after) )"),
    re.compile(rf" (?=and (?!{IN_NUMBER})|(?:is|was|will|to|for|with|from|at|on|in|by) )"),
)
CUTS = (NATURAL_CUTS, [re.compile(rf" (?!{IN_NUMBER})")], [re.compile(" ")])  # the best first


def clauses(text: str, *, hurried: bool) -> Iterator[str]:
    text = " ".join(text.split())
    chars = HURRIED_CHARS if hurried else USUAL_CHARS
    while text:
        end = cut(text[: 2 * chars], chars) if len(text) > chars else len(text)
        clause, text, chars = text[:end].strip(), text[end:].lstrip(), USUAL_CHARS
        # Without a comma the voice would fall, as at the end of a sentence.
        yield clause + "," if text and clause[-1].isalnum() else clause


def cut(text: str, chars: int) -> int:
    stretched = int(chars * STRETCH)
    for patterns, most in product(CUTS, (chars, stretched)):
        for pattern in patterns:
            places = (match.start() for match in pattern.finditer(text, FEWEST_CHARS))
            if fitting := [place for place in places if place <= most]:
                return fitting[-1]
    return stretched
