"""Measures, fractions and plain numbers. No rule here may round or drop a digit."""

import re
import unicodedata

from bridge.text.english.dialect import Dialect
from bridge.text.english.rule import (
    DOT,
    END,
    START,
    Match,
    Rule,
    counts_something,
    followed,
    preceded,
)
from bridge.text.english.units import PER, PER_UNIT, SCALES, UNIT, UNITS, Name

NUMBER = r"(?:[1-9]\d{0,2}(?:(?:,\d\d)*,\d{3})+(?!\d)(?:\.\d++)?|\d++(?:\.\d++)?|(?<![\w.])\.\d++)"
MINUS = r"(?:(?<![\w%°)-])[-–]|−)"
BEFORE_AN_AMOUNT = (
    r"(?:balance|total|amount|price|costs?|owe|pay|paid|payment|limit|about|over)(?: is| of| was)?"
)
FRACTIONS = "¼½¾⅓⅔⅛⅜⅝⅞"


def counted(number: str, name: Name, dialect: Dialect) -> str:
    return f"{dialect.number(number)} {name.one if number == '1' else name.many}"


def scaled(number: str, scale: str | None, dialect: Dialect) -> str:
    scale = (scale or "").strip(" -").lower()
    return f"{dialect.number(number)} {SCALES.get(scale, scale)}"


def is_adjective(found: Match) -> bool:
    """As in "a five dollar fee"."""
    return preceded(found, "an?") and followed(found, r"[ -][a-z]")


def measure(found: Match, dialect: Dialect) -> str | None:
    low, high, unit = found["low"], found["high"], found["unit"]
    if len(unit) == 1 and unit.isalpha() and low.isdigit() and len(low) > 3:
        return None
    name = UNITS[unit]
    if is_adjective(found) or "-" + unit in found[0]:
        name = Name(name.one, name.one)
    words = counted(high or low, name, dialect)
    return "minus " * bool(found["minus"]) + (f"{dialect.number(low)} to " if high else "") + words


def rate(found: Match, dialect: Dialect) -> str | None:
    """The slash in "$5/day" and "5 mg/dL", but not in "day/night"."""
    amount = rf"\d+ ?(?:[km]|{UNIT}|[a-z]+s)?(?:/\w+)?"
    return f"per {PER[found[1]]}" if preceded(found, amount) else None


def inches(found: Match, dialect: Dialect) -> str:
    return "inch" if preceded(found, r"(?<![\d.,/])1|an? [\d.]+") else "inches"


def _fraction(whole: str | None, top: int, bottom: int, dialect: Dialect) -> str:
    name = {2: "half", 4: "quarter"}.get(bottom) or dialect.ordinal(bottom)
    count = "a" if whole and top == 1 and bottom != 8 else dialect.cardinal(top)
    part = f"{count} {name}{'s' * (top > 1)}"
    return f"{dialect.number(whole)} and {part}" if whole else part


def fraction(found: Match, dialect: Dialect) -> str | None:
    top, bottom = int(found[2]), int(found[3])
    if 0 < top < bottom and bottom in (2, 3, 4, 8, 16):
        return _fraction(found[1], top, bottom, dialect)
    return None


def fraction_sign(found: Match, dialect: Dialect) -> str:
    top, bottom = unicodedata.normalize("NFKC", found[2]).split("⁄")
    return _fraction(found[1], int(top), int(bottom), dialect)


def score(found: Match, dialect: Dialect) -> str | None:
    if float(found[1]) > int(found[2]):
        return None
    return f"{dialect.number(found[1])} out of {dialect.number(found[2])}"


def span(found: Match, dialect: Dialect) -> str:
    minus, low, high = found.groups()
    if any(re.match(r"0\d", end) for end in (low, high)):
        return dialect.groups(found[0])
    return "minus " * bool(minus) + f"{dialect.number(low)} to {dialect.number(high)}"


def _is_amount(found: Match) -> bool:
    return found[0].endswith("000") or counts_something(found) or preceded(found, BEFORE_AN_AMOUNT)


def number(found: Match, dialect: Dialect) -> str:
    minus, written = found.groups()
    long = len(written) > 6 and not (minus or _is_amount(found))
    is_name = written.isdigit() and (long or (len(written) > 1 and written[0] == "0"))
    return "minus " * bool(minus) + (dialect.spell if is_name else dialect.number)(written)


def abbreviated(found: Match, dialect: Dialect) -> str | None:
    is_name = preceded(found, r"(?:seat|gate|apartment|apt\.?|unit|room|code)(?: is)?")
    return None if is_name else scaled(found[1], found[2], dialect)


def ordinal(found: Match, dialect: Dialect) -> str:
    return dialect.ordinal(int(found[1].replace(",", "")))


def height(found: Match, dialect: Dialect) -> str:
    return f"{dialect.number(found[1])} foot {dialect.number(found[2])}"


def slash(found: Match, dialect: Dialect) -> str:
    return "over" if preceded(found, r"(?:pressure|bp)\D*\d+") else "slash"


RATES = (
    Rule(rf" ?/ ?({PER_UNIT})\b", rate, needs="/"),
    Rule(rf"(?<=\bper )({PER_UNIT})\b", lambda m, _: PER[m[1]]),
    Rule(rf"(?<=[\d%] )p\.a\b{DOT}", "per annum", needs="."),
)
QUANTITIES = (
    Rule(r"(?<=\d )in\.(?= [a-z])", inches, needs="."),
    Rule(rf"{START}24/7/365{END}", "twenty-four seven, three sixty-five", needs="/"),
    Rule(rf"{START}24[/x]7{END}", "twenty-four seven", needs="7"),
    Rule(r"\b401\(?[kK]\b\)?", "four oh one K", needs="4"),
    Rule(rf"{START}(?:(\d+)[ -])?([1-9]\d?)/([1-9]\d?){END}", fraction, needs="/"),
    Rule(rf"(?:{START}(\d+) ?)?([{FRACTIONS}])", fraction_sign, needs=FRACTIONS),
    Rule(rf"{START}(\d+(?:\.\d+)?)/(5|10|100){END}", score, needs="/"),
    Rule(r"(?<=\d)/(?=\d)", slash, needs="/"),
    Rule(rf"{START}(\d)['’] ?(\d\d?)(?:\"|”|'')", height, needs="'’"),
    Rule(r"(?<=%)[-–](?=\d)", "to", needs="%"),
    Rule(r"\b(\d+h) ?(\d+)m(?:in)?\b", lambda m, _: f"{m[1]} {m[2]}min", needs="h"),
    Rule(
        rf"(?P<minus>{MINUS})?{START}(?<![A-Z]-)(?P<low>{NUMBER})(?:[-–](?P<high>{NUMBER}))?"
        rf"[ -]?(?P<unit>{UNIT})(?![\w'’])(?:(?<=[a-z]){DOT})?",
        measure,
    ),
    Rule(rf"(?<=\d)[-–](?={NUMBER}[kKM]\b)", "to", needs="kKM"),
    Rule(rf"{START}({NUMBER})(k|M|bn|(?<=\d\d)K|(?<=\.\d)[KB])\b(?!-)", abbreviated),
    Rule(rf"{START}(\d[\d,]*+)(?i:st|nd|rd|th)\b", ordinal),
    Rule(rf"{START}({NUMBER}) ?x ?(?=\d+\b)", lambda m, d: f"{d.number(m[1])} by", needs="x"),
    Rule(rf"{START}({NUMBER})x\b", lambda m, d: f"{d.number(m[1])} times", needs="x"),
    Rule(r"(?<=\d) ?\* ?(?=\d)", "times", needs="*"),
    Rule(r"(?<=\d)(?:\^|\*\*)(?=-?\d)", "to the power of", needs="^*"),
    Rule(
        rf"({MINUS})?{START}(?<!\w-)({NUMBER})"
        rf"(?:[-–:]| – | - (?=[\d.,]+ [a-z]+s\b))({NUMBER})(?!-\d){END}",
        span,
        needs="-–:",
    ),
)
NUMBERS = (Rule(rf"({MINUS})?({NUMBER})", number),)
