"""Named texts to render, from a spreadsheet, a YAML file or a flow."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bridge import limits
from bridge.calls.flows.document import Node, parse_document, repeated
from bridge.calls.flows.fields import Fields, text, words
from bridge.calls.flows.loader import SUFFIXES, load_flow
from bridge.calls.flows.problems import Problem, Problems, shown
from bridge.calls.flows.source import read_source
from bridge.prompts.sheets import VOICE, Entry, sheet_entries

AUDIO_SUFFIX = re.compile(r"\.(wav|mp3|ulaw|alaw|sln|sln16|gsm)\Z", re.IGNORECASE)
NAME_PART = re.compile(r'[^\s.<>:"|?*][^<>:"|?*]*(?<![\s.])')
NAME_BYTES = 200


@dataclass(frozen=True)
class Prompt:
    name: str  # a relative path with no suffix, such as `digits/1`
    text: str
    voice: str | None = None


def read_prompts(path: Path) -> list[Prompt]:
    problems = Problems(path)
    prompts: list[Prompt] = []
    lines: dict[str, int] = {}
    with problems.noted():
        source = read_source(path, limits.PROMPT_LIST_BYTES)
        read = yaml_entries if path.suffix.lower() in (*SUFFIXES, ".json") else sheet_entries
        for entry in read(source, problems):
            with problems.noted():
                prompt = checked(entry)
                if (key := prompt.name.casefold()) in lines:
                    raise Problem(entry.line, repeated(prompt.name, lines[key]))
                lines[key] = entry.line
                prompts.append(prompt)
    if not prompts and not problems.found:
        problems.add(1, "the file holds no prompts")
    problems.refuse_any()
    return prompts


def checked(entry: Entry) -> Prompt:
    name = unicodedata.normalize("NFC", AUDIO_SUFFIX.sub("", entry.name)).replace("\\", "/")
    if not name:
        raise Problem(entry.line, "this prompt has no name")
    if not entry.text:
        raise Problem(entry.line, f"{shown(name)} has no text")
    safe = name.isprintable() and len(name.encode()) <= NAME_BYTES
    if not safe or not all(map(NAME_PART.fullmatch, name.split("/"))):
        wanted = "a short name inside the output folder, such as welcome or digits/1"
        raise Problem(entry.line, f"{shown(name)} can't name a file: use {wanted}")
    if len(entry.text) > limits.TEXT_CHARS:
        raise Problem(entry.line, f"the text is longer than {limits.TEXT_CHARS:,} characters")
    return Prompt(name, entry.text, entry.voice or None)


def yaml_entries(source: str, problems: Problems) -> Iterator[Entry]:
    root = parse_document(source, problems)
    top = root.value if isinstance(root.value, dict) else {}
    sections = {key.casefold() for key, node in top.items() if not isinstance(node.value, str)}
    if "steps" in sections:
        yield from flow_entries(problems.path)
    elif "prompts" in sections:
        fields = Fields(root, "a prompt list", ("voice", "prompts"), problems)
        yield from listed(fields.nodes["prompts"], fields.get("voice", text, ""), problems)
    elif "voice" in top and VOICE.fullmatch(str(top["voice"].value)):
        others = {name: node for name, node in top.items() if name != "voice"}
        yield from listed(Node(root.line, others), text(top["voice"]), problems)
    else:
        yield from listed(root, "", problems)


def flow_entries(path: Path) -> Iterator[Entry]:
    flow = load_flow(path)
    for step in flow.steps.values():
        if step.say and not step.say.names:
            yield Entry(step.line, step.name, step.say.text({}), step.voice or flow.voice or "")


def listed(node: Node, voice: str, problems: Problems) -> Iterator[Entry]:
    for item in node.value if isinstance(node.value, list) else [node]:
        if not isinstance(item.value, dict):
            problems.add(item.line, "expected `name: text`, with a space after the colon")
        elif item is not node and {"name", "text"} & set(map(str.casefold, item.value)):
            yield from described(item, None, voice, problems)
        else:
            for name, value in item.value.items():
                if isinstance(value.value, dict):
                    yield from described(value, name, voice, problems)
                else:
                    with problems.noted():
                        yield Entry(value.line, name.strip(), words(value), voice)


def described(node: Node, name: str | None, voice: str, problems: Problems) -> Iterator[Entry]:
    keys = ("name", "text", "voice") if name is None else ("text", "voice")
    fields = Fields(node, "a prompt", keys, problems)
    name = fields.require("name", text, None) if name is None else name
    said = fields.require("text", words, None)
    if name is not None and said is not None:
        yield Entry(node.line, name, said, fields.get("voice", text, voice))
