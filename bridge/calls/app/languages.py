import re
from collections.abc import Sequence

from bridge.engines.base import Voice
from bridge.speech.voices import Voices

LOCALE = re.compile(r"([a-z]{2,3})(-[a-z0-9]{2,4})?")


def choose_voice(voices: Voices, wanted: str, preferred: Sequence[str | None]) -> str | None:
    """The name of a voice with that locale, else with its language, else `wanted` as a name."""
    if locale := LOCALE.fullmatch(wanted.lower().replace("_", "-")):
        candidates: list[tuple[str | None, Voice]] = [
            *((name, voices.resolve(name).voice) for name in preferred),
            *voices.listing().items(),
        ]
        for prefix in (locale[0], locale[1]):
            for name, voice in candidates:
                if f"{voice.locale.lower()}-".startswith(f"{prefix}-"):
                    return name
    voices.resolve(wanted)
    return wanted
