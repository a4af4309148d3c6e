"""Dates, times and years."""

from bridge.text.english.dialect import Dialect
from bridge.text.english.rule import (
    DASH,
    DASHES,
    DOT,
    END,
    START,
    Match,
    Rule,
    counts_something,
    followed,
    preceded,
)

MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July", "August", "September"),
    *("October", "November", "December"),
)
DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
FULL_NAMES = {name[:3]: name for name in MONTHS + DAYS}
MONTH = rf"({'|'.join(MONTHS)}|(?:Sept|{'|'.join(name[:3] for name in MONTHS)})\b{DOT})(?![a-z])"
WEEKDAY = rf"({'|'.join(DAYS)}|(?:Tues|Thurs?|{'|'.join(name[:3] for name in DAYS)})\b{DOT})"
DAY = r"(3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th)?"
YEAR = r"(1[5-9]\d\d|20\d\d)"
HALF = rf" ?([AaPp])(?:\.[Mm]{DOT}|[Mm])(?![a-zA-Z])"
CLOCK = r"(?:2[0-4]|[01]?\d)"
BEFORE_A_DATE = "on|by|due|until|till|from|through|before|after|dated?|since|(?:date|birthday) is"
BEFORE_AN_EXPIRY = r"exp(?:\.|ires?|iry|iration)?(?: date)?(?: is| on)?"
AFTER_A_TIME = r"(?<=\d[AP]M)|(?<=\d [AP]M)|(?<=[AP]\.M\.)|(?<=\d:\d\d)|(?<=noon)"
BEFORE_A_YEAR = (
    "in|since|by|until|from|before|after|during|year|year is|circa|copyright|spring|summer|fall"
    "|autumn|winter|early|late|est\\.|q[1-4]|(?:end|class|start|as|summer|winter|spring|fall) of"
)


def date(dialect: Dialect, month: int, day: int, year: str | None = None) -> str | None:
    if not (1 <= month <= 12 and 1 <= day <= 31):
        return None
    name, nth = MONTHS[month - 1], dialect.ordinal(day)
    return (f"{name} {nth}" if dialect.american else f"the {nth} of {name}") + _year(dialect, year)


def _year(dialect: Dialect, year: str | None) -> str:
    if not year:
        return ""
    return ", " + (dialect.pairs if len(year) == 4 else dialect.pair)(int(year))


def iso_date(found: Match, dialect: Dialect) -> str | None:
    said = date(dialect, int(found[3]), int(found[4]), found[1])
    return said and said + " at" * bool(found[5])


def numeric_date(found: Match, dialect: Dialect) -> str | None:
    """The locale's order, unless only the other one makes a date."""
    first, second = int(found["a"]), int(found["b"])
    month, day = (first, second) if dialect.american else (second, first)
    year = found.groupdict().get("year")
    return date(dialect, month, day, year) or date(dialect, day, month, year)


def short_date(found: Match, dialect: Dialect) -> str | None:
    """Two numbers and a slash are a fraction, unless something says otherwise."""
    if len(found["b"]) == 2 and preceded(found, BEFORE_AN_EXPIRY):
        return dialect.groups(found[0])  # a card's month and year, or a month and day
    padded = found["a"][0] == "0" or found["b"][0] == "0"
    cued = preceded(found, BEFORE_A_DATE + "|[a-z]+day,?") and found[0] != "24/7"
    if padded or (cued and not followed(found, r" (?:of|an?|inch|cup|mile|hour)\b")):
        return numeric_date(found, dialect)
    return None


def month_first(found: Match, dialect: Dialect) -> str | None:
    month, day, last, year = found.groups()
    days = " to ".join(dialect.ordinal(int(n)) for n in (day, last) if n)
    return f"{FULL_NAMES[month[:3]]} {days}{_year(dialect, year)}"


def day_first(found: Match, dialect: Dialect) -> str:
    day, last, month, year = found.groups()
    days = " to the ".join(dialect.ordinal(int(n)) for n in (day, last) if n)
    article = "" if preceded(found, "the") else "the"
    return f"{article} {days} of {FULL_NAMES[month[:3]]}{_year(dialect, year)}"


def clock(found: Match, dialect: Dialect) -> str:
    hour, minute, second = (int(found[name] or 0) for name in ("hour", "minute", "second"))
    words = [dialect.cardinal(hour)]
    if minute:
        words.append(dialect.pair(minute))
    elif not found["half"] and not followed(found, " o'clock"):
        words.append("o'clock" if 1 <= hour <= 12 else "hundred")
    if second:
        words.append(f"and {dialect.cardinal(second)} second{'s' * (second != 1)}")
    if found["half"]:
        words.append(f"{found['half'].strip()[0].upper()}M")
    return " ".join(words) + " UTC" * found[0].endswith("Z")


def utc_offset(found: Match, dialect: Dialect) -> str:
    sign, hours, minutes = found.groups()
    amount = [dialect.cardinal(int(n)) for n in (hours, minutes) if int(n)]
    return " ".join(["UTC", "plus" if sign == "+" else "minus", *amount]) if amount else "UTC"


def year(found: Match, dialect: Dialect) -> str | None:
    model = preceded(found, "your|a|the|our") and followed(found, " [A-Z]| tax| model")
    if model or (preceded(found, BEFORE_A_YEAR) and not counts_something(found)):
        return dialect.pairs(int(found[0]))
    return None


def years(found: Match, dialect: Dialect) -> str | None:
    if counts_something(found) or preceded(found, "code|number|is"):
        return None
    return f"{dialect.pairs(int(found[1]))} {found[2] or 'to'} {dialect.pairs(int(found[3]))}"


def decade(found: Match, dialect: Dialect) -> str | None:
    if len(found[1]) == 2 and not preceded(found, "the|your|his|her|their|my|early|mid|late"):
        return None  # "30s" is a time as well
    return (dialect.pairs(int(found[1])) + "s").replace("ys", "ies")


def month_and_year(found: Match, dialect: Dialect) -> str:
    month = MONTHS[int(found[1]) - 1] if found[1].isdigit() else FULL_NAMES[found[1][:3]]
    return f"{month} {dialect.pairs(int(found[2]))}"


def weekdays(found: Match, dialect: Dialect) -> str:
    return " to ".join(FULL_NAMES[name[:3]] for name in found.groups())


RULES = (
    Rule(r"(?<=:\d\d:\d\d)([-+−])(\d\d):(00|30|45)(?![:\d])", utc_offset, needs=":"),
    # Ranges, while both ends still look like dates or times.
    Rule(rf"\b{WEEKDAY}{DASH}{WEEKDAY}", weekdays, needs=DASHES),
    Rule(r"(?<![\w-])M[-–]F(?=,? (?:from )?\d)", "Monday to Friday", needs=DASHES),
    Rule(rf"(?i:{AFTER_A_TIME}){DASH}(?=\d|noon|midnight)", "to", needs=DASHES),
    Rule(rf"(?<=\d){DASH}(?={CLOCK}(?::\d\d|{HALF})|{MONTH} \d|\d+/\d+/\d)", "to", needs=DASHES),
    Rule(rf"{START}(?<!-){YEAR}([-/])(\d\d)\2(\d\d)(?:(T)(?=\d\d:)|(?!-\d){END})", iso_date, "-/"),
    Rule(
        rf"{START}(?<!-)(?P<a>\d\d?)([-./])(?P<b>\d\d?)\2(?P<year>{YEAR}|(?<=/)\d\d){END}",
        numeric_date,
        needs="-./",
    ),
    Rule(rf"{START}(0?[1-9]|1[0-2])/(20\d\d){END}", month_and_year, needs="/"),
    Rule(rf"{START}(?P<a>\d\d?)/(?P<b>\d\d?){END}", short_date, needs="/"),
    Rule(rf"\b{WEEKDAY}(?=,? (?:\d|{MONTH} \d))", lambda m, _: FULL_NAMES[m[1][:3]]),
    Rule(
        rf"{START}(?P<hour>{CLOCK})(?:(?::|\.(?=\d\d ?[AaPp]\.?[Mm]))(?P<minute>[0-5]\d)"
        rf"(?::(?P<second>[0-5]\d))?Z?|(?={HALF}))(?:(?P<half>{HALF})|{END})",
        clock,
    ),
    Rule(rf"\b{MONTH} {DAY}(?:[-–]{DAY})?(?:,? {YEAR})?(?!%){END}", month_first),
    Rule(rf"{START}{DAY}(?:[-–]{DAY})? (?:of )?{MONTH}(?:,? {YEAR}{END})?", day_first),
    Rule(rf"\b{MONTH},? (?:of )?{YEAR}{END}", month_and_year),
    Rule(
        rf"{START}(?<!-)(19\d\d|20\d\d)(?:[-–]| (to|and) )"
        rf"(19\d\d|20\d\d|(?<=[-–])[1-9]\d)(?!-){END}",
        years,
    ),
    Rule(rf"{START}['’]?((?:1\d|20)?\d0)['’]?s\b", decade, needs="0"),
    Rule(rf"{START}{YEAR}(?!-|%){END}", year, needs="12"),
)
