"""Each entrance against each fault. A row's cells run at once, as do the rows of one kind."""

import asyncio
import math
from itertools import product, repeat

import aiohttp
import pytest

from bridge import limits
from bridge.calls.app import conversation
from bridge.calls.playout import clock
from bridge.engines.kova import key, socket
from bridge.speech import health
from bridge.twilio import stream
from tests.faults import business, phones
from tests.faults.entrances import CALLS, ENTRANCES, REQUESTS
from tests.faults.stage import staged
from tests.harness import eventually, passage, sentence
from tests.standins import vendor
from tests.standins.vendor import FAULTS, Fault

MID_WORD_S = 0.45
ENGINE_FAULTS = {kind: Fault(kind, after_s=MID_WORD_S) for kind in FAULTS} | {
    "refuse": Fault("refuse"),
    "json": Fault("json"),
    "out of credit": None,
}
STEMS = dict(zip(ENTRANCES, "pqrsuv", strict=True))


@pytest.fixture(autouse=True)
def short_limits(monkeypatch):
    monkeypatch.setattr(limits, "ENGINE_FRAME_BYTES", 256 * limits.KB)
    monkeypatch.setattr("tests.standins.kova.HUGE_BYTES", 512 * limits.KB)
    monkeypatch.setattr("tests.standins.kova_socket.HUGE_BYTES", 512 * limits.KB)
    monkeypatch.setattr(key, "BENCH_S", 1)
    for module in (key, health):
        monkeypatch.setattr(module, "backoff", lambda *_: repeat(0.5))
    monkeypatch.setattr(socket, "STUCK_S", 1)
    # The bridge shares its loop with every phone and vendor, so its clock says nothing of load.
    monkeypatch.setattr(clock, "TOO_LATE_S", math.inf)


async def cells(stage, visits):
    """Run `visits`, a coroutine for each cell, beside a bystander."""
    async with stage.bystander():
        done = dict(zip(visits, await asyncio.gather(*visits.values()), strict=True))
    for visit in done.values():
        await stage.check_record(visit)
    return done


def failing(results, holds):
    return {cell: visit for cell, visit in results.items() if not holds(visit)}


@pytest.mark.parametrize("trouble", ["passing", "lasting", "lasting with no fallback"])
async def test_the_engine_fails(trouble, monkeypatch):
    async def row(stage, transport, name):
        struck = set()

        def choose(synthesis):
            stem = synthesis.text[0].lower()
            if stem in STEMS.values() and not (trouble == "passing" and stem in struck):
                struck.add(stem)
                return ENGINE_FAULTS[name]
            return None

        async def visit(entrance):
            if trouble == "lasting with no fallback":  # only now, to spare the bystander
                engine = stage.bridge.services.speech.engines["kova"]
                engine.first_audio_s = engine.patience_s = 0.5
            if name == "out of credit":
                stage.kova.out_of_credit.add(stage.kova.key)
            return await stage.visitor.visit(entrance, sentence(6, STEMS[entrance]))

        stage.kova.choose_fault = choose
        done = await cells(stage, {(transport, name, each): visit(each) for each in ENTRANCES})
        if trouble == "passing":
            assert struck == set(STEMS.values())
        elif trouble == "lasting":
            assert stage.spare.texts
        else:
            assert any(visit.is_told for visit in done.values()) or name == "trickle"
        stage.kova.heal()
        stage.kova.out_of_credit.clear()
        return done

    names = [name for name, fault in ENGINE_FAULTS.items() if fault or trouble != "passing"]
    transports, names = zip(*product(("sockets", "HTTP"), names), strict=True)
    async with staged(transports, spare=trouble == "lasting") as stages:
        rows = await asyncio.gather(*map(row, stages, transports, names))
        monkeypatch.setattr(vendor, "TRICKLE_SPEED", math.inf)  # what was abandoned may finish
        results = {cell: visit for row in rows for cell, visit in row.items()}
        if trouble == "lasting with no fallback":
            assert failing(results, lambda visit: visit.is_whole or visit.is_told) == {}
        else:
            assert failing(results, lambda visit: visit.is_whole) == {}
        # A trickle is given up at any point, and some scraps of a word can't be told from noise.
        noisy = failing(results, lambda visit: "?" not in visit.heard)
        assert [cell for cell in noisy if "trickle" not in cell] == []


async def test_the_phone_fails(monkeypatch):
    monkeypatch.setattr(stream, "PULSE_S", 0.25)
    monkeypatch.setattr(limits, "SILENT_PHONE_S", 1)
    monkeypatch.setattr(limits, "MESSAGE_BURST", 500)
    text = passage(3, words=4)
    async with staged() as [stage]:
        visits = {
            (fault, entrance): stage.visitor.visit(entrance, text, phone_fault=fault)
            for fault in phones.FAULTS
            for entrance in CALLS
        }
        results = await cells(stage, visits)
        assert failing(results, lambda visit: visit.is_whole) == {}
        for (fault, _), visit in results.items():
            assert visit.recording.streams == 2 if fault in phones.BREAKING else visit.is_exact


async def test_the_client_resets_or_stops_reading(monkeypatch):
    monkeypatch.setattr(limits, "SLOW_CLIENT_S", 0.5)
    text = "Hello there. " + '<break time="10s"/> ' * 100  # more than any socket buffers

    async def leave(entrance):
        async with stage.visitor.post(entrance, text) as response:
            response.close()

    async with staged() as [stage], stage.bystander():
        await asyncio.gather(*map(leave, REQUESTS))
        responses = await asyncio.gather(*(stage.visitor.post(each, text) for each in REQUESTS))
        await eventually(lambda: not stage.bridge.server.server_state.tasks)
        for response in responses:
            assert response.status == 200
            with pytest.raises(aiohttp.ClientPayloadError):
                await response.read()


async def test_the_backend_or_the_app_fails(monkeypatch):
    monkeypatch.setattr(conversation, "GREETING_S", 1.5)
    monkeypatch.setattr(limits, "SILENT_APP_S", 1.5)
    async with staged(backend_wait_s=1) as [stage]:
        visits = {
            (fault, entrance): stage.visitor.visit(entrance, sentence(3), business_fault=fault)
            for fault in business.FAULTS
            for entrance in ("flow", "app")
        }
        results = await cells(stage, visits)
        assert failing(results, lambda visit: visit.is_told and "?" not in visit.heard) == {}
