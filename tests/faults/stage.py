"""A bridge with all that surrounds it, and what must hold after any fault."""

import asyncio
import math
import tempfile
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import bridge as package
from bridge.audio.formats import PHONE
from tests.faults.business import PROMPT, Business
from tests.faults.entrances import Visitor
from tests.harness import Bridge, eventually, passage, running_bridge
from tests.standins import tones
from tests.standins.kova import Kova
from tests.standins.openai import OpenAI

FAST = {"speed": math.inf, "first_audio_s": 0}
BYSTANDER = passage(2, words=4, stem="by")


@dataclass
class Stage:
    bridge: Bridge
    kova: Kova
    spare: OpenAI | None
    visitor: Visitor

    async def stored_prompt(self):
        speech = self.bridge.services.speech
        take = await speech.prompts.load(PROMPT, speech.voices.resolve().voice, PHONE)
        return take and tones.hear(b"".join(take.chunks), *PHONE, PROMPT)

    @asynccontextmanager
    async def bystander(self):
        """A call that is under way when the block begins, and must notice nothing."""
        async with asyncio.TaskGroup() as group:
            call = group.create_task(self.visitor.visit("say", BYSTANDER))
            await eventually(lambda: BYSTANDER in " ".join(self.kova.texts))
            await eventually(lambda: not self.kova.active)
            yield
        assert call.result().is_exact
        assert call.result().recording.streams == 1

    async def check_record(self, visit):
        if visit.recording:
            assert visit.recording.rejected == []
            record = await self.bridge.record(visit.recording.sid)
            assert record["status"] == {"hangup": "completed", "apology": "failed"}[visit.ending]
            assert record["timeline"][-1]["event"] == "ended"

    def in_use(self):
        speech = self.bridge.services.speech
        keys = [key for engine in speech.engines.values() for key in engine.keys()]
        return Counter(
            {
                "calls": len(self.bridge.services.switchboard.live),
                "slots": sum(key.slots_in_use for key in keys),
                "contexts": self.kova.open_contexts,
                "syntheses": self.kova.active + (self.spare.active if self.spare else 0),
                "app and backend sockets": self.visitor.business.active,
                "phone and client sockets": len(self.bridge.server.server_state.connections),
                "Kova sockets astray": abs(self.kova.open_sockets - 9 * self.kova.websockets),
                "engines set aside": bool(speech.problem("kova")),
            }
        )


@asynccontextmanager
async def staged(transports=("sockets",), *, spare=False, backend_wait_s=20):
    """A stage for each transport. Afterwards they are healed, and all must come back to rest."""
    async with AsyncExitStack() as stack:
        enter, stages = stack.enter_async_context, []
        for transport in transports:
            folder = Path(tempfile.mkdtemp(dir="."))
            kova = await enter(Kova(websockets=transport == "sockets", **FAST))
            other = await enter(OpenAI(**FAST)) if spare else None
            business = await enter(Business())
            business.write_flow(folder / "flows", backend_wait_s)
            serving = running_bridge(
                kova,
                other,
                {"apps": {"orders": {"url": business.app_url}}},
                bridge_data_dir=folder,
                bridge_flows=folder / "flows",
                bridge_first_audio_ms=2000,
            )
            bridge = await enter(serving)
            bridge.http.headers["connection"] = "close"  # so that any socket left open is a leak
            stages.append(Stage(bridge, kova, other, Visitor(bridge, business)))
        for stage in stages:
            while not await stage.stored_prompt():
                await asyncio.sleep(0.01)
        at_rest = own_tasks()

        yield stages

        for stage in stages:
            stage.kova.heal()
            stage.kova.out_of_credit.clear()
            assert await stage.stored_prompt() == tones.words(PROMPT)
            assert stage.kova.violations == []

        def left_over():
            return sum((stage.in_use() for stage in stages), own_tasks() - at_rest)

        with suppress(TimeoutError):
            await eventually(lambda: not left_over(), 25)
        assert left_over() == {}


def own_tasks():
    """Tasks that run the bridge's code, by name."""
    codes = (task.get_coro().cr_code for task in asyncio.all_tasks())
    return Counter(
        code.co_qualname for code in codes if code.co_filename.startswith(package.__path__[0])
    )
