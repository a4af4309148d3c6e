"""A rule: a pattern, and how to say what it finds."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from bridge.text.draft import JOINT, rewrite
from bridge.text.english.dialect import Dialect
from bridge.text.english.units import UNIT

DIGITS = "0123456789"
START = r"(?<![\w$€£₸])(?<!\d[.,:/])"  # not in the middle of a word or a number
END = r"(?!\w|[.,:/]\d)"
DASHES = "-–—"
DASH = rf" ?[{DASHES}] ?"
DOT = r"(?:\.(?=[ ,–-]))?"  # an abbreviation's dot, unless it also ends the sentence
CONTEXT_CHARS = 48

Match = re.Match[str]
Say = Callable[[Match, Dialect], str | None]


@dataclass(frozen=True)
class Rule:
    """`say` may return None to leave a match to later rules.

    Most of the time goes into searching, so a rule runs only if a character of `needs` is there.
    """

    pattern: str
    say: Say | str
    needs: str = DIGITS

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        return re.compile(self.pattern)  # on first use, to keep start-up short

    def apply(self, draft: str, dialect: Dialect) -> str:
        def replace(found: Match) -> str:
            spoken = self.say if isinstance(self.say, str) else self.say(found, dialect)
            if spoken is None:
                return found[0]
            start, end = found.span()
            left = JOINT * (start > 0 and draft[start - 1].isalnum())
            right = JOINT * draft[end : end + 1].isalnum()
            return left + rewrite(found[0], spoken) + right

        return self._regex.sub(replace, draft)


def preceded(found: Match, pattern: str) -> bool:
    """Whether the words before a match end with `pattern`, in any letter case."""
    before = found.string[max(0, found.start() - CONTEXT_CHARS) : found.start()]
    return bool(re.search(rf"\b(?:{pattern})[\s:#]*$", before, re.I))


def followed(found: Match, pattern: str) -> bool:
    return bool(re.match(pattern, found.string[found.end() : found.end() + CONTEXT_CHARS]))


def counts_something(found: Match) -> bool:
    """Whether a plural or a unit follows, which makes a number a quantity."""
    others = "is|was|h?as|this|its|plus|minus|thanks|ships|expires|arrives|departs|leaves|ends"
    plural = rf"(?!(?:{others})\b)[a-z]+s|people|feet|percent|tenge|yen|[a-z]+illion|thousand"
    return followed(found, rf" (?:{plural}|{UNIT})(?!\w)")
