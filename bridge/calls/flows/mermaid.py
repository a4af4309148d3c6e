"""A flow as a Mermaid flowchart."""

import re

from bridge.calls.flows.model import Branch, Collect, Flow, Hours, Menu, Request, Step, Transfer
from bridge.calls.flows.template import Template

LABEL_CHARS = 60


def draw(flow: Flow) -> str:
    # A step's own name could be a keyword, such as `end`.
    ids = {name: f"s{index}" for index, name in enumerate(flow.steps)}
    lines = [f"call_in(({label(flow.name)})) --> {ids[flow.start]}"]
    for step in flow.steps.values():
        left, right = shape(step)
        lines.append(f"{ids[step.name]}{left}{label(step.name, *summary(step))}{right}")
    for step in flow.steps.values():
        for choice, target in step.exits:
            arrow = f"-->|{label(choice)}|" if choice else "-->"
            lines.append(f"{ids[step.name]} {arrow} {ids[target]}")
    return "\n  ".join(["flowchart TD", *lines])


def shape(step: Step) -> tuple[str, str]:
    if isinstance(step.action, Menu | Branch | Hours):
        return "{{", "}}"
    return ("[", "]") if step.exits else ("([", "])")


def summary(step: Step) -> list[str]:
    lines = [written(step.say)] if step.say else [f"play {step.play.name}"] if step.play else []
    match step.action:
        case Collect(into=into):
            lines.append(f"collect {into}")
        case Request(method=method):  # a URL may hold a key, and drawings get published
            lines.append(f"{method} request")
        case Branch(value=value):
            lines.append(f"branch on {written(value)}")
        case Hours(zone=zone):
            lines.append(f"hours in {zone.key}")
        case Transfer(number=number):
            lines.append(f"transfer to {written(number)}")
    return lines


def written(template: Template) -> str:
    return "".join(map(str, template.parts))


def label(*lines: str) -> str:
    return '"' + "<br>".join(map(escaped, lines)) + '"'


def escaped(line: str) -> str:
    line = " ".join(line.split())
    if len(line) > LABEL_CHARS:
        line = line[: LABEL_CHARS - 1] + "…"
    return re.sub(r"[^\w ,.?'…]", lambda sign: f"#{ord(sign[0])};", line)
