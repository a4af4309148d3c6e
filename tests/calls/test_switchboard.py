"""A lone bridge's calls when the carrier or the store is out of step, in virtual time."""

import asyncio
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

from bridge.calls.flows.driver import FlowDriver
from bridge.calls.flows.loader import load_flow
from bridge.calls.handoffs import Handoffs
from bridge.calls.plan import Ending, Outcome, Plan
from bridge.calls.records import Records
from bridge.calls.switchboard import Switchboard
from bridge.store.base import StoreError
from bridge.store.sealed import Sealed
from bridge.tasks import Tasks, now
from tests.calls.test_flow_resuming import SHOP, Backend
from tests.scripted import Line, Studio
from tests.virtual_time import virtual_time

TRANSFER = Ending(Outcome.TRANSFER, "+15550100")


class Memory(dict):
    stalled = False

    async def get(self, space, key):
        return super().get((space, key))

    async def put_all(self, space, values, ttl_s):
        if values and self.stalled:
            await asyncio.sleep(5)
            raise StoreError("no answer")
        self.update({(space, key): value for key, value in values.items()})

    async def swap(self, space, key, old, new, ttl_s):
        await self.put_all(space, {key: new}, ttl_s)
        return True


@asynccontextmanager
async def calling(backend):
    """A switchboard, its store, and a way to connect a stream for a plan."""
    Path("shop.yaml").write_text(SHOP)
    async with Studio(fallback=False) as studio, aclosing(Tasks()) as tasks:
        drivers = {
            "flow": FlowDriver({"shop": load_flow(Path("shop.yaml"))}, studio.speech, backend)
        }
        sealed = Sealed(store := Memory(), "secret")
        board = Switchboard(
            studio.exchange, drivers, Handoffs(sealed, alone=True), Records(store, 60), sealed, 9
        )
        tasks.spawn(board.journal.keep_saving())

        async def connect(ticket):
            line = Line()
            line.call = await board.connect(await board.handoffs.redeem(ticket, "CA1"), line)
            return line.call, tasks.spawn(board.run(line.call))

        first = await connect(await board.expect(Plan(kind="flow", target="shop", sid="CA1")))
        yield board, store, connect, *first


@virtual_time
async def test_a_post_that_ends_on_an_abandoned_stream_is_repeated_with_its_key():
    async with calling(backend := Backend(takes_s=1)) as (board, _, connect, call, _):
        call.on_key("1")
        await asyncio.sleep(0.8)
        ticket = await board.expect(await board.next_for("CA1"))
        await asyncio.sleep(0.4)
        await connect(ticket)
        await asyncio.sleep(0.5)
    assert len(backend.keys) == 2 and len(set(backend.keys)) == 1


@virtual_time
async def test_a_transfer_stands_if_the_carrier_gives_up_during_the_goodbye():
    async with calling(Backend()) as (board, _, _, call, _):
        call.say("One two three four.")
        call.finish(TRANSFER)
        assert (await board.next_for("CA1")).ending == TRANSFER


@virtual_time
async def test_a_stalled_store_delays_no_transfer_and_gets_the_record_later():
    async with calling(Backend()) as (board, store, _, call, running):
        await asyncio.sleep(0.1)
        store.stalled, began_at = True, now()
        call.clear()
        call.finish(TRANSFER)
        await running
        assert now() - began_at < 0.3
        assert (await board.next_for("CA1")).ending == TRANSFER
        await asyncio.sleep(60)
        assert (await board.records.load("CA1")).status == "in-progress"
        store.stalled = False
        await asyncio.sleep(20)
        assert (await board.records.load("CA1")).status == "transferred"
