"""A prompt list as a spreadsheet saves it, or as a person types one."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from bridge import limits
from bridge.calls.flows.fields import SENTENCE_ENDS
from bridge.calls.flows.problems import Problem, Problems, shown

SEPARATORS = ",;\t|"
SEPARATOR_LINE = re.compile(r'"?sep=(?P<separator>[^\w\n" ])"?[,;\t]*(?=\n)', re.IGNORECASE)
SAMPLE_ROWS = 30
MAX_LINES = limits.YAML_NODES
VOICE = re.compile(r"[\w-]+:[\w.-]+")

# In order of preference, without spaces or signs. `prompt` is whichever of the two is missing.
NAME_HEADS = ("filename", "file", "name", "promptname", "promptid", "key", "id", "slug", "label")
TEXT_HEADS = (
    *("text", "prompttext", "script", "say", "message", "transcript", "wording", "verbiage"),
    *("content", "phrase", "sentence", "speech", "tts"),
)
VOICE_HEADS = ("voice", "voicename", "voiceid", "speaker")


class Entry(NamedTuple):
    line: int
    name: str
    text: str
    voice: str


class Row(NamedTuple):
    line: int
    cells: list[str]
    raw: str

    def cell(self, column: int | None) -> str:
        return self.cells[column].strip() if column is not None and column < len(self.cells) else ""

    def as_typed(self, separator: str) -> list[str]:
        """The cells with their quotes and padding."""
        sign = re.escape(separator)
        return re.findall(
            rf'( *"(?:[^"]|"")*"|[^{sign}]*){sign}', self.raw.rstrip("\n") + separator
        )

    @property
    def heads(self) -> list[str]:
        return [re.sub(r"[\W_]", "", cell).casefold() for cell in self.cells]


@dataclass(frozen=True)
class Columns:
    name: int = 0
    text: int = 1
    voice: int | None = 2
    header: Row | None = None


def sheet_entries(source: str, problems: Problems) -> Iterator[Entry]:
    if source.count("\n") > MAX_LINES:
        raise Problem(MAX_LINES + 1, f"the list is longer than {MAX_LINES:,} lines: split it")
    if declared := SEPARATOR_LINE.match(source):
        source, separator = source[declared.end() :], declared["separator"]
    else:
        separator = max(SEPARATORS, key=lambda candidate: fit(source, candidate))
    rows = list(read_rows(source, separator))
    columns = find_header(rows[:SAMPLE_ROWS]) or Columns()
    if header := columns.header:
        rows = [row for row in rows if row.line > header.line and row.cells != header.cells]
    elif rows:
        refuse_unknown_header(rows[0])
    widths = {len(row.cells) for row in [*rows, header] if row}
    for row in rows:
        if is_cut(row, columns, separator, ragged=len(widths) > 1):
            problems.add(
                row.line,
                f"a {shown(separator)} seems to cut the text short: put double quotes around the "
                "text, and give every column a heading, as in name,text,voice",
            )
        else:
            yield Entry(row.line, *map(row.cell, (columns.name, columns.text, columns.voice)))


def read_rows(source: str, separator: str) -> Iterator[Row]:
    lines = io.StringIO(source).readlines()
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    done = 0
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield Row(done + 1, cells, "".join(lines[done : reader.line_num]))
            done = reader.line_num
    except csv.Error as error:
        advice = "close each quoted cell just before its separator, and double the quotes inside it"
        raise Problem(done + 1, f"this is not valid CSV ({error}): {advice}") from None


def fit(source: str, separator: str) -> tuple[bool, int]:
    """How well a separator explains the first rows: by a header, or else by plain names."""
    rows: list[Row] = []
    with suppress(Problem):
        rows.extend(islice(read_rows(source, separator), SAMPLE_ROWS))
    named = sum(bool(row.cell(1)) and not set(row.cell(0)) & set(SEPARATORS) for row in rows)
    return find_header(rows) is not None, named


def find_header(rows: list[Row]) -> Columns | None:
    for row in rows:
        name = column(row, NAME_HEADS)
        text = column(row, TEXT_HEADS)
        if name is None:
            name = column(row, ("prompt",))
        elif text is None:
            text = column(row, ("prompt",))
        if name is not None and text is not None:
            voice = column(row, VOICE_HEADS)
            for used in name, text, voice:
                if used is not None and row.heads.count(row.heads[used]) > 1:
                    raise Problem(row.line, f"two columns are headed {shown(row.cell(used))}")
            return Columns(name, text, voice, row)
    return None


def column(row: Row, wanted: tuple[str, ...]) -> int | None:
    heads = row.heads
    return next((heads.index(head) for head in wanted if head in heads), None)


def refuse_unknown_header(first: Row) -> None:
    """Otherwise it would be rendered as a prompt."""
    known = set(first.heads) & {*NAME_HEADS, *TEXT_HEADS, "prompt"}
    spoken = first.cell(1).endswith(SENTENCE_ENDS) or len(first.cell(1).split()) > 2
    if not first.cell(1) or (known and not spoken):
        cause = "can't tell which columns hold the names and the texts: head them `name` and `text`"
        raise Problem(first.line, cause)


def is_cut(row: Row, columns: Columns, separator: str, ragged: bool) -> bool:
    """Whether the end of the text may have spilled into the next column."""
    text, after = row.cell(columns.text), row.cell(columns.text + 1)
    header = columns.header
    if any(cell.strip() for cell in row.cells[len(header.cells) if header else 3 :]):
        return True
    if not header:
        return bool(after) and not VOICE.fullmatch(after)
    voice_is_next = columns.text + 1 == columns.voice
    if not after or (voice_is_next and VOICE.fullmatch(after)):
        return False
    typed_text, typed_after = row.as_typed(separator)[columns.text : columns.text + 2]
    if typed_text.lstrip(" ").startswith('"'):
        return False
    padded = f"{separator} " in header.raw
    if not padded and typed_after[0].isspace():
        return True
    if separator == "," and text[-1:].isdigit() and re.match(r"\d{3}\b", after):  # 1,000
        return True
    if voice_is_next:
        return " " in after and after.endswith(SENTENCE_ENDS)
    # A spreadsheet writes rows of one length with no padding, and quotes its separators.
    typed = padded or ragged or not header.cell(columns.text + 1)
    runs_on = after[0].islower() and after.endswith(SENTENCE_ENDS)  # Acme Inc., how can we help?
    return typed and (runs_on or not text.endswith(SENTENCE_ENDS))
