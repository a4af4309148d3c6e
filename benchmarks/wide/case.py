from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import NamedTuple

from benchmarks.load import Load

LIVE_CALLS = "live calls"  # as a unit, it makes the size that of the load itself


class Stage(NamedTuple):
    """What the bridge is started with."""

    settings: Mapping[str, str] = {}
    files: Mapping[str, str] = {}


class Case(NamedTuple):
    name: str
    sizes: tuple[int, int]
    unit: str
    job: Callable[[Load, int], Awaitable[float]]  # does it once, and returns the seconds taken
    stage: Callable[[], AbstractAsyncContextManager[Stage]] = lambda: nullcontext(Stage())
