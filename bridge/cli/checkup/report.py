import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import click

from bridge.errors import BridgeError

COLOURS = {"ok": "green", "warning": "yellow", "problem": "red", "skipped": "cyan"}
INDENT = " " * 11
CREDENTIALS = re.compile(r"(?<=://)[^/\s]+(?=@)|kova_sk_[\w-]+|sk-tokay-[\w-]+")
SHORTEST_SECRET = 6  # masking a shorter one would blot out ordinary words, and so reveal it


class Report:
    """Prints each finding as it is made."""

    def __init__(self, echo: Callable[[str], None]) -> None:
        self.problems = 0
        self.warnings = 0
        self._echo = echo
        self._secrets: set[str] = set()

    def hide(self, secrets: Iterable[str]) -> None:
        """A key that was pasted into the wrong setting would be quoted in its error."""
        self._secrets |= {secret for secret in secrets if len(secret) >= SHORTEST_SECRET}

    def section(self, title: str) -> None:
        self._echo("\n" + click.style(title, bold=True))

    def ok(self, finding: str) -> None:
        self._print("ok", finding)

    def skip(self, reason: str) -> None:
        self._print("skipped", reason)

    def warn(self, finding: str, fix: str = "") -> None:
        self.warnings += 1
        self._print("warning", finding, fix)

    def problem(self, finding: str, fix: str = "") -> None:
        self.problems += 1
        self._print("problem", finding, fix)

    @contextmanager
    def noting(self, subject: str = "", fix: str = "") -> Iterator[None]:
        """Report one of the bridge's own errors as a problem, and go on."""
        try:
            yield
        except BridgeError as error:
            self.problem(f"{subject}: {error}" if subject else str(error), fix)

    def conclude(self) -> None:
        self._echo(f"\n{counted(self.problems, 'problem')}, {counted(self.warnings, 'warning')}.")

    def _print(self, verdict: str, finding: str, fix: str = "") -> None:
        text = CREDENTIALS.sub("***", f"{finding}\nFix: {fix}" if fix else finding)
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, "***")
        label = click.style(f"  {verdict}".ljust(len(INDENT)), fg=COLOURS[verdict])
        self._echo(label + text.replace("\n", "\n" + INDENT))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
