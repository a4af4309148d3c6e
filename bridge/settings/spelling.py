"""Tells a mistyped setting from another program's variable."""

import difflib
from collections.abc import Mapping, Set

from bridge.errors import SetupError


def doubt_about(name: str, known: Set[str], given: Mapping[str, str]) -> str | None:
    """A warning, if the name may be meant as a setting. A typo of one that is unset is refused."""
    upper = name.upper()
    plain = upper.removeprefix("BRIDGE_")
    slips = (each for each in sorted(known) if is_slip(upper, each))
    meant = plain if plain in known else next(slips, None)
    hints = [meant] if meant else difflib.get_close_matches(upper, known, 1, 0.85)
    doubt = f"{name} is not a setting." + (f" Did you mean {hints[0]}?" if hints else "")
    if meant and meant != "PORT" and not given.get(meant):
        if meant != "REDIS_URL" and is_same_owner(upper, meant):
            raise SetupError(doubt)
        return doubt
    return doubt if name.startswith("BRIDGE_") else None


def is_slip(typed: str, meant: str) -> bool:
    """Underscores aside, at most one letter is added, dropped, changed or swapped with the next."""
    if typed[-1:].isdigit():  # KOVA_API_KEY_2 is a second key
        return False
    a, b = typed.replace("_", ""), meant.replace("_", "")
    while a and b and a[0] == b[0]:
        a, b = a[1:], b[1:]
    swapped = a[1:2] + a[:1] + a[2:]
    return b in (a[1:], swapped) or b[1:] in (a, a[1:])


def is_same_owner(typed: str, meant: str) -> bool:
    """BRIGDE_TOKEN is ours, but NOVA_API_KEY may well be another vendor's."""
    owner = meant.partition("_")[0]
    return typed.startswith(("BRIDGE_", owner)) or sorted(typed.partition("_")[0]) == sorted(owner)
