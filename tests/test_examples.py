import math
import runpy
import tomllib
from pathlib import Path

import pytest
from aiohttp.test_utils import TestServer

from bridge.calls.flows.loader import load_flows
from tests.harness import AS_ADMIN, eventually, running_bridge
from tests.standins import tones
from tests.standins.geko import Geko
from tests.standins.twilio import Twilio

EXAMPLES = Path(__file__).parents[1] / "examples"
PATIENT = {"bridge_first_audio_ms": 10_000}


def heard(recording, *engines):
    vocabulary = " ".join(text for engine in engines for text in engine.texts)
    return " ".join(tones.hear(recording.audio, "mulaw", 8000, vocabulary))


def test_the_first_flows_need_no_key_and_no_values():
    flows = load_flows(EXAMPLES / "flows").values()
    assert flows and not any(flow.voice_lines or flow.variables for flow in flows)


@pytest.mark.parametrize(
    ("number", "words"),
    [
        ("1234", "is on its way the total is nineteen dollars and ninety cents"),
        ("9999", "find order nine"),
    ],
)
async def test_the_shop_looks_up_an_order(kova, number, words):
    async with TestServer(runpy.run_path(EXAMPLES / "shop_backend.py")["backend"]()) as backend:
        Path("flows").mkdir()
        flow = (EXAMPLES / "flows/shop.yaml").read_text().replace(":8001", f":{backend.port}")
        Path("flows/shop.yaml").write_text(flow)
        async with (
            running_bridge(kova, bridge_flows="flows", **PATIENT) as bridge,
            bridge.phone().dial({"flow": "shop"}) as line,
        ):
            await line.press(f"2{number}#")
            await eventually(lambda: words in heard(line.recording, kova))


async def test_the_bilingual_menu_speaks_kazakh_in_its_own_voice(kova):
    async with Geko(speed=math.inf, first_audio_s=0) as geko:
        given = {"geko_api_key": geko.key, "geko_base_url": geko.url} | PATIENT
        async with (
            running_bridge(kova, bridge_flows=EXAMPLES / "bilingual", **given) as bridge,
            bridge.phone().dial({"flow": "bank"}) as kazakh,
            bridge.phone().dial({"flow": "bank"}) as english,
        ):
            await kazakh.press("11")
            await english.press("21")
            assert heard(await kazakh.ended(), geko).endswith("жұмыс істейміз сау болыңыз")
            assert heard(await english.ended(), kova).endswith("goodbye")


async def test_the_reminder_is_confirmed(kova):
    variables = {"name": "Ada", "time": "tomorrow at 9:30am"}
    body = {"to": "+15550111", "from": "+15550122", "flow": "reminder", "variables": variables}
    async with (
        Twilio() as twilio,
        running_bridge(
            kova, bridge_flows=EXAMPLES / "reminder", **twilio.settings | PATIENT
        ) as bridge,
        bridge.http.post("/v1/calls", json=body, headers=AS_ADMIN),
        twilio.calls[0].answer(bridge) as line,
    ):
        await line.until_heard(0.8)
        await line.press("1")
        words = heard(await line.ended(), kova)
        assert words.startswith("hello ada") and words.endswith("see you then")
        assert (await bridge.record(line.sid))["values"] == {"answer": "1"}


async def test_the_streaming_app_tells_a_story(kova):
    async with runpy.run_path(EXAMPLES / "streaming/stories.py")["listen"](0, "sesame") as server:
        port = server.sockets[0].getsockname()[1]
        config = (EXAMPLES / "streaming/bridge.toml").read_text().replace("8002", str(port))
        async with (
            running_bridge(
                kova, config=tomllib.loads(config), stories_secret="sesame", **PATIENT
            ) as bridge,
            bridge.phone().dial({"app": "stories"}) as line,
        ):
            await line.until_heard(0.1)
            await line.press("1")
            await eventually(lambda: "a lighthouse keeper" in heard(line.recording, kova))
            await line.press("9")
            recording = await line.ended()
    assert recording.ending == "hangup"
    assert heard(recording, kova).endswith("goodbye")
