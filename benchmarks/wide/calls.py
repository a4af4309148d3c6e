"""Features of calls."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from time import monotonic

from aiohttp import web
from aiohttp.test_utils import RawTestServer

from benchmarks.engine import INSTANT_VOICE
from benchmarks.load import Load
from benchmarks.servers import AUTHORIZED
from benchmarks.wide.case import LIVE_CALLS, Case, Stage
from tests.redis_server import RedisServer

STEPS = (50, 500)
TOKEN_CHARS = 4


def flow(steps: int) -> str:
    """A ring of menus, in which 1 leads on."""
    menus = (
        f"  s{step}:\n    say: This is menu {step}.\n    keys: {{1: s{(step + 1) % steps}}}\n"
        for step in range(steps)
    )
    return f"voice: kova:{INSTANT_VOICE}\nsteps:\n{''.join(menus)}"


def with_flows() -> nullcontext[Stage]:
    files = {f"flows/ring{steps}.yaml": flow(steps) for steps in STEPS}
    return nullcontext(Stage({"BRIDGE_FLOWS": "flows"}, files))


async def check_flow(load: Load, steps: int) -> float:
    return await load.server.time_command("check", f"flows/ring{steps}.yaml")


async def walk_flow(load: Load, steps: int) -> float:
    async with load.carrier.call(flow=f"ring{steps}") as phone:
        began = monotonic()
        for _ in range(steps):
            await phone.interrupt("1")
            await phone.until_speaking()
        return monotonic() - began


class TokenApp:
    """Sends a text as an LLM would but with no pause, and times the bridge's taking it in."""

    @asynccontextmanager
    async def stage(self) -> AsyncIterator[Stage]:
        async with RawTestServer(self._answer) as app:
            config = f'[apps.tokens]\nurl = "ws://127.0.0.1:{app.port}"\n'
            yield Stage(files={"bridge.toml": config})

    async def job(self, load: Load, tokens: int) -> float:
        self._text = load.server.texts.of_length(tokens * TOKEN_CHARS)
        self._taken_s = asyncio.get_running_loop().create_future()
        async with load.carrier.call(app="tokens"):
            return await self._taken_s

    async def _answer(self, request: web.BaseRequest) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(compress=False)
        await socket.prepare(request)
        await socket.receive()  # `setup`
        began = monotonic()
        for start in range(0, len(self._text), TOKEN_CHARS):
            end = start + TOKEN_CHARS
            last = end >= len(self._text)
            await socket.send_json({"type": "text", "token": self._text[start:end], "last": last})
            await asyncio.sleep(0)
        # Tokens get no reply, but this does, once all before it have been read.
        await socket.send_json({"type": "unknown"})
        async for message in socket:
            if message.json()["type"] == "error" and not self._taken_s.done():
                self._taken_s.set_result(monotonic() - began)
        return socket


async def console(load: Load, _: int) -> float:
    """One refresh of the Live view."""
    began = monotonic()
    for path in ("/console/status", "/v1/calls"):
        async with load.server.http.get(load.server.url + path, headers=AUTHORIZED) as response:
            response.raise_for_status()
            await response.read()
    return monotonic() - began


@asynccontextmanager
async def with_redis() -> AsyncIterator[Stage]:
    with RedisServer() as redis:
        yield Stage({"REDIS_URL": redis.url})


async def answer(load: Load, _: int) -> float:
    began = monotonic()
    async with load.carrier.call(say=load.server.texts.sentence(), voice=INSTANT_VOICE) as phone:
        return phone.first_audio_at - began


def cases() -> tuple[Case, ...]:
    app = TokenApp()
    return (
        Case("`bridge check` on a flow", STEPS, "steps", check_flow, with_flows),
        Case("A call through a flow", STEPS, "steps", walk_flow, with_flows),
        Case("A token stream", (400, 4_000), "tokens", app.job, app.stage),
        Case("The console's Live view", (50, 500), LIVE_CALLS, console),
        Case("Redis on, webhook to audio", (50, 500), LIVE_CALLS, answer, with_redis),
    )
