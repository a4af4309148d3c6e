"""A real `bridge serve` whose disk fills up, or which is killed while it writes."""

import asyncio
import resource
import signal
import sqlite3
import sys
from contextlib import asynccontextmanager, closing
from pathlib import Path

import pytest

from tests.faults.business import PROMPT, Business
from tests.faults.entrances import CALLS, ENTRANCES, Visitor
from tests.faults.stage import BYSTANDER, FAST
from tests.harness import AS_ADMIN, environment, eventually, sentence
from tests.processes import BridgeProcess
from tests.standins.kova import Kova

STORE = Path("data/bridge.sqlite3")
TEXT = sentence(3)
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")


@asynccontextmanager
async def serving():
    async with Kova(**FAST) as kova, Business() as business:
        business.write_flow(Path("flows"), wait_s=20)
        Path("bridge.toml").write_text(f'[apps.orders]\nurl = "{business.app_url}"')
        settings = environment(kova, bridge_flows="flows", bridge_first_audio_ms=5000)
        async with BridgeProcess(settings) as bridge:
            await eventually(lambda: bridge.logged("the flows' prompts are rendered"))
            yield bridge, kova, Visitor(bridge, business)


async def patiently(visitor, entrance):
    """On a busy machine the bridge may turn a call away, which is not what is being tested."""
    while "overloaded" in (visit := await visitor.visit(entrance, TEXT)).detail:
        await asyncio.sleep(0.2)
    return visit


async def every_entrance(visitor):
    visits = await asyncio.gather(*(patiently(visitor, entrance) for entrance in ENTRANCES))
    assert [visit for visit in visits if not visit.is_exact] == []


async def stored_records(bridge):
    with closing(sqlite3.connect(STORE)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        sids = db.execute("SELECT key FROM entries WHERE space = 'calls'").fetchall()
    records = {}
    for (sid,) in sids:
        async with bridge.http.get(f"/v1/calls/{sid}", headers=AS_ADMIN) as response:
            assert response.status == 200
            records[sid] = await response.json()
    return records


@linux_only
async def test_with_a_full_disk_every_entrance_still_speaks():
    """No file can be written, not even the log."""
    async with serving() as (bridge, kova, visitor):
        under_way = asyncio.create_task(visitor.visit("say", BYSTANDER))
        await eventually(lambda: BYSTANDER in " ".join(kova.texts))
        usual = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.prlimit(bridge.process.pid, resource.RLIMIT_FSIZE, (0, usual[1]))
        await every_entrance(visitor)
        assert (await under_way).is_exact
        assert len(await stored_records(bridge)) <= 1  # so the disk really is full

        resource.prlimit(bridge.process.pid, resource.RLIMIT_FSIZE, usual)
        after = await patiently(visitor, "say")
        records = await stored_records(bridge)
        assert records[after.recording.sid]["status"] == "completed"
        await bridge.until_metric("bridge_live_calls", 0)
        await eventually(lambda: (kova.open_contexts, kova.open_sockets) == (0, 9))


@linux_only
async def test_start_up_on_a_full_disk_names_the_file():
    # The pipe keeps the message clear of the limit.
    command = "bash", "-c", "set -o pipefail; (ulimit -f 0; exec bridge serve) 2>&1 | cat >&2"
    async with (
        Kova() as kova,
        BridgeProcess(environment(kova), command=command, wait=False) as bridge,
    ):
        assert await bridge.exited() == 1
        assert STORE.name in bridge.errors
        assert "Traceback" not in bridge.errors


async def test_a_kill_among_writes_is_noticed_by_all_and_spoils_nothing():
    async with serving() as (bridge, kova, visitor):
        earlier = await patiently(visitor, "say")
        kova.fail("stall", after_s=0.45, times=None)
        visits = [
            asyncio.create_task(visitor.visit(entrance, sentence(20, "long")))
            for entrance in (*ENTRANCES, *CALLS * 10)
        ]
        await eventually(lambda: kova.active)
        log = STORE.with_name(f"{STORE.name}-wal")
        written_at = log.stat().st_mtime_ns
        while log.stat().st_mtime_ns == written_at:
            await asyncio.sleep(0)
        bridge.signal(signal.SIGKILL)
        for visit in await asyncio.gather(*visits):
            # With no TwiML to be had, Twilio apologizes itself.
            assert visit.is_told or visit.ending == "refused"
        await bridge.exited()
        await eventually(lambda: kova.open_sockets == 0)

        kova.heal()
        bridge.start()
        await bridge.ready()
        assert (await stored_records(bridge))[earlier.recording.sid]["status"] == "completed"
        await every_entrance(visitor)
        assert kova.texts.count(PROMPT) == 1
