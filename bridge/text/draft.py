"""A sentence while it is being rewritten.

A draft is a string in which a space separates the caller's tokens and a JOINT separates the words
that one token has become. Rewriting keeps the number of spaces, so each word can be traced back.
"""

import re

from bridge.text.segments import Sentence, Token

JOINT = "\x1f"  # whitespace to `str.split` and to `\s`, so no word can hold one
LOOSE_PUNCTUATION = re.compile(r"(?<!\s)(\s++)([.,;:!?…]+)(?=\s|$)")


def rewrite(written: str, spoken: str) -> str:
    """Share out the words of `spoken` among the tokens of `written`, a part of a draft."""
    words, tokens = spoken.split(), written.count(" ") + 1
    return " ".join(
        JOINT.join(words[len(words) * n // tokens : len(words) * (n + 1) // tokens])
        for n in range(tokens)
    )


def finish(draft: str, written: list[str]) -> Sentence | None:
    if not any(map(str.isalnum, draft)):
        return None
    draft = LOOSE_PUNCTUATION.sub(r"\2\1", draft).lstrip(",;:")
    counts = map(len, map(str.split, draft.split(" ")))
    tokens = tuple(Token(*pair) for pair in zip(written, counts, strict=True))
    return Sentence(" ".join(draft.split()), tokens)
