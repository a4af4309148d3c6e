"""Ordinary sentences, each about somebody new, so that none is ever in a cache."""

import itertools
import random

SYLLABLES = [consonant + vowel for consonant in "bdfklmnprstv" for vowel in "aeiou"]
SENTENCES = (
    "{name} from our support team will be happy to help you with that today.",
    "{name} has checked your account and the balance is ${dollars}.{cents:02}.",
    "{name} says that your parcel left the warehouse early this morning.",
    "{name} can see you at the clinic on Tuesday if that still suits you.",
    "{name} has approved a refund of ${dollars} to the card that you paid with.",
    "{name} will send you a message as soon as the repair is finished.",
    "{name} would like to thank you for waiting.",
    "{name} has made a note of your new address and nothing else is needed.",
)


class Texts:
    """The same series in every run, and for every server."""

    def __init__(self) -> None:
        self._random = random.Random(0)
        self._names = map("".join, itertools.product(SYLLABLES, repeat=4))

    def name(self) -> str:
        return next(self._names).title()

    def sentence(self) -> str:
        return self._random.choice(SENTENCES).format(
            name=self.name(),
            dollars=self._random.randrange(2, 1000),
            cents=self._random.randrange(100),
        )

    def sentences(self, count: int) -> str:
        return " ".join(self.sentence() for _ in range(count))

    def of_length(self, chars: int) -> str:
        return self.sentences(chars // 40 + 1)[:chars]


def subject(text: str) -> str:
    """What tells a sentence from all others, even once its amounts are spelled out."""
    return text.split(maxsplit=1)[0]
