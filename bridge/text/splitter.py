"""Groups words into sentences, in English, Kazakh and Russian.

A stop ends a sentence at once, so that a menu never waits for the text after it. Only an
abbreviation or a line's end waits for the next word.
"""

import re
from collections.abc import Sequence

from bridge.text.markdown import LIST_NUMBER
from bridge.text.words import CLOSERS, OPENERS, PUNCTUATION, STOPS, Gap, Word

CLAUSE_CHARS = 250  # past this, as spoken, a sentence is cut where that does no harm
SENTENCE_CHARS = 500  # past this, anywhere
MARKS_IN_A_ROW = 16  # more tokens than this with no letter or digit are decoration

TITLE = re.compile(
    r"mrs?|ms|mx|prof|rev|capt|lt|sgt|gen|gov|sen|mt|vs|e\.g|i\.e|approx"
    r"|ул|пр|просп|им|проф|акад|тов|см|напр|т\.е|т\.к|мкр|пер|мыс"
)
ABBREVIATION = re.compile(
    r"(?:[^\W\d]{1,2}\.)+[^\W\d]|[\d:.-]*[ap]\.m|dr|st|jr|sr|inc|ltd|co|corp|dept|etc|ave|blvd|rd"
    r"|apt|ste|ext|tel|ref|acct|est|fig|sq|pp?|ft|oz|lbs?|hrs?|mins?|mon|tues?|wed|thu|thurs?|fri"
    r"|[a-z]+\.?[-–](?:fri|sat|sun)"
    r"|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec"
    r"|[гдтскржбвйепч]|гг|кв|стр|корп|обл|тел|доб|руб|коп|тг|тыс|млн|млрд|др|мин|жж|көш|даңғ"
)
# No name follows these, so any capital after them begins a sentence.
CLOSING = frozenset({"etc.", "hrs.", "mins.", "руб.", "коп.", "тг.", "мин.", "др."})
# These tell "U.S. We are" from "U.S. Bank".
FIRST_WORD = re.compile(
    r"(?:An?|And|Are|But|Call|Can|Do|Does|For|Goodbye|Have|He|Here|How|I|If|In|Is|It|Let|My|On|Our"
    r"|Otherwise|Please|Press|See|She|Thanks?|That|The|Then|There|They|This|To|We|What|When|Would"
    r"|Your?|Вы|Ваша?|Для|Если|Мы|Это|Нажмите|Пожалуйста|Спасибо|Біз|Бұл|Егер|Рақмет|Сіз|Сіздің)"
    r"(?!\w)(?!(?<=\b\w)\.)"
)
BEFORE_A_LETTER = frozenset({"gate", "option", "plan", "press", "say", "terminal", "vitamin"})
BEFORE_A_NUMBER = frozenset({"account", "case", "invoice", "order", "phone", "policy", "ticket"})
CONJUNCTIONS = frozenset({"and", "because", "but", "or", "so", "which", "и", "но", "және", "бірақ"})
FIGURE = re.compile(r"[\d$€£₸₽%*#@+=&/]")
SCALES = frozenset({"thousand", "million", "billion", "trillion", "тыс.", "млн", "мың"})

Sentences = Sequence[list[Word]]


class Splitter:
    def __init__(self) -> None:
        self._words: list[Word] = []
        self._chars = 0
        self._marks = 0
        self._gap: Gap | None = None
        self._abbreviated = False

    def add(self, word: Word) -> Sentences:
        self._marks = 0 if any(map(str.isalnum, word.said)) else self._marks + 1
        if self._marks > MARKS_IN_A_ROW:
            return []
        done = []
        if (self._gap or self._abbreviated) and self._words:
            if self._begins_sentence(word.said):
                done.append(self._take())
            elif self._gap is Gap.CELL and self._words[-1].said[-1:] not in ",;:":
                self._words[-1].said += ","
        self._gap, self._abbreviated = None, False
        self._words.append(word)
        self._chars += _spoken_chars(word.said)
        while self._chars > CLAUSE_CHARS and (cut := self._clause_end()):
            done.append(self._take(cut))
        if (text := word.said.rstrip(CLOSERS)) and text[-1] in STOPS:
            self._abbreviated = text[-1] == "." and self._may_go_on(text.lstrip(OPENERS))
            if not self._abbreviated:
                done.append(self._take())
        return done

    def skip(self, gap: Gap) -> Sentences:
        self._gap = gap
        return [self._take()] if gap is Gap.BLOCK and self._words else []

    def _may_go_on(self, dotted: str) -> bool:
        stem = dotted[:-1]
        if len(self._words) == 1 and LIST_NUMBER.fullmatch(dotted):
            return True
        before = self._words[-2].said.lower() if len(self._words) > 1 else ""
        if len(stem) == 1 and stem.isupper():
            return before not in BEFORE_A_LETTER
        if stem in ("No", "Sat", "Sun") or (stem == "no" and before in BEFORE_A_NUMBER):
            return True
        if stem == "in":
            return before[-1:].isdigit()
        return bool(TITLE.fullmatch(stem.lower()) or ABBREVIATION.fullmatch(stem.lower()))

    def _begins_sentence(self, word: str) -> bool:
        last, word = self._words[-1].said, word.lstrip(OPENERS)
        if not self._abbreviated:
            return self._gap is Gap.LINE and word[:1].isupper() and not last.endswith(",")
        if last.lower() == "no.":
            return not (any(map(str.isdigit, word)) or (last == "no." and word.islower()))
        if last in CLOSING:
            return word[:2].istitle()
        if LIST_NUMBER.fullmatch(last) or TITLE.fullmatch(last[:-1].lower()):
            return False
        return bool(FIRST_WORD.match(word))

    def _clause_end(self) -> int:
        """How many words to cut off: at the last clause, else the last harmless space, or 0."""
        said = [word.said for word in self._words]
        cuts = range(len(said) - 1, len(said) // 4, -1)
        rank, cut = max(((_rank(said[n - 1], said[n]), n) for n in cuts), default=(0, 0))
        return cut if rank or self._chars > SENTENCE_CHARS else 0

    def _take(self, count: int | None = None) -> list[Word]:
        taken = self._words[:count]
        del self._words[:count]
        self._chars = sum(_spoken_chars(word.said) for word in self._words)
        return taken


def _spoken_chars(word: str) -> int:
    return len(word) + 1 + (0 if word.isalpha() else 4 * len(FIGURE.findall(word)))


def _rank(left: str, right: str) -> int:
    """How good a place this is for a cut. Beside a figure, it may be inside an amount or date."""
    after_figure = left in SCALES or bool(FIGURE.search(left))
    before_figure = bool(FIGURE.search(right))
    if left.endswith((",", ";", ":", "—", "–")):
        # "March 5, 2025" holds together; "$5, $10" and "100, 200" don't.
        return 0 if after_figure and re.match(r"\d{4}\b", right) else 3
    if after_figure or before_figure or left.endswith(".") or not right.strip(PUNCTUATION):
        return 0
    return 2 if right in CONJUNCTIONS else 1
