"""The `request` of a step. Its author alone chooses where it goes."""

import re
from decimal import Decimal
from urllib.parse import urlsplit

from bridge.calls.flows.document import Node
from bridge.calls.flows.fields import Fields, duration_s, entries, template, text, variable
from bridge.calls.flows.model import ENV, Body, Request
from bridge.calls.flows.problems import Problem, Problems, shown
from bridge.calls.flows.template import Template

KEYS = ("url", "method", "body", "headers", "timeout", "into")
JSON_WORDS = {"true": True, "false": False, "null": None}
JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
HEADER_NAME = re.compile(r"[A-Za-z0-9_-]+")


def read_request(node: Node, problems: Problems) -> Request:
    fields = Fields(node, "`request`", KEYS, problems)
    request = Request(
        url=fields.require("url", url, Template(())),
        method=fields.get("method", method, "POST" if "body" in fields else "GET"),
        body=fields.get("body", json_body, None),
        headers=fields.get("headers", headers, {}),
        timeout_s=fields.get("timeout", duration_s, Request.timeout_s),
        into=fields.get("into", variable, None),
    )
    if request.method == "GET":
        fields.refuse("body", "a GET has no body: use POST, or put the values in the URL")
    return request


def url(node: Node) -> Template:
    address = template(node)
    head = address.parts[0] if isinstance(address.parts[0], str) else ""
    if address.placeholders and not re.match(r"[^/]*//[^/?#]*[/?]", head):
        raise Problem(node.line, "a variable may be in the path or the query, not in the host")
    try:
        parts = urlsplit(head)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not re.fullmatch(r"[!-~]+", parts.netloc):
        raise Problem(node.line, "expected an ASCII host after https:// or http://")
    if "#" in text(node):
        raise Problem(node.line, "what follows a # is never sent: remove it, or write %23")
    return address


def method(node: Node) -> str:
    if (name := text(node).upper()) not in ("GET", "POST"):
        raise Problem(node.line, f"expected GET or POST, not {shown(name)}")
    return name


def headers(node: Node) -> dict[str, Template]:
    found = {}
    for name, value in entries(node).items():
        if not HEADER_NAME.fullmatch(name) or not text(value).isprintable():
            raise Problem(value.line, "expected a header's name, and its value on one line")
        found[name] = template(value)
        if any(each.path[0] == ENV and len(each.path) != 2 for each in found[name].placeholders):
            raise Problem(value.line, "a setting is written {env.NAME}")
    return found


def json_body(node: Node) -> Body:
    if isinstance(node.value, str):
        raise Problem(node.line, "expected `name: value` pairs or a list, to be sent as JSON")
    return json_value(node)


def json_value(node: Node) -> Body:
    match node.value:
        case dict():
            return {key: json_value(item) for key, item in node.value.items()}
        case list():
            return [json_value(item) for item in node.value]
        case str(written) if node.quoted:
            return template(node, lambda _: written)
    if (word := text(node)).casefold() in JSON_WORDS:
        return JSON_WORDS[word.casefold()]
    return Decimal(word) if JSON_NUMBER.fullmatch(word) else template(node)
