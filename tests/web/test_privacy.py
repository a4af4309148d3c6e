"""Every kind of traffic through a real process, and then a search of all that it left behind."""

import asyncio
import base64
import json
import math
from contextlib import AsyncExitStack
from pathlib import Path
from urllib.parse import quote

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from websockets.asyncio.server import serve

from bridge.twilio.phone import Phone
from tests.harness import ADMIN_TOKEN, AS_ADMIN, AS_CLIENT, TOKEN, environment, eventually
from tests.processes import BridgeProcess
from tests.redis_server import RedisServer
from tests.standins.kova import Kova
from tests.standins.kova_socket import Socket
from tests.standins.twilio import AUTH_TOKEN, PUBLIC_URL, Twilio

PIN = "73916482"
CALLER, CALLED = "+15557364819", "+15558273645"
KEYS = {"shop_key": "shop-key-xylem", "bot_secret": "bot-secret-quartz"}
WORDS = {
    "say call": "aardvark",
    "backend": "bandicoot",
    "app": "capybara",
    "outbound": "dugong",
    "vapi": "echidna",
    "api": "fennec",
    "steering": "gharial",
    "failure": "hoatzin",
}
FLOW = """
start: pin
steps:
  pin: {say: Code., collect: {into: pin, min: 8, max: 8, secret: true}, next: lookup}
  lookup:
    request: {url: "URL/{pin}", headers: {Authorization: "Bearer {env.SHOP_KEY}"}, into: account}
    next: tell
  tell: {say: "Hello {account.name}.", next: again}
  again: {request: {url: "URL/broken/{pin}/{account.name}", into: more}, otherwise: end}
  end: {say: Bye.}
"""


async def backend(request):
    if request.path == f"/{PIN}":
        return web.json_response({"name": WORDS["backend"]})
    return web.Response(status=500, text=f"{request.path} {request.headers}")


async def app(socket):
    await socket.recv()
    await socket.send(json.dumps({"type": WORDS["app"]}))
    await socket.send(json.dumps({"type": "text", "token": WORDS["app"], "last": True}))
    await socket.send(json.dumps({"type": "end"}))
    await socket.wait_closed()


@pytest.fixture
async def kova(monkeypatch):
    flush = Socket.flush

    async def echoing_flush(socket, context, text):
        if WORDS["failure"] in text.lower():
            return {"error": f"Can't say {text!r} with {kova.key}"}
        return await flush(socket, context, text)

    monkeypatch.setattr(Socket, "flush", echoing_flush)
    async with Kova(speed=math.inf, first_audio_s=0) as kova:
        yield kova


async def monitor(stack, redis):
    """All that Redis is told, as it grows."""
    reader, writer = await asyncio.open_connection("127.0.0.1", redis.port)
    writer.write(b"MONITOR\r\n")
    seen = bytearray(await reader.readline())

    async def keep_reading():
        while data := await reader.read(65536):
            seen.extend(data)

    stack.callback(writer.close)
    stack.callback(asyncio.create_task(keep_reading()).cancel)
    return seen


async def traffic(bridge, twilio):
    phone = Phone(bridge.url, auth_token=AUTH_TOKEN, public_url=PUBLIC_URL)
    parties = {"From": CALLER, "To": CALLED}

    async def post(path, headers=AS_ADMIN, **body):
        async with bridge.http.post(path, json=body, headers=headers) as response:
            assert response.ok, await response.text()

    async def steered():
        async with phone.dial({"flow": "bank"}, form=parties) as line:
            await line.until_heard(0.05)
            await post(f"/v1/calls/{line.sid}/say", text=WORDS["steering"])
            await line.until_quiet()
            await line.reset()  # so that the call's progress is saved and loaded
            await eventually(lambda: line.recording.streams == 2)
            await line.press(PIN)
            return await line.ended()

    async def outbound():
        await post("/v1/calls", say=WORDS["outbound"], to=CALLED, **{"from": CALLER})
        async with twilio.calls[0].answer(bridge) as line:
            return await line.ended()

    await bridge.speak(WORDS["vapi"])
    await post("/v1/tts", AS_CLIENT, text=WORDS["api"], voice="cal", response_format="wav")
    calls = await asyncio.gather(
        steered(),
        outbound(),
        phone.call({"say": WORDS["say call"]}, form=parties),
        phone.call({"app": "bot"}, form=parties),
    )
    assert [call.ending for call in calls] == ["hangup"] * 4
    async with bridge.vapi(WORDS["failure"]) as response:
        assert response.status == 503
    calls.append(await phone.call({"say": WORDS["failure"]}, form=parties))
    assert calls[-1].ending == "apology"
    return [call.sid for call in calls]


def found(secrets, data):
    """In any letter case, and also as a URL, a hex dump or base64 at any offset would hold it."""
    data = data.lower()

    def forms(raw):
        encoded = (base64.b64encode(raw[skip:])[: (len(raw) - skip) // 3 * 4] for skip in range(3))
        return [raw, quote(raw).encode(), raw.hex().encode(), *(e for e in encoded if len(e) > 8)]

    return [each for each in secrets if any(form.lower() in data for form in forms(each.encode()))]


@pytest.mark.parametrize("store", ["SQLite", "Redis"])
async def test_no_key_pin_or_run_time_text_is_left_anywhere(kova, store):
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        twilio, shop = await enter(Twilio()), await enter(RawTestServer(backend))
        port = (await enter(serve(app, "127.0.0.1", 0))).sockets[0].getsockname()[1]
        Path("flows").mkdir()
        Path("flows/bank.yaml").write_text(FLOW.replace("URL", str(shop.make_url(""))))
        Path("bridge.toml").write_text(
            f'[apps.bot]\nurl = "ws://127.0.0.1:{port}"\nsecret_env = "BOT_SECRET"'
        )
        given = twilio.settings | KEYS | {"bridge_flows": "flows", "bridge_first_audio_ms": 10_000}
        told_to_redis = b""
        if store == "Redis":
            redis = stack.enter_context(RedisServer())
            given["redis_url"], told_to_redis = redis.url, await monitor(stack, redis)
        bridge = await enter(BridgeProcess(environment(kova, **given)))

        sids = await traffic(bridge, twilio)
        async with bridge.http.get("/metrics", headers=AS_ADMIN) as response:
            metrics = await response.read()
        files = on_disk()  # now, while there is a write-ahead log
        bridge.signal()
        await bridge.exited()
        stored = files + on_disk() + told_to_redis
        logs, lines = (bridge.output + bridge.errors).encode(), bridge.logs

    # The search means something only if the words were said and the places hold the calls.
    assert set(WORDS.values()) - set(found(WORDS.values(), str(kova.texts).encode())) == {"hoatzin"}
    assert found(sids, stored) == found(sids, logs) == sids
    assert {"a step failed", "an attempt to speak failed"} <= {line["event"] for line in lines}

    secrets = [PIN, kova.key, TOKEN, ADMIN_TOKEN, AUTH_TOKEN, *KEYS.values(), *WORDS.values()]
    assert found(secrets, stored) == []
    assert found([*secrets, CALLER[2:], CALLED[2:]], logs + metrics) == []
    assert {line["call"] for line in lines if line["event"] == "a call began"} == set(sids)


def on_disk():
    return b"".join(path.read_bytes() for path in Path("data").rglob("*") if path.is_file())
