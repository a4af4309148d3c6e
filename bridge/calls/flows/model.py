"""A flow as the loader hands it over: checked, so every step that it names exists."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import TypeAlias
from zoneinfo import ZoneInfo

import msgspec

from bridge.calls.flows.template import Template, TemplateError, Values
from bridge.values import E164

BUILT_IN = frozenset({"caller", "called", "call_sid"})
ENV = "env"  # `{env.NAME}`, in headers only
DAY_MINUTES = 24 * 60

Body: TypeAlias = "Template | bool | Decimal | Mapping[str, Body] | list[Body] | None"


@dataclass(frozen=True)
class Menu:
    keys: Mapping[str, str]  # key to step
    timeout_s: float = 5


@dataclass(frozen=True)
class Collect:
    into: str
    min: int = 1
    max: int = 32
    finish: str | None = "#"
    secret: bool = False
    timeout_s: float = 5  # for the first digit
    between_s: float = 3


@dataclass(frozen=True)
class Request:
    url: Template
    method: str = "GET"
    body: Body = None
    headers: Mapping[str, Template] = field(default_factory=dict)
    timeout_s: float = 5
    into: str | None = None

    @property
    def env_names(self) -> frozenset[str]:
        used = (each.path for header in self.headers.values() for each in header.placeholders)
        return frozenset(path[1] for path in used if path[0] == ENV)

    def payload(self, values: Values) -> bytes | None:
        if self.body is None:
            return None
        encoder = msgspec.json.Encoder(decimal_format="number")
        return encoder.encode(filled(self.body, values))

    def header_values(self, values: Values, environ: Mapping[str, str]) -> dict[str, str]:
        values = {**values, ENV: environ}
        headers = {name: header.text(values).strip() for name, header in self.headers.items()}
        for name, value in headers.items():
            if not value.isprintable():
                raise TemplateError(f"the header {name} would hold a control character")
        if self.body is not None and "content-type" not in map(str.lower, headers):
            headers["Content-Type"] = "application/json"
        return headers


@dataclass(frozen=True)
class Branch:
    value: Template
    cases: Mapping[str, str]  # `case_key` of a value, to step

    def choose(self, values: Values) -> str | None:
        """None, for `otherwise`, if no case matches or there is no such value."""
        try:
            return self.cases.get(case_key(self.value.text(values)))
        except TemplateError:
            return None


@dataclass(frozen=True)
class Span:
    weekday: int  # Monday is 0
    start_minute: int
    end_minute: int  # beyond DAY_MINUTES if it runs overnight


@dataclass(frozen=True)
class Hours:
    zone: ZoneInfo
    spans: tuple[Span, ...]
    open: str
    closed: str
    holidays: frozenset[date] = frozenset()

    def is_open(self, moment: datetime) -> bool:
        """An overnight span belongs to the day on which it starts, on holidays too."""
        local = moment.astimezone(self.zone)
        today, minute = local.date(), local.hour * 60 + local.minute
        views = (today, minute), (today - timedelta(days=1), minute + DAY_MINUTES)
        return any(
            span.weekday == day.weekday() and span.start_minute <= at < span.end_minute
            for day, at in views
            if day not in self.holidays
            for span in self.spans
        )


@dataclass(frozen=True)
class Transfer:
    number: Template

    def to(self, values: Values) -> str:
        if number := phone_number(self.number.text(values)):
            return number
        raise TemplateError("the number to transfer to is not of the form +15550100")


Action: TypeAlias = Menu | Collect | Request | Branch | Hours | Transfer


@dataclass(frozen=True)
class Step:
    name: str
    line: int
    say: Template | None = None
    play: Path | None = None  # never together with `say`
    voice: str | None = None  # the flow's, if None
    interruptible: bool = True
    action: Action | None = None
    next: str | None = None
    otherwise: str | None = None
    retries: int = 2  # of a menu or a collect

    @property
    def exits(self) -> list[tuple[str, str]]:
        """Each way out, as its label and the step that it leads to."""
        exits: list[tuple[str, str | None]] = []
        match self.action:
            case Menu(keys=choices) | Branch(cases=choices):
                exits += choices.items()
            case Hours() as hours:
                exits += ("open", hours.open), ("closed", hours.closed)
        exits += ("", self.next), ("otherwise", self.otherwise)
        return [(label, target) for label, target in exits if target is not None]


@dataclass(frozen=True)
class Flow:
    name: str
    path: Path
    start: str
    steps: Mapping[str, Step]
    voice: str | None = None
    fallback: str | None = None  # a phone number, for when the call can't go on
    variables: frozenset[str] = frozenset()  # supplied by a placed call or the webhook's query
    voice_lines: Mapping[str, int] = field(default_factory=dict)  # where each is first named

    @property
    def secrets(self) -> frozenset[str]:
        """The variables that must appear in no record."""
        actions = (step.action for step in self.steps.values())
        return frozenset(each.into for each in actions if isinstance(each, Collect) and each.secret)


def filled(body: Body, values: Values) -> object:
    match body:
        case Template():
            return body.text(values)
        case Mapping():
            return {key: filled(item, values) for key, item in body.items()}
        case list():
            return [filled(item, values) for item in body]
    return body


def case_key(text: str) -> str:
    key = text.strip().casefold()
    return {"yes": "true", "no": "false"}.get(key, key)


def phone_number(text: str) -> str | None:
    number = re.sub(r"[\s().\-\u2010-\u2015]", "", text)
    return number if re.match(E164, number) else None
