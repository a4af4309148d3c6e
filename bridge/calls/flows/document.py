"""YAML as a tree that knows its lines. Every scalar stays text, `no` and `007` included."""

import re
from dataclasses import dataclass, replace
from typing import Any

import yaml

from bridge import limits
from bridge.calls.flows.problems import Problem, Problems, shown
from bridge.calls.flows.source import (
    BARE_POUND,
    QUOTE_IT,
    TOO_DEEP,
    syntax_problem,
    with_plain_indentation,
)
from bridge.calls.flows.template import PLACEHOLDER

COMMENT = re.compile(r"[ \t]*#.{0,80}")
CURLY_QUOTED = re.compile(r"[“”„]([^“”„]*)[“”]|[‘’]([^‘’]*)’")
POUND_KEY = re.compile(r"[^#]*(?<!\S)# ?: +[\w-]+\s*(,.*|#.*)?")  # `#: operator`


@dataclass(frozen=True, slots=True)
class Node:
    line: int  # of its key, if it has one
    value: "str | list[Node] | dict[str, Node]"
    quoted: bool = False
    comment: str = ""  # what follows unquoted text, with the spaces before the #
    depth: int = 0


def parse_document(text: str, problems: Problems) -> Node:
    text = with_plain_indentation(text)
    for number, line in enumerate(text.split("\n"), 1):
        if POUND_KEY.fullmatch(line) and line.partition("#")[0].rstrip()[-1:] in ",{":
            problems.add(number, BARE_POUND)
    try:
        return Composer(text, problems).document()
    except yaml.YAMLError as error:
        raise syntax_problem(text, error) from None


class Composer:
    """Builds on the parser's events, so that a limit stops it before the rest is even read."""

    def __init__(self, text: str, problems: Problems) -> None:
        self.text = text
        self.problems = problems
        self.events = yaml.parse(text, yaml.CBaseLoader)
        self.anchors: dict[str, tuple[Node, int, int]] = {}  # with the nodes and characters in it
        self.nodes = 0
        self.chars = 0

    def document(self) -> Node:
        roots = []
        for event in self.events:
            if isinstance(event, yaml.NodeEvent) and (root := self.node(event, 0)).value:
                roots.append(root)
        if not roots:
            raise Problem(1, "the file is empty")
        if len(roots) > 1:
            raise Problem(roots[1].line, "`---` starts a second document: remove it")
        return roots[0]

    def node(self, event: Any, depth: int) -> Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            return self.alias(str(event.anchor), line, depth)
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            self.problems.add(line, f"a value can't start with `!`: {QUOTE_IT}")
        nodes, chars = self.nodes, self.chars
        self.count(line, depth, 1, len(getattr(event, "value", "")))
        if isinstance(event, yaml.ScalarEvent):
            node = self.scalar(event, line)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = self.sequence(line, depth)
        else:
            node = self.mapping(event, line, depth)
        if event.anchor:
            self.anchors[event.anchor] = node, self.nodes - nodes, self.chars - chars
        return node

    def count(self, line: int, depth: int, nodes: int, chars: int) -> None:
        self.nodes += nodes
        self.chars += chars
        if depth > limits.NESTING:
            raise Problem(line, TOO_DEEP)
        if self.nodes > limits.YAML_NODES:
            raise Problem(line, f"more than {limits.YAML_NODES:,} values, counting aliases in full")
        if self.chars > len(self.text) + limits.FLOW_BYTES:
            raise Problem(
                line, f"aliases add more than {limits.FLOW_BYTES // limits.MB} MB of text"
            )

    def alias(self, anchor: str, line: int, depth: int) -> Node:
        if anchor not in self.anchors:
            raise Problem(
                line, f"no anchor {shown('&' + anchor)} comes before; for text, {QUOTE_IT}"
            )
        node, nodes, chars = self.anchors[anchor]
        self.count(line, depth + node.depth, nodes, chars)
        return node

    def scalar(self, event: Any, line: int) -> Node:
        if event.style:
            return Node(line, event.value, quoted=True)
        if curly := CURLY_QUOTED.fullmatch(event.value):
            return Node(line, curly[1] or curly[2] or "", quoted=True)
        return Node(line, event.value, comment=self.comment_at(event.end_mark.index))

    def comment_at(self, index: int) -> str:
        comment = COMMENT.match(self.text, index)
        return comment[0] if comment else ""

    def sequence(self, line: int, depth: int) -> Node:
        items = []
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            items.append(self.node(event, depth + 1))
        return Node(line, items, depth=1 + max((item.depth for item in items), default=0))

    def mapping(self, start: Any, line: int, depth: int) -> Node:
        entries: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            key = self.node(event, depth + 1)
            value = replace(self.node(next(self.events), depth + 1), line=key.line)
            if not isinstance(key.value, str):
                raise Problem(key.line, f"expected a name before the colon; for text, {QUOTE_IT}")
            if key.value == "<<":
                merged |= inherited(value)
            elif key.value in entries:
                self.problems.add(key.line, repeated(key.value, entries[key.value].line))
            else:
                entries[key.value] = value
        entries = merged | entries
        if start.flow_style and len(entries) == 1:
            # YAML reads an unquoted `{name}` as a mapping.
            variable = PLACEHOLDER.match(self.text, start.start_mark.index)
            if variable and not any(entry.value for entry in entries.values()):
                return Node(line, variable[0], comment=self.comment_at(variable.end()))
        return Node(line, entries, depth=1 + max((e.depth for e in entries.values()), default=0))


def inherited(node: Node) -> dict[str, Node]:
    entries: dict[str, Node] = {}
    for parent in reversed(node.value) if isinstance(node.value, list) else [node]:
        if not isinstance(parent.value, dict):
            raise Problem(node.line, "`<<` takes the alias of a mapping")
        entries |= parent.value
    return entries


def repeated(name: str, first_line: int) -> str:
    return f"{shown(name)} is given twice, here and on line {first_line}"
