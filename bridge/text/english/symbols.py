"""The signs and abbreviations that are left once the figures have been said."""

from bridge.text.english.rule import DOT, Rule

SIGNS = {
    "&": "and",
    "+": "plus",
    "=": "equals",
    "@": "at",
    "%": "percent",
    "×": "times",
    "÷": "divided by",
    "±": "plus or minus",
    "−": "minus",
    "≈": "about",
    "≠": "is not",
    "≤": "at most",
    "≥": "at least",
    "→": "to",
    "°": "degrees",
    "№": "number",
    "§": "section",
    "©": "copyright",
    "²": "squared",
    "³": "cubed",
}
SHORT = {
    "e.g": "for example",
    "i.e": "that is",
    "vs": "versus",
    "approx": "approximately",
    "Apt": "Apartment",
    "Ste": "Suite",
    "Dept": "Department",
}
SLASHED = {"and/or": "and or", "c/o": "care of", "n/a": "not applicable", "a/c": "A, C"}
COMPARISONS = {"<": "less than", ">": "greater than", "<=": "at most", ">=": "at least"}
MARKS = "".join(SIGNS)

# Before the figures, since these look for a digit beside them.
EARLY = (
    Rule(r"\b[Nn]o\.(?= ?\d| (?:is|was) [A-Z-]*\d)", "number", needs="."),
    Rule(r"(?<=\d) ?[-−] ?(?=[$€£]?[\d.,]++ ?=)", "minus", needs="="),
    Rule(r"\b[Ee]st\.(?= (?!in\b)[a-z])", "estimated", needs="."),
    Rule(r"~ ?(?=[\d$€£])", "about", needs="~"),
    Rule(r"(?<![-=])[<>]=?(?= ?-?[$€£]?\d++(?![\w@.-]*>))", lambda m, _: COMPARISONS[m[0]], "<>"),
)
RULES = (
    Rule(rf"\b(e\.g|i\.e|vs|approx|Apt|Ste|Dept)\b{DOT}", lambda m, _: SHORT[m[1]], needs="."),
    Rule(r"\bw/(o\b)?(?!\w)", lambda m, _: "without" if m[1] else "with", needs="/"),
    Rule(rf"\b(?ai:{'|'.join(SLASHED)})\b", lambda m, _: SLASHED[m[0].lower()], needs="/"),
    Rule(r"(?<=\w)/(?=\w)", "slash", needs="/"),
    Rule(r"(?<=\w\w )>(?= [A-Z][A-Za-z])", "then", needs=">"),  # Settings > Wi-Fi
    Rule(r"(?<!\S)[-=]+>(?!\S)", "to", needs=">"),
    Rule(
        r"(?<=\w\s)[<>]=?(?=\s\w)|(?<=\b\w)[<>]=?(?=\w\b)",
        lambda m, _: COMPARISONS[m[0]],
        needs="<>",
    ),
    Rule(r"\*++", lambda m, d: d.spell(m[0][:2]), needs="*"),
    Rule(r"={3,}|\+{3,}", "", needs="=+"),
    Rule(
        rf"([{MARKS}])(?:(?<=[&=])\1)?", lambda m, _: SIGNS[m[1]] if m.string != m[0] else "", MARKS
    ),
    Rule(r"[_<>\[\]{}|\\`~^]++", "", needs="_<>[]{}|\\`~^"),
)
