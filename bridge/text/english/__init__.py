"""Spoken forms: what a person would say for figures and symbols, in English."""

from bridge.text.english import addresses, amounts, calendar, codes, money, symbols
from bridge.text.english.dialect import Dialect

# The most particular reading goes first. What a rule has put into words, no later rule sees.
RULES = (
    *addresses.RULES,
    *symbols.EARLY,
    *codes.EARLY,
    *amounts.RATES,
    *money.RULES,
    *calendar.RULES,
    *codes.NUMBERS,
    *amounts.QUANTITIES,
    *codes.MIXED,
    *amounts.NUMBERS,
    *symbols.RULES,
)
NEEDED = frozenset("".join(rule.needs for rule in RULES))


class English:
    def __init__(self, region: str) -> None:
        self._dialect = Dialect(american=region in ("", "us", "ca", "ph"))

    def say(self, draft: str) -> str:
        present = NEEDED.intersection(draft.removesuffix("."))
        for rule in RULES:
            if not present:
                break
            if not present.isdisjoint(rule.needs):
                rewritten = rule.apply(draft, self._dialect)
                if rewritten != draft:
                    draft, present = rewritten, NEEDED.intersection(rewritten.removesuffix("."))
        return draft

    def spell(self, text: str) -> str:
        return self._dialect.spell(text)
