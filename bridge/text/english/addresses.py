"""E-mail, web and street addresses."""

import re

from bridge.text.english.dialect import Dialect
from bridge.text.english.rule import DOT, START, Match, Rule, followed

DOMAINS = "com|org|net|edu|gov|io|ai|app|dev|info|biz|co|uk|ca|au|de|eu|kz|ru|ly|tv|example"
SPELLED = frozenset({"www", "io", "ai", "uk", "us", "ca", "au", "de", "eu", "kz", "ru", "tv"})
PATH = r"(?:[/?:][^\s<>\"]*[\w/])?/?"
STREETS = {
    "St": "Street",
    "Ave": "Avenue",
    "Rd": "Road",
    "Blvd": "Boulevard",
    "Dr": "Drive",
    "Ln": "Lane",
    "Ct": "Court",
    "Pl": "Place",
    "Pkwy": "Parkway",
    "Hwy": "Highway",
}
STREET = "|".join([*STREETS, *STREETS.values(), "Way", "Terrace", "Circle", "Square"])
COMPASS = {"N": "North", "S": "South", "E": "East", "W": "West"}


def online(found: Match, dialect: Dialect) -> str:
    address = re.sub(r"(?i)^https?://", "", found[0]).rstrip("/")
    return " ".join(
        part if part.isalpha() and part.lower() not in SPELLED else dialect.spell(part)
        for part in re.findall(r"[^\W\d_]+|.", address)
    )


def street(found: Match, dialect: Dialect) -> str | None:
    house, compass, name, kind = found.groups()
    if kind == "Dr" and followed(found, r" [A-Z][a-z]+ [a-z]"):
        return None  # a doctor
    number = dialect.pairs(int(house)) if len(house) < 5 else dialect.spell(house)
    if name[0].isdigit() and not compass:
        number += ","  # or "20 1st Street" would be the twenty-first
    return f"{number} {COMPASS.get(compass, '')} {name} {STREETS.get(kind, kind)}"


RULES = (
    Rule(r"(?<![\w.+-])[\w.+-]++@[\w-]++(?:\.[\w-]++)*\.[a-zA-Z]{2,}\b", online, needs="@"),
    Rule(rf"\b(?i:https?://|www\.)[\w-]++(?:\.[\w-]++)*{PATH}", online, needs="./"),
    Rule(rf"(?<![\w.-])(?:[\w-]++\.)+(?:{DOMAINS}|COM)\b{PATH}", online, needs="."),
    Rule(
        rf"{START}(?<!-)([1-9]\d{{0,4}}) (?:([NSEW])\.? )?"
        rf"((?:[A-Z][a-z]+ |\d+(?:st|nd|rd|th) ){{1,3}})({STREET})\b{DOT}",
        street,
    ),
    Rule(rf"(?<=\d(?:st|nd|rd|th) )(St|Ave)\b(?!\.? [A-Z]){DOT}", lambda m, _: STREETS[m[1]]),
)
