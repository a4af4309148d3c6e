"""What is wrong with a file, gathered so that its author sees all of it at once."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from bridge.errors import SetupError

# Guessing compares a word with every choice, so it stops before a huge file makes it quadratic.
GUESSED_PROBLEMS = 20
GUESSED_CHOICES = 1000
SHOWN_CHARS = 60


class FlowError(SetupError):
    def __init__(self, problems: list[str]) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


class Problem(Exception):
    def __init__(self, line: int, cause: str) -> None:
        self.line = line
        self.cause = cause


class Problems:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.found: dict[tuple[int, str], None] = {}  # an alias would repeat its anchor's problems

    def add(self, line: int, cause: str) -> None:
        self.found[line, cause] = None

    @contextmanager
    def noted(self) -> Iterator[None]:
        try:
            yield
        except Problem as problem:
            self.add(problem.line, problem.cause)

    def unknown(
        self, line: int, kind: str, word: str, choices: Iterable[str], hint: str = ""
    ) -> str | None:
        """Returns the likely choice. Reading on with it keeps one typo to one message."""
        guess = None
        if len(self.found) < GUESSED_PROBLEMS:
            known = {
                each.casefold()[:SHOWN_CHARS]: each for each in islice(choices, GUESSED_CHOICES)
            }
            if close := difflib.get_close_matches(word.casefold()[:SHOWN_CHARS], known, 1, 0.7):
                guess = known[close[0]]
                hint = f"did you mean {shown(guess)}?"
        self.add(line, f"unknown {kind} {shown(word)}" + (f"; {hint}" if hint else ""))
        return guess

    def messages(self) -> list[str]:
        in_order = sorted(self.found, key=lambda problem: problem[0])
        return [f"{self.path}:{line}: {cause}" for line, cause in in_order]

    def refuse_any(self) -> None:
        if self.found:
            raise FlowError(self.messages())


def shown(text: str) -> str:
    cut = text[:SHOWN_CHARS] + ("…" if len(text) > SHOWN_CHARS else "")
    return "`" + "".join(char if char.isprintable() else repr(char)[1:-1] for char in cut) + "`"
