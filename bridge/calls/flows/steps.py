"""One step of a flow, from its node."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

from bridge import limits
from bridge.calls.flows import schedule
from bridge.calls.flows.document import Node, repeated
from bridge.calls.flows.fields import (
    Fields,
    count,
    duration_s,
    entries,
    flag,
    keypad_key,
    phone,
    template,
    text,
    variable,
    words,
)
from bridge.calls.flows.model import Action, Branch, Collect, Hours, Menu, Step, Transfer, case_key
from bridge.calls.flows.problems import Problem, Problems, shown
from bridge.calls.flows.requests import read_request
from bridge.calls.flows.template import Template

PROMPT_KEYS = ("say", "play", "voice", "interruptible")
COMPANIONS = {  # the keys of a step that mean something beside each action
    "keys": ("timeout", "retries", "otherwise"),
    "collect": ("retries", "next", "otherwise"),
    "request": ("next", "otherwise"),
    "branch": ("otherwise",),
    "hours": (),
    "transfer": (),
}
COMPANION_KEYS = ("next", "otherwise", "retries", "timeout")
STEP_KEYS = (*PROMPT_KEYS, *COMPANIONS, *COMPANION_KEYS)
COLLECT_KEYS = ("into", "min", "max", "finish", "secret", "timeout", "between")
HOURS_KEYS = ("zone", "times", "holidays", "open", "closed")


class StepReader:
    def __init__(self, names: Iterable[str], problems: Problems) -> None:
        self.names = {name.casefold(): name for name in names}
        self.problems = problems
        self.voice_lines: dict[str, int] = {}

    def step(self, name: str, node: Node) -> Step:
        fields = Fields(node, f"step {shown(name)}", STEP_KEYS, self.problems)
        kind = self.action_kind(fields)
        if "say" in fields:
            fields.refuse("play", "a step has `say` or `play`: for both, use two steps")
        if kind == "branch":
            otherwise = fields.require("otherwise", self.target, None)
        else:
            otherwise = fields.get("otherwise", self.target, None)
        return Step(
            name=name,
            line=node.line,
            say=fields.get("say", partial(template, read=words), None),
            play=fields.get("play", self.recording, None),
            voice=fields.get("voice", self.voice, None),
            interruptible=fields.get("interruptible", flag, True),
            action=self.action(kind, fields),
            next=fields.get("next", self.target, None),
            otherwise=otherwise,
            retries=fields.get("retries", count, Step.retries),
        )

    def action_kind(self, fields: Fields) -> str | None:
        kind, *others = [key for key in fields.nodes if key in COMPANIONS] or [""]
        for other in others:
            fields.refuse(other, f"this step already has `{kind}`: move one to a step of its own")
        for key in COMPANION_KEYS:
            if key not in COMPANIONS.get(kind, ("next",)) and not others:
                owners = " or ".join(f"`{k}`" for k, keys in COMPANIONS.items() if key in keys)
                if key == "timeout" and kind in ("collect", "request"):
                    fields.refuse(key, f"move it inside `{kind}`")
                elif kind:
                    fields.refuse(key, f"this has no effect beside `{kind}`")
                else:
                    fields.refuse(key, f"this has no effect in a step without {owners}")
        return kind or None

    def action(self, kind: str | None, fields: Fields) -> Action | None:
        if kind == "keys":
            keys = fields.get("keys", partial(self.choices, read=keypad_key), None) or {}
            return Menu(keys, fields.get("timeout", duration_s, Menu.timeout_s))
        readers: dict[str, Callable[[Node], Action]] = {
            "collect": self.collect,
            "request": partial(read_request, problems=self.problems),
            "branch": self.branch,
            "hours": self.hours,
            "transfer": transfer,
        }
        return fields.get(kind, readers[kind], None) if kind else None

    def collect(self, node: Node) -> Collect:
        fields = Fields(node, "`collect`", COLLECT_KEYS, self.problems)
        least = fields.get("min", count, Collect.min)
        most = fields.get("max", count, max(Collect.max, least))
        if least < 1:
            fields.refuse("min", "must be at least 1")
        if least > most:
            fields.refuse("max", f"{most} is below `min`, which is {least}")
        return Collect(
            into=fields.require("into", variable, ""),
            min=least,
            max=most,
            finish=fields.get("finish", finish_key, Collect.finish),
            secret=fields.get("secret", flag, False),
            timeout_s=fields.get("timeout", duration_s, Collect.timeout_s),
            between_s=fields.get("between", duration_s, Collect.between_s),
        )

    def branch(self, node: Node) -> Branch:
        fields = Fields(node, "`branch`", ("on", "cases"), self.problems)
        cases = partial(self.choices, read=lambda case: case_key(str(case.value)))
        return Branch(
            fields.require("on", branch_value, Template(())),
            fields.require("cases", cases, dict[str, str]()),
        )

    def hours(self, node: Node) -> Hours:
        fields = Fields(node, "`hours`", HOURS_KEYS, self.problems)
        zone = partial(schedule.time_zone, problems=self.problems)
        return Hours(
            zone=fields.require("zone", zone, ZoneInfo("UTC")),
            spans=fields.require("times", partial(schedule.week, problems=self.problems), ()),
            holidays=fields.get("holidays", schedule.holidays, Hours.holidays),
            open=fields.require("open", self.target, ""),
            closed=fields.require("closed", self.target, ""),
        )

    def choices(self, node: Node, read: Callable[[Node], str]) -> dict[str, str]:
        targets: dict[str, str] = {}
        lines: dict[str, int] = {}
        for written, target in entries(node).items():
            try:
                choice = read(Node(target.line, written))
            except Problem as problem:
                self.problems.add(problem.line, problem.cause)
                choice = written
                if not target.value:
                    continue
            if choice in lines:
                self.problems.add(target.line, repeated(choice, lines[choice]))
            with self.problems.noted():
                targets[choice], lines[choice] = self.target(target), target.line
        return targets

    def target(self, node: Node) -> str:
        name = text(node)
        known = self.names.get(name.casefold())
        return known or self.problems.unknown(node.line, "step", name, self.names.values()) or name

    def voice(self, node: Node) -> str:
        self.voice_lines.setdefault(name := text(node), node.line)
        return name

    def recording(self, node: Node) -> Path:
        path = self.problems.path.absolute().parent / text(node).replace("\\", "/")
        if not os.path.isfile(path):
            cause = f"there is no recording {shown(text(node))}; paths start at the flow's folder"
            raise Problem(node.line, cause)
        if not 0 < path.stat().st_size <= limits.RECORDING_BYTES:
            limit_mb = limits.RECORDING_BYTES // limits.MB
            raise Problem(node.line, f"the recording is empty or larger than {limit_mb} MB")
        return path


def finish_key(node: Node) -> str | None:
    if (node.quoted and not node.value) or text(node).casefold() in ("none", "no", "false", "null"):
        return None
    if (key := keypad_key(node)).isdigit():
        raise Problem(node.line, f'{key} clashes with the digits: use "#", "*" or none')
    return key


def branch_value(node: Node) -> Template:
    return template(node, lambda node: text(node) if "{" in text(node) else f"{{{text(node)}}}")


def transfer(node: Node) -> Transfer:
    number = template(node)
    return Transfer(number if number.names else Template((phone(node),)))
