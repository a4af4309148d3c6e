"""Numbers and characters as words."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

ONES = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    *("eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen"),
    "nineteen",
)
TENS = ("", "", "twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
SCALES = ("", "thousand", "million", "billion", "trillion", "quadrillion", "quintillion")
ORDINALS = {
    "one": "first",
    "two": "second",
    "three": "third",
    "five": "fifth",
    "eight": "eighth",
    "nine": "ninth",
    "twelve": "twelfth",
}
CHARACTERS = {
    "@": "at",
    ".": "dot",
    "-": "dash",
    "_": "underscore",
    "/": "slash",
    "\\": "backslash",
    "*": "star",
    "+": "plus",
    "&": "and",
    "=": "equals",
    "%": "percent",
    "$": "dollar",
    ":": "colon",
    "?": "question mark",
    "!": "exclamation mark",
    "~": "tilde",
    "–": "dash",
}


def in_turn(names: Iterable[str]) -> str:
    """Join the names of characters. Without its comma, an engine says "A" as the article."""
    return re.sub(r"\bA ", "A, ", " ".join(names))


@dataclass(frozen=True)
class Dialect:
    """Outside America the day comes before the month, # is "hash", and 101 has an "and"."""

    american: bool

    @property
    def hash(self) -> str:
        return "pound" if self.american else "hash"

    def cardinal(self, value: int) -> str:
        if value < 20:
            return ONES[value]
        if value < 100:
            return TENS[value // 10] + (f"-{ONES[value % 10]}" if value % 10 else "")
        if value >= 1000 ** len(SCALES):
            return self.spell(str(value))
        scale = (len(str(value)) - 1) // 3
        head, rest = divmod(value, 1000**scale if scale else 100)
        words = f"{self.cardinal(head)} {SCALES[scale] or 'hundred'}"
        joint = " and " if rest < 100 and not self.american else " "
        return words + joint + self.cardinal(rest) if rest else words

    def ordinal(self, value: int) -> str:
        def last(word: re.Match[str]) -> str:
            return ORDINALS.get(word[0]) or re.sub("y$", "ie", word[0]) + "th"

        return re.sub(r"\w+$", last, self.cardinal(value))

    def number(self, written: str) -> str:
        """Say "1,234.56" or ".5"."""
        whole, _, decimals = written.replace(",", "").partition(".")
        words = self.cardinal(int(whole)) if whole else ""
        return f"{words} point {self.spell(decimals)}".strip() if decimals else words

    def pairs(self, value: int) -> str:
        """Say up to four digits as in a year or on a door: "nineteen oh five"."""
        high, low = divmod(value, 100)
        if not high or (high % 10 == 0 and low < 10):
            return self.cardinal(value)
        return f"{self.cardinal(high)} {self.pair(low) if low else 'hundred'}"

    def pair(self, value: int) -> str:
        return f"oh {ONES[value]}" if value < 10 else self.cardinal(value)

    def spell(self, text: str) -> str:
        return in_turn(self._name(char) for char in text if char not in "() ")

    def groups(self, text: str) -> str:
        """Say each run of digits digit by digit, with a breath between runs."""
        return ", ".join(map(self.spell, re.findall(r"\d+", text)))

    def _name(self, char: str) -> str:
        if char.isdecimal():
            return ONES[int(char)]
        return self.hash if char == "#" else CHARACTERS.get(char, char.upper())
