"""What is said character by character: keys, phone numbers, codes and versions."""

import re

from bridge.text.english.dialect import Dialect, in_turn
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

# What may stand between a label and its digits: "code is", "number is HX".
IS = r"(?:\s(?:number|no\.?|id|is|was|are|reads|will be))*(?::?\s(?-i:[A-Z]{1,3}))?"
CODE = (
    r"(?:code|pin|otp|passcode|password|zip|postcode|extension|cvv|cvc|digits|last (?:four|4))"
    rf"(?: (?:of|for|on) [\w ]+ (?:is|are))?{IS}"
)
# A short number after these may be a count: "ends in 30 days".
ENDING = r"dial|press|text \w+ to|end(?:ing|s) (?:in|with)|ending"
# These may be followed by a quantity as well: "order 500 units".
REFERENCE = (
    r"(?:order|account|acct\.?|confirmation|reference|ref\.?|ticket|case|invoice|tracking|policy"
    r"|claim|booking|reservation|card|member|serial|id|number|phone|call|ring|nhs|text|enter|box)"
    rf"{IS}"
)
DOOR = r"room|suite|ste\.?|apartment|apt\.?|unit|flight(?-i: [A-Z]{2})?|gate|route|highway|form"
STATE = (
    "A[KLRZ]|C[AOT]|D[CE]|FL|GA|HI|I[ADLN]|K[SY]|LA|M[ADEINOST]|N[CDEHJMVY]|O[HKR]|PA|RI|S[CD]"
    "|T[NX]|UT|V[AT]|W[AIVY]"
)
BEFORE_A_KEY = (
    "press|pressing|dial|enter|hit|tap|push|key in|(?:gate|door|entry|buzzer) code(?: is)?"
)
EMERGENCY = r"(?:in|for|if)\b[\w' ]{0,20} emergenc"


def keys(found: Match, dialect: Dialect) -> str:
    return dialect.spell(found[0])


def key_or_number(found: Match, dialect: Dialect) -> str:
    if preceded(found, BEFORE_A_KEY):
        return dialect.spell(found[0])
    short = len(found[1]) < 3 and not found[1].startswith("0")
    label = "" if preceded(found, r"number|no\.") else "number"
    return f"{label} {dialect.number(found[1]) if short else dialect.spell(found[1])}"


def lone_hash(found: Match, dialect: Dialect) -> str:
    if preceded(found, "order|account|phone|ticket|tracking"):
        return "number"
    return dialect.spell(found[0][:3])


def phone(found: Match, dialect: Dialect) -> str:
    written = found[0].replace("(0)", " ")  # not dialled after a country code
    if usual := re.fullmatch(r"(\+?1)?(\d{3})(\d{3})(\d{4})", written):
        written = "-".join(filter(None, usual.groups()))
    return "plus " * written.startswith("+") + dialect.groups(written)


def international(found: Match, dialect: Dialect) -> str | None:
    return phone(found, dialect) if sum(map(str.isdigit, found[0])) >= 7 else None


def iban(found: Match, dialect: Dialect) -> str:
    return ", ".join(map(dialect.spell, found[0].split()))


def tax_form(found: Match, dialect: Dialect) -> str:
    return f"{dialect.pairs(int(found[1]))} {dialect.spell(found[2])}"


def local_phone(found: Match, dialect: Dialect) -> str | None:
    low, high = found.groups()
    is_range = low.endswith("0") and high.endswith(("00", "50")) and not high.startswith("0")
    is_range = is_range or (counts_something(found) and not high.startswith("0"))
    return None if is_range and not preceded(found, REFERENCE) else phone(found, dialect)


def labelled(found: Match, dialect: Dialect) -> str | None:
    """Digits that the words around them show to be a name, not an amount."""
    written = found[0]
    counts = counts_something(found)
    if len(written) < 2 or (counts and "-" in written) or followed(found, " (?:digit|character)s"):
        return None
    cue = CODE if counts and len(written) < 4 else f"{CODE}|{ENDING}"
    if preceded(found, cue) or followed(found, r" is your (?:[\w-]+ ){0,3}(?:code|PIN)"):
        return None if re.fullmatch(r"\d-\d", written) else phone(found, dialect)
    if counts and (len(written) < 5 or written.endswith("00")):
        return None
    is_form = written in ("1040", "1099") and preceded(found, "a|your")
    if is_form or (re.fullmatch(r"[1-9]\d{1,3}", written) and preceded(found, DOOR)):
        return dialect.pairs(int(written))
    if len(written.split()[0]) > 2 and preceded(found, REFERENCE):
        return phone(found, dialect)
    return None


def zip_code(found: Match, dialect: Dialect) -> str | None:
    place = rf"(?-i:{STATE}|[A-Z][a-z]+,(?: [A-Z][a-z]+){{1,2}})"
    is_zip = preceded(found, place) and not counts_something(found)
    return dialect.spell(found[0]) if is_zip else None


def masked(found: Match, dialect: Dialect) -> str:
    return "ending in " * (not preceded(found, "ending(?: in)?")) + dialect.spell(found[1])


def version(found: Match, dialect: Dialect) -> str:
    parts = found[2].split(".")
    if not found[1] and re.fullmatch(r"\d{1,3}(?:\.\d{3}){2}", found[2]):
        return dialect.cardinal(int("".join(parts)))  # thousands, as much of Europe writes them
    if len(parts) == 4 and not found[1]:
        return " dot ".join(map(dialect.spell, parts))
    said = (dialect.spell(p) if p.startswith("0") else dialect.number(p) for p in parts)
    return "version " * bool(found[1] and not preceded(found, "version")) + " point ".join(said)


def mixed(found: Match, dialect: Dialect) -> str | None:
    """Letters with digits. "AB-1234" is spelled; "COVID-19" and "30-day" are left as words."""
    code = found[0]
    if not re.search(r"\d", code) or not re.search("[A-Za-z]", code):
        return None
    if re.fullmatch(r"(?:(?:[1-9]\d{0,2}|[A-Za-z][a-z]+)(?:-|$))+", code):
        return None
    if word := re.fullmatch(r"([A-Za-z]{4,}|[A-Za-z]{1,3}(?=-?\d\d?$))-?([1-9]\d?)", code):
        name = word[1] if len(word[1]) > 3 else dialect.spell(word[1])
        return f"{name} {dialect.number(word[2])}"
    if seat := re.fullmatch(r"([1-9]\d?)([A-Z])", code):
        return f"{dialect.number(seat[1])} {seat[2]}"
    runs = re.findall(r"[A-Z]?[a-z]{4,}|[A-Z]{5,}(?=-|\d+$)|.", code)
    return in_turn(run if len(run) > 1 else dialect.spell(run) for run in runs)


EARLY = (
    Rule(rf"\b[A-Z]{{2}}\d\d(?: [A-Z\d]{{4}}){{3,7}}(?: \d{{1,3}})?{END}", iban),
    Rule(r"(?:(?<!\*)\*{4,}+|\b[xX]{4,}+)-?(\d+)", masked, needs="*xX"),
    Rule(r"(?<![\w*#])(?:\*[\d*#]*[\d#]|#?\d[\d*]*+#)(?![\w*#]|[.,]\d)", keys, needs="*#"),
    Rule(rf"{START}(?<!\*)\d++\*(?![\w(*])", keys, needs="*"),
    Rule(rf"#(\d++)(?!-\w){END}", key_or_number, needs="#"),
    Rule(r"#(?=[A-Z-]*\d)", "number", needs="#"),
    Rule(r"(?<=\b[A-G])#", "sharp", needs="#"),
    Rule(r"#(?=[^\W\d])", "hashtag", needs="#"),
    Rule(r"#++", lone_hash, needs="#"),
)
NUMBERS = (
    Rule(rf"\b[Ee]xt{DOT}(?= ?\d)|(?<=\d[ .-]\d{{4}}) ?x(?=\d+\b)", "extension", needs="x"),
    Rule(
        rf"(?<![\w+])\+\d++(?:[ .-]?\(\d++\)[ .-]?\d++)?(?:-\d++| \d{{2,}}+)*{END}",
        international,
        needs="+",
    ),
    Rule(rf"{START}(?:1[ .-]?)?(?:\(\d{{3}}\) ?|\d{{3}}[ .–-])\d{{3}}[ .–-]\d{{4}}{END}", phone),
    Rule(rf"{START}(?:1-)?8\d\d-(?=[A-Z]{{2}})", phone, needs="-"),  # 1-800-FLOWERS
    Rule(rf"{START}(?<!-)(?:911|999|112)(?= {EMERGENCY})", keys, needs="19"),
    Rule(rf"{START}(?<!-)(1040|109[589])-([A-Z]{{1,3}})\b(?!-)", tax_form, needs="-"),
    # A card, and a British number
    Rule(rf"{START}(?:\d{{4}}(?: \d{{4}}){{2,}}|0\d{{2,4}}(?: \d{{3,6}}){{1,2}}){END}", phone),
    # Three groups or more, and ZIP+4
    Rule(rf"{START}(?<!\w-)(?:\d++(?:-\d++){{2,}}|\d{{5}}-\d{{4}})(?!-\w){END}", phone, needs="-"),
    Rule(rf"{START}(?<!\w-)(\d{{3}})-(\d{{4}})(?!-\w){END}", local_phone, needs="-"),
    Rule(rf"{START}\d{{5}}{END}", zip_code),
    Rule(rf"{START}(?<!-)\d++(?:-\d++| \d{{3,4}}\b)*(?!-\w|%|°){END}", labelled),
    Rule(rf"{START}(v)(\d++(?:\.\d++)*){END}", version, needs="v"),
    Rule(rf"{START}()(\d++(?:\.\d++){{2,}}){END}", version, needs="."),
)
MIXED = (Rule(r"(?<![\w-])(?<!\d[.,])[A-Za-z\d]++(?:-[A-Za-z\d]++)*+(?![.,]\d)", mixed),)
