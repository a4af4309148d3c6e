"""The values of a document, read as what they look like."""

import re
from collections.abc import Callable, Collection
from typing import TypeVar

from bridge import limits
from bridge.calls.flows.document import Node, repeated
from bridge.calls.flows.model import BUILT_IN, ENV, phone_number
from bridge.calls.flows.problems import Problem, Problems, shown
from bridge.calls.flows.source import BARE_POUND, NEEDS_SPACE
from bridge.calls.flows.template import Template, TemplateError

T = TypeVar("T")
D = TypeVar("D")

DURATION = re.compile(r"([0-9]{0,9}\.?[0-9]{1,9}) ?(ms|s|secs?|seconds?|m|mins?|minutes?)?")
FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
KEY_NAMES = {"star": "*", "pound": "#", "hash": "#"}
SENTENCE_ENDS = tuple(".!?…")
BEFORE_A_KEY = ("press", "dial", "hit", "then", "the", "by", "with", "or", "and", "нажмите")


class Fields:
    """A mapping with known keys. A bad value is noted and read as its default, to read on."""

    def __init__(self, node: Node, owner: str, known: Collection[str], problems: Problems) -> None:
        self.line = node.line
        self.owner = owner
        self.problems = problems
        self.nodes: dict[str, Node] = {}
        self.is_mapping = isinstance(node.value, dict)
        if not isinstance(node.value, dict):
            problems.add(node.line, f"{owner} needs keys under it, out of: {', '.join(known)}")
            return
        for written, value in node.value.items():
            key = written.strip().casefold()
            if key in self.nodes:
                problems.add(value.line, repeated(written, self.nodes[key].line))
            elif key in known:
                self.nodes[key] = value
            elif value.value == "" and (":" in key or len(node.value) > 1) and not value.comment:
                hint = "a space must follow a colon, and text with a comma in { } needs quotes"
                problems.unknown(value.line, "key", written, known, hint)
            else:
                hint = f"{owner} takes {', '.join(known)}"
                guess = problems.unknown(value.line, "key", written, known, hint)
                if guess and guess not in map(str.casefold, node.value):
                    self.nodes[guess] = value

    def __contains__(self, key: str) -> bool:
        return key in self.nodes

    def get(self, key: str, read: Callable[[Node], T], default: D) -> T | D:
        if key in self.nodes:
            try:
                return read(self.nodes[key])
            except Problem as problem:
                self.problems.add(problem.line, f"{key}: {problem.cause}")
        return default

    def require(self, key: str, read: Callable[[Node], T], stand_in: D) -> T | D:
        if key not in self.nodes and self.is_mapping:
            self.problems.add(self.line, f"{self.owner} needs `{key}`")
        return self.get(key, read, stand_in)

    def refuse(self, key: str, cause: str) -> None:
        if key in self.nodes:
            self.problems.add(self.nodes[key].line, f"{key}: {cause}")


def entries(node: Node) -> dict[str, Node]:
    if not isinstance(node.value, dict) or not node.value:
        raise Problem(node.line, "expected `name: value` pairs, with a space after each colon")
    return node.value


def items(node: Node) -> list[Node]:
    """A YAML list, or text with commas."""
    if isinstance(node.value, list):
        return node.value
    return [Node(node.line, item) for item in text(node).split(",") if item.strip()]


def text(node: Node) -> str:
    if not isinstance(node.value, str):
        raise Problem(node.line, "expected text; quote it if it starts with { or [ or has a colon")
    if not node.value.strip():
        raise Problem(node.line, BARE_POUND if node.comment else "the value is missing")
    if re.match(r" #[\d{]", node.comment):
        raise cut_by_comment(node)
    return node.value.strip()


def words(node: Node) -> str:
    """Text to be spoken. A # is a comment only if it is clearly set apart from it."""
    said = text(node)
    if node.comment:
        gap, _, remark = node.comment.partition("#")
        spaced = gap != " " and said.split()[-1].casefold() not in BEFORE_A_KEY
        if not (spaced or (said.endswith(SENTENCE_ENDS) and not remark[:1].isdigit())):
            raise cut_by_comment(node)
    if len(said) > limits.TEXT_CHARS:
        raise Problem(node.line, f"the text is longer than {limits.TEXT_CHARS:,} characters")
    return said


def cut_by_comment(node: Node) -> Problem:
    return Problem(
        node.line,
        f"YAML would drop {shown(node.comment.strip())} as a comment: put double quotes around "
        "the text, with the # inside them if it belongs to it",
    )


def template(node: Node, read: Callable[[Node], str] = text) -> Template:
    try:
        return Template.parse(read(node), node.line)
    except TemplateError as error:
        raise Problem(node.line, str(error)) from None


def variable(node: Node) -> str:
    name = text(node).removeprefix("{").removesuffix("}")
    if not re.fullmatch(r"[^\W\d][\w-]*", name):
        raise Problem(node.line, f"{shown(name)} can't name a variable: write it like order_id")
    if name in BUILT_IN or name == ENV:
        raise Problem(node.line, f"{shown(name)} is built in: choose another name")
    return name


def flag(node: Node) -> bool:
    if (word := text(node).casefold()) not in FLAGS:
        raise Problem(node.line, f"expected true or false, not {shown(word)}")
    return FLAGS[word]


def count(node: Node) -> int:
    if not re.fullmatch(r"[0-9]{1,3}", number := text(node)):
        raise Problem(node.line, f"expected a whole number from 0 to 999, not {shown(number)}")
    return int(number)


def duration_s(node: Node) -> float:
    if match := DURATION.fullmatch(text(node).casefold()):
        amount, unit = float(match[1]), match[2] or "s"
        seconds = amount / 1000 if unit == "ms" else amount * (60 if unit[0] == "m" else 1)
        if 0 < seconds <= limits.FLOW_TIMEOUT_S:
            return seconds
    wanted = f"a time such as 5, 5s or 500ms, above 0 and at most {limits.FLOW_TIMEOUT_S} seconds"
    raise Problem(node.line, f"expected {wanted}, not {shown(text(node))}")


def keypad_key(node: Node) -> str:
    written = text(node)
    if not re.fullmatch(r"[0-9*#]", key := KEY_NAMES.get(written.casefold(), written)):
        hint = NEEDS_SPACE if ":" in key else 'use 0 to 9, "*" or "#"'
        raise Problem(node.line, f"{shown(written)} is not one key of a phone: {hint}")
    return key


def phone(node: Node) -> str:
    if number := phone_number(text(node)):
        return number
    wanted = "a phone number with its country code, such as +15550100"
    raise Problem(node.line, f"expected {wanted}, not {shown(text(node))}")
