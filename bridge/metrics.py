import os
from collections import deque
from time import time
from typing import NamedTuple

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

FIRST_AUDIO_BUCKETS = (0.001, 0.005, 0.02, 0.1, 0.15, 0.2, 0.25, 0.35, 0.5, 0.75, 1, 2, 5)
LATENESS_BUCKETS = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 1)


class FirstAudio(NamedTuple):
    at: float  # Unix time
    seconds: float
    entrance: str
    source: str


class Metrics:
    """Every label comes from a short list of our own, never from a request."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self.recent_first_audio: deque[FirstAudio] = deque(maxlen=200)
        self._first_audio = Histogram(
            "bridge_first_audio_seconds",
            "Time from having a text to having its first audio",
            ["entrance", "source"],
            buckets=FIRST_AUDIO_BUCKETS,
            registry=self.registry,
        )
        self.clock_lateness = Histogram(
            "bridge_clock_lateness_seconds",
            "The latest tick of the playout clock in each round",
            buckets=LATENESS_BUCKETS,
            registry=self.registry,
        )
        self.gaps = self._counter("gaps", "Times that a phone ran dry in mid-utterance")
        self.calls = self._counter("calls", "Streams that ended", "ending")
        self.calls_refused = self._counter("calls_refused", "Calls turned away", "reason")
        self.sentences = self._counter("sentences", "Sentences asked for", "cache")
        self.billed = self._counter("characters_billed", "Characters sent to engines", "engine")
        self.saved = self._counter("characters_saved", "Characters not sent again", "engine")
        self.failovers = self._counter("failovers", "Retries and fallbacks", "engine", "to")
        self.engine_errors = self._counter("engine_errors", "Failed attempts", "engine", "kind")
        self.live_calls = self._gauge("live_calls", "Calls in progress")
        self.tasks = self._gauge("tasks", "asyncio tasks, which should follow the load")
        self.slots = self._gauge("slots", "Slots that this bridge may use", "engine")
        self.slots_in_use = self._gauge("slots_in_use", "Slots that are generating", "engine")
        self.keys_benched = Gauge(
            "bridge_keys_benched",
            "Keys that were rejected or are out of credit",
            ["engine"],
            registry=self.registry,
            multiprocess_mode="livemax",
        )
        self.engine_up = Gauge(
            "bridge_engine_up",
            "0 while an engine is set aside",
            ["engine"],
            registry=self.registry,
            multiprocess_mode="livemin",
        )
        self.store_up = Gauge(
            "bridge_store_up",
            "0 while Redis is away",
            registry=self.registry,
            multiprocess_mode="livemostrecent",
        )

    def exposition(self) -> bytes:
        """What Prometheus scrapes: this process's figures, or those of all workers together."""
        if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
            return generate_latest(self.registry)
        return generate_latest(MultiProcessCollector(None))  # type: ignore[no-untyped-call]

    def first_audio(self, entrance: str, seconds: float, source: str) -> None:
        self._first_audio.labels(entrance, source).observe(seconds)
        self.recent_first_audio.append(FirstAudio(time(), seconds, entrance, source))

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"bridge_{name}_total", meaning, labels, registry=self.registry)

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(
            f"bridge_{name}", meaning, labels, registry=self.registry, multiprocess_mode="livesum"
        )
