"""The report, in Markdown."""

import os
import platform
import re
import sys
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.load import Window
from benchmarks.servers import PEER_LOCK

LIBRARIES = ("telephony-bridge", "uvicorn", "uvloop", "websockets", "starlette", "picows")


class Row(NamedTuple):
    measure: str
    bridge: str
    peer: str = ""
    target: str = ""
    result: str = ""


def judged(met: bool) -> str:
    return "met" if met else "**missed**"


def noting_trouble(rows: list[Row], windows: Iterable[Window]) -> list[Row]:
    """A figure taken while the load had faults, or fell behind, says so."""
    if troubled := next((each for each in windows if not each.is_clean), None):
        return [row._replace(result=f"{row.result} (a run had {troubled.verdict})") for row in rows]
    return rows


def markdown(rows: Sequence[NamedTuple]) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    names = [name.replace("_", " ").capitalize() for name in rows[0]._fields]
    return "\n".join([line(names), "|---" * len(names) + "|", *map(line, rows)])


def setting() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    pipecat = re.search(r"pipecat-ai==(\S+)", PEER_LOCK.read_text())[1]
    versions = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    return (
        f"- Command: `{' '.join(['python -m benchmarks', *sys.argv[1:]])}`\n"
        f"- Hardware: {model[1] if model else platform.machine()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GB, Linux {platform.release()}\n"
        f"- Versions: Python {platform.python_version()}, {versions}, Pipecat {pipecat}\n"
        "- The engine is a stand-in for Kova: first audio in 185 ms, then twice real time."
    )


def progress(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
