"""Sums of money. No rule here may round or drop a digit."""

import re

from bridge.text.english.amounts import MINUS, NUMBER, counted, is_adjective, scaled
from bridge.text.english.dialect import Dialect
from bridge.text.english.rule import START, Match, Rule
from bridge.text.english.units import CURRENCIES, CURRENCY, Currency

SUM = "|".join(
    (
        r"(?:\d{1,3}(?:[. ]\d{3})+|\d++),\d\d?(?!,?\d)",  # 1.234,56
        r"\d{1,3}(?:\.\d{3}){2,}(?!\d)",  # 1.234.567
        r"\d{1,3}(?: \d{3})+(?:(?<=000)(?!\d)|(?=(?:\.\d+)? ?[€₸₽](?!\d)))(?:\.\d++)?",  # 5 000
        r"(?<=[€₸₽])\d{1,3}(?: \d{3})+(?!\d)(?:\.\d++)?",  # ₸12 500
        NUMBER,
    )
)
SCALE = (
    r"(?:[kKbBT]|mm?|MM?| [KMBkm](?![-&])| ?(?:[bm]n|mil)"
    r"|[ -]?(?i:thousand|million|billion|trillion))\b"
)
CODE = "|".join(name for name in CURRENCIES if name.isalpha())


def money(found: Match, dialect: Dialect) -> str:
    part = found.groupdict().get
    currency = CURRENCIES[part("code") or found["currency"]]
    sums = [(_plain(found["low"]), part("low_scale"))]
    if found["high"]:
        sums.append((_plain(found["high"]), part("high_scale")))
    whole_range = len(sums) > 1 and not any("." in number for number, _ in sums)
    if whole_range or sums[-1][1] or sums[0][1]:
        words = " to ".join(scaled(*sum_, dialect) for sum_ in sums) + f" {currency.major.many}"
    else:
        words = " to ".join(_in_coins(number, currency, dialect) for number, _ in sums)
    if words.endswith(currency.major.many) and is_adjective(found):
        words = words.removesuffix(currency.major.many) + currency.major.one
    return "minus " * bool(found["minus"] or part("inner_minus")) + words


def _plain(written: str) -> str:
    """A sum with no grouping, and a dot before its decimals."""
    if re.search(r",\d\d?$", written) or written.count(".") > 1:
        written = written.replace(".", "").replace(",", ".")
    return written.replace(",", "").replace(" ", "")


def _in_coins(number: str, currency: Currency, dialect: Dialect) -> str:
    whole, _, decimals = number.partition(".")
    if len(decimals) > 2 or (decimals.strip("0") and not currency.minor):
        return counted(number, currency.major, dialect)
    major, minor = int(whole or 0), int(decimals.ljust(2, "0"))
    parts = [counted(str(major), currency.major, dialect)] if major or not minor else []
    if minor and currency.minor:
        parts.append(counted(str(minor), currency.minor, dialect))
    return " and ".join(parts)


RULES = (
    Rule(r"(?<=\d\.\d\d) ?CR\b", "in credit", needs="."),
    Rule(
        rf"(?P<minus>{MINUS})?(?<![A-Z])(?P<currency>{CURRENCY}) ?(?P<inner_minus>[-−])?"
        rf"(?P<low>{SUM})(?P<low_scale>{SCALE})?"
        rf"(?:(?:[-–]| [-–] (?=(?P=currency)))(?P=currency)?(?![\d.,]++%)"
        rf"(?P<high>{SUM})(?P<high_scale>{SCALE})?)?"
        rf"(?: (?P<code>{CODE})\b| (?:dollars|euros|pounds)\b)?",
        money,
    ),
    Rule(
        rf"(?P<minus>{MINUS})?{START}(?P<low>{SUM})(?P<low_scale>{SCALE})?"
        rf"(?:[-–](?P<high>{SUM})(?P<high_scale>{SCALE})?)? ?(?P<currency>{CURRENCY})(?!\w)",
        money,
    ),
)
