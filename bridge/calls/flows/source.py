"""The text of a file that a person typed, and the slips that YAML doesn't forgive."""

import re
from pathlib import Path

import yaml

from bridge import limits
from bridge.calls.flows.problems import Problem

PADDING = re.compile(r"(^|[: \xa0])[ \xa0]+", re.MULTILINE)
INDENT = re.compile(r"^[ \t]+", re.MULTILINE)
SPACE_INDENT = re.compile(r"^\t* [ \t]*[^\s#]", re.MULTILINE)
NEEDS_SPACE = "a space must follow the colon"
TOO_DEEP = f"this is nested more than {limits.NESTING} levels deep"
BARE_POUND = 'a bare # starts a comment in YAML: write "#"'
QUOTE_IT = 'put straight double quotes around the whole value, as in say: "Note: {name} won"'

# The first pattern that matches a line which YAML refused explains it.
SLIPS = (
    (r"^```", "this is Markdown's code fence, not YAML: remove the line"),
    (r"^ *\t", "tabs and spaces are mixed in the indentation: use spaces only"),
    (r"(^|[\s{,])\*\s*($|[:,}])", 'a bare * means something else in YAML: write "*"'),
    (r"[{,] *#|\{[^}]* #.*\}", BARE_POUND),
    (r"^ *[\w-]+:[^\s/]", NEEDS_SPACE),
    (r": +[“”‘’„«]", f"curly quotes don't quote in YAML: {QUOTE_IT}"),
    (r"^[^:]*: +\{[^\s{}]*\}", f"the value starts with a brace: {QUOTE_IT}"),
    (r"^[^:]*: +\{.*[^\s\"]\{", f"a {{variable}} inside braces needs quotes: {QUOTE_IT}"),
    (r"^[^:]*: +[^\s{\[\"'].*:(\s|$)", f"the value holds a colon: {QUOTE_IT}"),
    (r"^[^:]*: +[*&!%@`|>?-]", f"the value starts with a sign that YAML reserves: {QUOTE_IT}"),
    (r"^[^:]*: +\[.*\] *[^\s#]", f"the value starts with a bracket: {QUOTE_IT}"),
    (r"^[^\"]*\"[^\"]*$", "a quote is not closed"),
    (r"^[^:]*: +('.*'|\".*\") *[^\s#]", f"text follows the closing quote: {QUOTE_IT}"),
)


def read_source(path: Path, limit_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(limit_bytes + 1)
        if len(data) > limit_bytes:
            raise Problem(1, f"the file is larger than {limit_bytes // limits.MB} MB")
        text = data.decode("utf-8-sig")
    except OSError as error:
        raise Problem(1, f"can't read the file: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Problem(line, "this is not UTF-8 text: save the file as UTF-8") from None
    text = re.sub(r"\r\n?", "\n", text)
    if control := re.search(r"[\0-\x08\x0e-\x1f]", text):
        cause = "this holds a control character: save the file as plain UTF-8 text"
        raise Problem(line_at(text, control.start()), cause)
    return text


def with_plain_indentation(text: str) -> str:
    """No-break spaces come with text from a web page. Tabs are clear if nothing else indents."""
    text = PADDING.sub(lambda padding: padding[0].replace("\xa0", " "), text)
    if not SPACE_INDENT.search(text):
        text = INDENT.sub(lambda indent: indent[0].replace("\t", "  "), text)
    return re.sub(r"^[ \t]+$", "", text, flags=re.MULTILINE)


def syntax_problem(text: str, error: yaml.YAMLError) -> Problem:
    if not isinstance(error, yaml.MarkedYAMLError) or not error.problem_mark:
        odd = yaml.reader.Reader.NON_PRINTABLE.search(text)
        return Problem(line_at(text, odd.start() if odd else 0), "this holds a control character")
    lines = text.split("\n")
    suspects = [error.problem_mark.line]
    if error.context_mark and "block" not in (error.context or ""):
        suspects.insert(0, error.context_mark.line)  # where the quote or the brace was opened
    suspects = [min(index, len(lines) - 1) for index in suspects]
    if "nesting" in (error.problem or ""):  # the parser's own limit, met while it reads ahead
        return Problem(suspects[-1] + 1, TOO_DEEP)
    if "escape" in (error.problem or ""):
        return Problem(suspects[-1] + 1, "a backslash inside double quotes must be doubled")
    for index in suspects:
        if cause := slip(lines[index]):
            return Problem(index + 1, cause)
    if suspects[0] and (cause := slip(lines[suspects[0] - 1])) in (NEEDS_SPACE, BARE_POUND):
        return Problem(suspects[0], str(cause))  # these two show a line late
    advice = "check the indentation, the colons, and that quotes and braces are closed"
    return Problem(suspects[0] + 1, f"this is not valid YAML ({error.problem}): {advice}")


def slip(line: str) -> str | None:
    return next((cause for pattern, cause in SLIPS if re.search(pattern, line[:500])), None)


def line_at(text: str, index: int) -> int:
    return text.count("\n", 0, index) + 1
