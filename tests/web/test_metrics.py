import math
import re

import pytest
from prometheus_client.parser import text_string_to_metric_families
from structlog.contextvars import merge_contextvars
from structlog.testing import capture_logs

from tests.harness import AS_ADMIN, eventually, running_bridge
from tests.standins.openai import OpenAI

LABELS = {
    "entrance": {"vapi", "api", "say", "flow", "app"},
    "source": {"engine", "cache", "fallback"},
    "engine": {"kova", "spare", "piper"},
    "cache": {"hit", "miss"},
    "ending": {"hangup"},
    "to": {"retry", "fallback"},
    "kind": {"busy", "refused", "timeout", "failed"},
}


@pytest.fixture
async def bridge(kova):
    async with (
        OpenAI(speed=math.inf, first_audio_s=0) as spare,
        running_bridge(kova, spare, bridge_first_audio_ms=10_000) as bridge,
    ):
        yield bridge


@pytest.fixture
async def families(bridge, kova):
    """What Prometheus gets after a miss, a hit, a call, a failover and some nonsense."""
    await bridge.speak("Hello.")
    await bridge.speak("Hello.")
    await bridge.phone().call({"say": "Goodbye.", "voice": "tess"})
    await eventually(lambda: not bridge.services.switchboard.live)
    async with bridge.vapi("Hello.", voice="nobody"), bridge.http.get("/nowhere"):
        pass
    kova.fail("refuse", times=None)
    await bridge.speak("Trouble.")
    async with bridge.http.get("/metrics", headers=AS_ADMIN) as response:
        assert response.content_type == "text/plain"
        return list(text_string_to_metric_families(await response.text()))


async def test_the_figures_follow_the_traffic(families):
    def total(name, **labels):
        values = [
            sample.value
            for family in families
            for sample in family.samples
            if sample.name == f"bridge_{name}" and labels.items() <= sample.labels.items()
        ]
        assert values, f"no {name} with {labels}"
        return sum(values)

    for source in ("engine", "cache", "fallback"):
        assert total("first_audio_seconds_count", entrance="vapi", source=source) == 1
    assert total("first_audio_seconds_count") == 4
    assert total("clock_lateness_seconds_count") > 0
    total("gaps_total")  # any number, on a loaded machine
    assert (total("live_calls"), total("calls_total", ending="hangup")) == (0, 1)
    assert total("sentences_total", cache="hit") == 1
    assert total("characters_saved_total", engine="kova") == len("Hello.")
    assert total("characters_billed_total", engine="kova") >= len("Hello.Goodbye.")
    assert total("characters_billed_total", engine="spare") == len("Trouble.")
    assert total("slots_in_use", engine="kova") <= total("slots", engine="kova") == 9
    assert total("failovers_total", engine="kova") >= 1
    assert total("engine_errors_total", engine="kova") >= 1


async def test_names_are_conventional_and_labels_come_from_short_lists(families):
    for family in families:
        assert re.fullmatch(r"bridge(_[a-z]+)+", family.name)
        assert not re.search(r"_(ms|milliseconds|percent|count|sum|bucket|total)$", family.name)
        assert family.documentation
        assert family.type != "histogram" or family.name.endswith("_seconds")
        for sample in family.samples:
            assert sample.name.endswith("_total") == (family.type == "counter")
            for label, value in sample.labels.items():
                assert label == "le" or value in LABELS[label], sample


async def test_an_answers_request_id_finds_its_log_lines(bridge, kova):
    kova.fail("refuse")
    with capture_logs([merge_contextvars]) as logs:
        async with bridge.vapi("Hello.") as response:
            await response.read()
    [line] = [line for line in logs if line["event"] == "an attempt to speak failed"]
    assert line["request"] == response.headers["x-request-id"]
