"""Money, measures, fractions and plain numbers. No rule here may round or drop a digit."""

import re
import unicodedata

from bridge.text.english.dialect import Dialect
from bridge.text.english.rule import (
    DASH,
    DOT,
    END,
    START,
    Match,
    Rule,
    counts_something,
    followed,
    preceded,
)
from bridge.text.english.units import CURRENCIES, PER, SCALES, UNITS, Currency, Name

NUMBER = r"(?:[1-9]\d{0,2}(?:(?:,\d\d)*,\d{3})+(?!\d)(?:\.\d++)?|\d++(?:\.\d++)?|(?<![\w.])\.\d++)"
# Money also comes as 1.234,56 and 12,50 and 5 000.
SUM = (
    r"(?:\d{1,3}(?:[. ]\d{3})*,\d\d?(?![\d,]*\d)|\d++,\d\d(?![\d,]*\d)|\d{1,3}(?:\.\d{3}){2,}(?!\d)"
    rf"|\d{{1,3}}(?: \d{{3}})+(?:(?<=000)(?!\d)|(?= ?[€₸₽]))(?:\.\d++)?|{NUMBER})"
)
MINUS = r"(?:(?<![\w%°)-])(?<!\d )[-–]|−)"
SCALE = r"(?:(?:[kKMBT]|mm?|MM|[bm]n)\b|[ -](?i:thousand|million|billion|trillion)\b)"
CURRENCY = "|".join(map(re.escape, sorted(CURRENCIES, key=len, reverse=True)))
CODE = "|".join(name for name in CURRENCIES if name.isalpha())
UNIT = "|".join(map(re.escape, sorted(UNITS, key=len, reverse=True)))
SIGNS = "".join(name[-1] for name in CURRENCIES)
FRACTIONS = "¼½¾⅓⅔⅛⅜⅝⅞"


def _plain(written: str) -> str:
    """A sum with no grouping, and a dot before its decimals."""
    if re.search(r",\d\d?$", written) or written.count(".") > 1:
        written = written.replace(".", "").replace(",", ".")
    return written.replace(",", "").replace(" ", "")


def _counted(number: str, name: Name, dialect: Dialect) -> str:
    return f"{dialect.number(number)} {name.one if number == '1' else name.many}"


def _sum(number: str, currency: Currency, dialect: Dialect) -> str:
    whole, _, decimals = number.partition(".")
    if len(decimals) > 2 or (decimals.strip("0") and not currency.minor):
        return _counted(number, currency.major, dialect)
    major, minor = int(whole or 0), int(decimals.ljust(2, "0"))
    parts = [_counted(str(major), currency.major, dialect)] if major or not minor else []
    if minor and currency.minor:
        parts.append(_counted(str(minor), currency.minor, dialect))
    return " and ".join(parts)


def _scaled(number: str, scale: str | None, dialect: Dialect) -> str:
    scale = (scale or "").strip(" -").lower()
    return f"{dialect.number(number)} {SCALES.get(scale, scale)}"


def money(found: Match, dialect: Dialect) -> str:
    part = found.groupdict().get
    currency = CURRENCIES[part("code") or found["currency"]]
    low, high = _plain(found["low"]), _plain(part("high") or "")
    scales = part("low_scale") or (None if high else part("high_scale")), part("high_scale")
    if any(scales) or (high and "." not in low + high):
        sums = [
            _scaled(n, scale, dialect) for n, scale in zip((low, high), scales, strict=True) if n
        ]
        words = f"{' to '.join(sums)} {currency.major.many}"
    else:
        words = " to ".join(_sum(n, currency, dialect) for n in (low, high) if n)
    if words.endswith(currency.major.many) and _is_adjective(found):
        words = words.removesuffix(currency.major.many) + currency.major.one
    return "minus " * bool(part("minus") or part("inner_minus")) + words


def _is_adjective(found: Match) -> bool:
    """As in "a five dollar fee"."""
    return preceded(found, "an?") and followed(found, r"[ -][a-z]")


def measure(found: Match, dialect: Dialect) -> str | None:
    low, high, unit = found["low"], found["high"], found["unit"]
    if len(unit) == 1 and unit.isalpha() and low.isdigit() and len(low) > 3:
        return None
    name = UNITS[unit]
    if _is_adjective(found) or "-" + unit in found[0]:
        name = Name(name.one, name.one)
    words = _counted(high or low, name, dialect)
    return "minus " * bool(found["minus"]) + (f"{dialect.number(low)} to " if high else "") + words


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
    low, high = found.groups()
    if any(re.match(r"0\d", end) for end in (low, high)):
        return dialect.groups(found[0])
    return f"{dialect.number(low)} to {dialect.number(high)}"


def number(found: Match, dialect: Dialect) -> str:
    minus, written = found.groups()
    long = len(written) > 6 and not (minus or written.endswith("000") or counts_something(found))
    is_name = written.isdigit() and (long or (len(written) > 1 and written[0] == "0"))
    return "minus " * bool(minus) + (dialect.spell if is_name else dialect.number)(written)


MONEY = (
    Rule(rf"(?<=[\dkKM]) ?/ ?({'|'.join(PER)})\b", lambda m, _: f"per {PER[m[1]]}", needs="/"),
    Rule(
        rf"(?P<minus>{MINUS})?(?<![A-Z])(?P<currency>{CURRENCY}) ?(?P<inner_minus>[-−])?"
        rf"(?P<low>{SUM})(?P<low_scale>{SCALE})?"
        rf"(?:(?:[-–—]|{DASH}(?=(?P=currency)))(?P=currency)?(?P<high>{SUM})(?P<high_scale>{SCALE})?)?"
        rf"(?: (?P<code>{CODE})\b| (?:dollars|euros|pounds)\b)?",
        money,
        SIGNS,
    ),
    Rule(
        rf"(?P<minus>{MINUS})?{START}(?P<low>{SUM})(?:[-–](?P<high>{SUM}))?(?P<high_scale>{SCALE})?"
        rf" ?(?P<currency>{CURRENCY})(?!\w)",
        money,
        SIGNS,
    ),
)
QUANTITIES = (
    Rule(
        rf"{START}24[/x]7(?:/365)?{END}",
        lambda m, _: "twenty-four seven" + ", three sixty-five" * (len(m[0]) > 4),
        "7",
    ),
    Rule(r"\b401\(?[kK]\b\)?", "four oh one K", needs="kK"),
    Rule(rf"{START}(?:(\d+)[ -])?([1-9]\d?)/([1-9]\d?){END}", fraction, needs="/"),
    Rule(rf"(?:{START}(\d+) ?)?([{FRACTIONS}])", fraction_sign, needs=FRACTIONS),
    Rule(rf"{START}(\d+(?:\.\d+)?)/(5|10|100){END}", score, needs="/"),
    Rule(
        rf"{START}(\d)['’] ?(\d\d?)(?:\"|”|'')",
        lambda m, d: f"{d.number(m[1])} foot {d.number(m[2])}",
        "'’",
    ),
    Rule(r"(?<=%)[-–](?=\d)", "to", needs="%"),
    Rule(
        rf"(?P<minus>{MINUS})?{START}(?<![A-Z]-)(?P<low>{NUMBER})(?:[-–](?P<high>{NUMBER}))?"
        rf"[ -]?(?P<unit>{UNIT})(?![\w'’])(?:(?<=[a-z]){DOT})?",
        measure,
    ),
    Rule(
        rf"{START}({NUMBER})(k|M|bn|(?<=\d\d)K|(?<=\.\d)[KB])\b(?!-)",
        lambda m, d: (
            None
            if preceded(m, "seat|gate|apartment|apt\\.?|unit|room|code|is")
            else _scaled(m[1], m[2], d)
        ),
        "kKMbB",
    ),
    Rule(
        rf"{START}(\d[\d,]*+)(?i:st|nd|rd|th)\b", lambda m, d: d.ordinal(int(m[1].replace(",", "")))
    ),
    Rule(
        rf"{START}({NUMBER}) ?[x×] ?(?=\d+\b)",
        lambda m, d: f"{d.number(m[1])} {'by' if 'x' in m[0] else 'times'}",
        "x×",
    ),
    Rule(rf"{START}({NUMBER})[x×](?!\w)", lambda m, d: f"{d.number(m[1])} times", needs="x×"),
    Rule(r"(?<=\d) ?\* ?(?=\d)", "times", needs="*"),
    Rule(r"(?<=\d) ?[-−] ?(?=[\d.]+ ?=)", "minus", needs="="),
    Rule(
        rf"{START}(?<!\w-)({NUMBER})(?:[-–:]| – | - (?=[\d.,]+ [a-z]+s\b))({NUMBER})(?!-\d){END}",
        span,
        "-–:",
    ),
)
NUMBERS = (Rule(rf"({MINUS})?({NUMBER})", number),)
