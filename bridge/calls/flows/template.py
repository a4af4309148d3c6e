"""Text with `{variables}` in it. A template only substitutes: no value is ever evaluated."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Self
from urllib.parse import quote

from bridge.errors import InputError
from bridge.text import literal, spelled

Values = Mapping[str, object]

TOKEN = re.compile(r"\{\{|\}\}|\{[^{}]*\}|[{}]|[^{}]+")
PLACEHOLDER = re.compile(r"\{\s*(?P<path>[^\W\d][\w-]*(?:\.[\w-]+)*)\s*(?::\s*(?P<form>\w+)\s*)?\}")
INDEX = re.compile(r"\[([0-9]+)\]")
URL_SYNTAX = "%/:?#[]@!$&'()*+,;="


class TemplateError(InputError):
    """It names the variable, never its value."""


@dataclass(frozen=True)
class Placeholder:
    path: tuple[str, ...]
    digits: bool = False

    def __str__(self) -> str:
        return "{" + ".".join(self.path) + "}"

    @classmethod
    def parse(cls, token: str) -> Self:
        match = PLACEHOLDER.fullmatch(INDEX.sub(r".\1", token))
        if not match:
            raise TemplateError(
                f"`{token[:40]}` is not a variable: write {{name}}, or double a brace to keep it"
            )
        if match["form"] and match["form"].lower() != "digits":
            raise TemplateError(f"`{token[:40]}`: the only form is {{name:digits}}")
        return cls(tuple(match["path"].split(".")), digits=bool(match["form"]))

    def text(self, values: Values) -> str:
        value: object = values
        for key in self.path:
            value = member(value, key)
        match value:
            case None:
                raise TemplateError(f"{self} has no value")
            case bool():
                return "true" if value else "false"
            case Decimal() if abs(value.adjusted()) < 100:  # 1e999999999 would fill the memory
                return f"{value:f}"
            case str() | int() | float() | Decimal():
                return str(value)
        raise TemplateError(f"{self} is a list or an object, not text or a number")

    def speech(self, values: Values) -> str:
        return (spelled if self.digits else literal)(self.text(values))

    def path_segment(self, values: Values) -> str:
        text = self.text(values)
        # Escaping can't protect dots, and some servers unescape a slash before they route.
        if not all(piece.strip(".") for piece in re.split(r"[/\\]", text)):
            raise TemplateError(f"{self} is empty or would change the path of the URL")
        return escaped(text)


@dataclass(frozen=True)
class Template:
    parts: tuple[str | Placeholder, ...]
    line: int = field(default=0, compare=False)

    @classmethod
    def parse(cls, source: str, line: int = 0) -> Self:
        return cls(tuple(tokens(source)), line)

    @property
    def placeholders(self) -> list[Placeholder]:
        return [part for part in self.parts if isinstance(part, Placeholder)]

    @property
    def names(self) -> frozenset[str]:
        """The variables that it needs: `order` for `{order.status}`."""
        return frozenset(placeholder.path[0] for placeholder in self.placeholders)

    def text(self, values: Values) -> str:
        return "".join(part if isinstance(part, str) else part.text(values) for part in self.parts)

    def speech(self, values: Values) -> str:
        """The author's markup stays markup; nothing in a value does."""
        return "".join(
            part if isinstance(part, str) else part.speech(values) for part in self.parts
        )

    def url(self, values: Values) -> str:
        """A fully escaped URL, to be sent as it is."""
        url, in_query = "", False
        for part in self.parts:
            if isinstance(part, str):
                url += quote(part, safe=URL_SYNTAX)
                in_query = in_query or "?" in part
            else:
                url += escaped(part.text(values)) if in_query else part.path_segment(values)
        return url


def tokens(source: str) -> Iterator[str | Placeholder]:
    run: list[str] = []
    for token in TOKEN.findall(source):
        if token in ("{{", "}}"):
            run.append(token[0])
        elif token[0] not in "{}":
            run.append(token)
        else:
            if run:
                yield "".join(run)
                run.clear()
            yield Placeholder.parse(token)
    if run:
        yield "".join(run)


def member(value: object, key: str) -> object:
    if isinstance(value, Mapping):
        return value.get(key)
    if isinstance(value, list) and re.fullmatch(r"[0-9]{1,9}", key) and int(key) < len(value):
        return value[int(key)]
    return None


def escaped(text: str) -> str:
    return quote(text, safe="", errors="replace")
