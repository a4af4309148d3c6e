from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    servers: tuple[str, ...]
    calls: int | None  # in place of each part's own number
    seconds: float
    repeats: int
    trials: int
    cases: tuple[str, ...]
    wrap: str
