"""Respellings of words and phrases."""

import re
from collections.abc import Mapping

from bridge.text.draft import rewrite
from bridge.text.words import speakable

# A number is one atom, so that an entry for "5" leaves "$5.50" alone.
ATOM = re.compile(r"\w+(?:(?<=\d)[.,:]\d+)*|\S")


class Lexicon:
    """The longest entry wins. One in capitals ("US") must match exactly; others, in any case."""

    def __init__(self, entries: Mapping[str, str]) -> None:
        self._exact: dict[str, str] = {}
        self._folded: dict[str, str] = {}
        self._beginnings: set[str] = set()
        for written, spoken in entries.items():
            phrase = " ".join(speakable(written).replace("’", "'").split())
            self._exact[phrase] = speakable(spoken)
            if not phrase.isupper():
                self._folded.setdefault(phrase.casefold(), self._exact[phrase])
            self._beginnings.update(phrase[: a.end()].casefold() for a in ATOM.finditer(phrase))

    def respell(self, draft: str) -> str:
        if not self._exact:
            return draft
        plain = draft.replace("’", "'")
        parts: list[str] = []
        done = 0
        for atom in ATOM.finditer(plain):
            if atom[0].casefold() not in self._beginnings or (start := atom.start()) < done:
                continue
            if entry := self._longest(plain, start):
                end, spoken = entry
                parts += draft[done:start], rewrite(draft[start:end], spoken)
                done = end
        return "".join(parts) + draft[done:]

    def _longest(self, text: str, start: int) -> tuple[int, str] | None:
        longest = None
        for atom in ATOM.finditer(text, start):
            phrase = text[start : atom.end()]
            if phrase.casefold() not in self._beginnings:
                break
            spoken = self._exact.get(phrase, self._folded.get(phrase.casefold()))
            if spoken is not None:
                longest = atom.end(), spoken
        return longest
