"""Whatever is said must mean the amount that was written."""

import re
from decimal import Decimal

from hypothesis import given, settings
from hypothesis import strategies as st

from bridge.text import Lexicon, literal, read, spelled

SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
fifteen sixteen seventeen eighteen nineteen"""
TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
VALUES = {word: n for n, word in enumerate(SMALL.split())}
VALUES |= {word: 20 + 10 * n for n, word in enumerate(TENS.split())}
POWERS = {"thousand": 3, "million": 6, "billion": 9, "trillion": 12}

locales = st.sampled_from(["en", "en-US", "en-GB"])
wholes = st.integers(0, 2100) | st.integers(0, 10**14)
# Words that turn a bare number into a code, a year or a day must not do so to an amount.
settings_around = st.sampled_from(
    [
        ("", ""),
        ("Your order is ", "."),
        ("Account ending in ", ", thanks"),
        ("In May ", " went"),
        ("Total: **", "**"),
        ("Paid (", ")"),
        ("Call ", " today"),
    ]
)


def say(text, locale="en-US"):
    return " ".join(sentence.text for sentence in read(text, locale, Lexicon({})))


def number(words):
    whole, _, decimals = words.partition("point")
    total = group = 0
    for word in re.findall("[a-z]+", whole):
        if word in POWERS:
            total, group = total + group * 10 ** POWERS[word], 0
        elif word == "hundred":
            group *= 100
        elif word != "and":
            group += VALUES[word]
    digits = "".join(str(VALUES[word]) for word in decimals.split())
    return Decimal(f"{total + group}.{digits}")


def money(words):
    found = re.fullmatch(
        r"(minus )?(?:(.+) (?:dollars?|euros?|pounds?|tenge))?(?: and )?"
        r"(?:(.+) (?:cents?|penny|pence|tiyn))?",
        words,
    )
    value = number(found[2] or "") + number(found[3] or "") / 100
    return -value if found[1] else value


@settings(max_examples=400)
@given(
    wholes,
    st.text("0123456789", max_size=4),
    st.sampled_from(["{}${}", "{}€{}", "{}£{}", "{}{} ₸", "{}{}€"]),
    st.sampled_from(["", "-"]),
    st.sampled_from(["", ","]),
    settings_around,
    locales,
)
def test_money_round_trips(whole, decimals, form, sign, grouping, around, locale):
    digits = f"{whole:{grouping}}" + f".{decimals}" * bool(decimals)
    before, after = around
    said = say(before + literal(form.format(sign, digits)) + after, locale)
    said = said.removeprefix(before.strip("*")).removesuffix(after.strip("*"))
    assert money(said) == Decimal(sign + digits.replace(",", ""))


@settings(max_examples=300)
@given(wholes, st.text("0123456789", max_size=6), st.sampled_from(["", "%", " kg"]), locales)
def test_numbers_round_trip(whole, decimals, unit, locale):
    digits = f"{whole:,}" + f".{decimals}" * bool(decimals)
    said = re.fullmatch("minus (.+?)( percent| kilograms?)?", say(f"-{digits}{unit}", locale))
    assert number(said[1]) == Decimal(digits.replace(",", ""))
    assert bool(said[2]) == bool(unit)


@given(st.decimals("0.01", "999.99", places=2), st.sampled_from(["k3", "M6", "B9", " million6"]))
def test_scaled_money_round_trips(value, scale):
    *words, power, unit = say(f"${value}{scale[:-1]}").split()
    assert (number(" ".join(words)), POWERS[power], unit) == (value, int(scale[-1]), "dollars")


@given(
    st.text("0123456789", min_size=2, max_size=30),
    st.sampled_from([str, spelled]),
    st.sampled_from(["", ".", " thanks", " works for an hour"]),
)
def test_a_code_keeps_every_digit_in_order(code, mark, after):
    said = say(f"Your code is {mark(code)}{after}").removeprefix("Your code is").removesuffix(after)
    assert "".join(str(VALUES[word]) for word in re.findall(r"\w+", said)) == code
