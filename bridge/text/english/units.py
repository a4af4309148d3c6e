"""The names of currencies, units and scales."""

import re
from typing import NamedTuple


class Name(NamedTuple):
    one: str
    many: str


class Currency(NamedTuple):
    major: Name
    minor: Name | None = None


def regular(one: str, after: str = "") -> Name:
    return Name(one + after, f"{one}s{after}")


CENT = regular("cent")
CURRENCIES = {
    sign: currency
    for signs, currency in {
        "$": Currency(regular("dollar"), CENT),
        "US$ USD": Currency(regular("US dollar"), CENT),
        "C$ CA$ CAD": Currency(regular("Canadian dollar"), CENT),
        "A$ AU$ AUD": Currency(regular("Australian dollar"), CENT),
        "NZ$ NZD": Currency(regular("New Zealand dollar"), CENT),
        "HK$ HKD": Currency(regular("Hong Kong dollar"), CENT),
        "S$ SGD": Currency(regular("Singapore dollar"), CENT),
        "MX$ MXN": Currency(regular("Mexican peso"), regular("centavo")),
        "R$ BRL": Currency(Name("real", "reais"), regular("centavo")),
        "CHF": Currency(regular("Swiss franc"), regular("centime")),
        "€ EUR": Currency(regular("euro"), CENT),
        "£ GBP": Currency(regular("pound"), Name("penny", "pence")),
        "₸ KZT": Currency(Name("tenge", "tenge"), Name("tiyn", "tiyn")),
        "₽ RUB": Currency(regular("ruble"), regular("kopeck")),
        "₹ INR": Currency(regular("rupee"), Name("paisa", "paise")),
        "¥ JPY": Currency(Name("yen", "yen")),
    }.items()
    for sign in signs.split()
}
# "5 m" and "5 in" are left as written: they have other meanings.
UNITS = {
    sign: name
    for signs, name in {
        "%": Name("percent", "percent"),
        "¢": CENT,
        "p": Name("penny", "pence"),
        "°": regular("degree"),
        "°F ℉": regular("degree", " Fahrenheit"),
        "°C ℃": regular("degree", " Celsius"),
        "mm": regular("millimeter"),
        "cm": regular("centimeter"),
        "km": regular("kilometer"),
        "ft": Name("foot", "feet"),
        "mi": regular("mile"),
        "m³": regular("cubic meter"),
        "m²": regular("square meter"),
        "ft² sqft": Name("square foot", "square feet"),
        "mcg µg": regular("microgram"),
        "mg": regular("milligram"),
        "g": regular("gram"),
        "kg": regular("kilogram"),
        "oz": regular("ounce"),
        "lb lbs": regular("pound"),
        "ml mL": regular("milliliter"),
        "dL dl": regular("deciliter"),
        "mmol": regular("millimole"),
        "gal": regular("gallon"),
        "tsp": regular("teaspoon"),
        "tbsp": regular("tablespoon"),
        "mph": regular("mile", " per hour"),
        "km/h kph": regular("kilometer", " per hour"),
        "ms": regular("millisecond"),
        "s sec secs": regular("second"),
        "min mins": regular("minute"),
        "h hr hrs": regular("hour"),
        "wk wks": regular("week"),
        "mo mos": regular("month"),
        "yr yrs": regular("year"),
        "pts": regular("point"),
        "KB kB": regular("kilobyte"),
        "MB": regular("megabyte"),
        "GB": regular("gigabyte"),
        "TB": regular("terabyte"),
        "Mbps": regular("megabit", " per second"),
        "Gbps": regular("gigabit", " per second"),
        "kW": regular("kilowatt"),
        "kWh": regular("kilowatt hour"),
        "MHz": Name("megahertz", "megahertz"),
        "GHz": Name("gigahertz", "gigahertz"),
    }.items()
    for sign in signs.split()
}
UNITS |= dict.fromkeys(("sq ft", "sq. ft"), UNITS["sqft"])
UNIT = "|".join(map(re.escape, sorted(UNITS, key=len, reverse=True)))
CURRENCY = "|".join(map(re.escape, sorted(CURRENCIES, key=len, reverse=True)))
SCALES = {
    **dict.fromkeys(("m", "mm", "mn", "mil"), "million"),
    "k": "thousand",
    "b": "billion",
    "bn": "billion",
    "t": "trillion",
}
PER = {
    **{word: word for word in ("minute", "hour", "day", "night", "week", "month", "year")},
    **{word: word for word in ("person", "user", "seat", "unit", "item", "mile", "gallon")},
    **{sign: name.one for sign, name in UNITS.items() if sign[0].isalpha() and len(sign) > 1},
    "h": "hour",
    "L": "liter",
}
PER_UNIT = "|".join(map(re.escape, sorted(PER, key=len, reverse=True)))
