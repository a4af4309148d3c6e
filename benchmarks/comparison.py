"""Rows that set the bridge beside Pipecat."""

from collections.abc import Mapping, Sequence
from statistics import median

from benchmarks.load import Window
from benchmarks.table import Row

PEERS = {"pipecat-20": "Pipecat", "pipecat-40": "at 40 ms"}
Runs = Mapping[str, Sequence[Window]]  # each server's repeats


def side_by_side(measure: str, cells: Mapping[str, str]) -> Row:
    peers = "; ".join(f"{label} {cells[name]}" for name, label in PEERS.items() if name in cells)
    return Row(measure, cells.get("bridge", ""), peers)


def cpu_ms(runs: Runs) -> dict[str, float]:
    return {
        name: median(window.ms_per_call_s(window.server_cpu_s) for window in windows)
        for name, windows in runs.items()
        if windows
    }


def in_unit(figures: Mapping[str, float], form: str) -> dict[str, str]:
    return {name: form.format(figure) for name, figure in figures.items()}


def ratio(figures: Mapping[str, float]) -> float | None:
    """The bridge's figure over Pipecat's at 20 ms, if both were measured."""
    ours, theirs = figures.get("bridge"), figures.get("pipecat-20")
    return ours / theirs if ours and theirs else None
