import asyncio
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.store.base import StoreError
from bridge.store.leases import RENEW_S, TTL_S, Lease, shares
from bridge.tasks import now
from tests.virtual_time import virtual_time


class Memory:
    """The two methods that leases use, on the virtual clock."""

    def __init__(self):
        self.values = {}
        self.away = False

    async def get(self, space, key):
        if self.away:
            raise StoreError("away")
        value, expires = self.values.get(key, (None, 0))
        return value if expires > now() else None

    async def swap(self, space, key, old, new, ttl_s):
        if unchanged := await self.get(space, key) == old:
            self.values[key] = new, now() + ttl_s
        return unchanged


class Holder:
    """Fills every slot that it is allowed, and frees the excess unless it is busy."""

    def __init__(self, store, want=9, name="key", offset=0):
        self.lease = Lease(store, name, 9, want, offset)
        self.granted = self.held = 0
        self.busy = False

    async def renew(self):
        try:
            self.granted = await self.lease.renew(self.held)
        except StoreError:
            return
        self.held = max(self.granted, self.held * self.busy)


async def run(holders, seconds):
    for _ in range(round(seconds / RENEW_S)):
        for holder in holders:
            await holder.renew()
            assert sum(holder.held for holder in holders) <= 9
        await asyncio.sleep(RENEW_S)
    return [holder.granted for holder in holders]


@given(st.lists(st.integers(0, 12), min_size=1, max_size=12), st.integers(0, 20), st.integers())
def test_shares_are_fair_and_waste_nothing(wants, total, offset):
    wants = {str(n): want for n, want in enumerate(wants)}
    dealt = shares(wants, total, offset)
    assert sum(dealt.values()) == min(total, sum(wants.values()))
    for holder, share in dealt.items():
        assert share <= wants[holder]
        assert share == wants[holder] or share >= max(dealt.values()) - 1


@given(st.integers())
@virtual_time
async def test_no_history_gives_out_a_tenth_slot(seed):
    chance, store, holders = random.Random(seed), Memory(), []
    backup = {}
    for _ in range(40):
        event = chance.choice(["join", "join", "kill", "leave", "busy", "outage", "loss", "none"])
        if event == "join":
            holders.append(Holder(store, chance.choice([2, 9])))
        elif event in ("kill", "leave") and holders:
            gone = holders.pop(chance.randrange(len(holders)))
            if event == "leave":
                await gone.lease.release()
        elif event == "busy" and holders:
            chance.choice(holders).busy ^= True
        elif event == "outage":
            store.away = True
            holders += [Holder(store)] * chance.randrange(2)
            await run(holders, chance.choice([1, 3, 8]))
            store.away = False
        elif event == "loss":
            store.values = chance.choice([{}, backup])
        chance.shuffle(holders)
        await run(holders, 1)
        backup = dict(store.values) if chance.random() < 0.3 else backup

    for holder in holders:
        holder.busy = False
    assert sum(await run(holders, 3 * TTL_S)) >= min(9, 2 * len(holders))


@virtual_time
async def test_a_newcomer_gets_its_share_only_as_others_shrink():
    store = Memory()
    server, command = Holder(store), Holder(store, want=2)
    assert await run([server], 1) == [9]
    server.busy = True
    assert await run([server, command], 20) == [7, 0]
    server.busy = False
    assert await run([server, command], 2) == [7, 2]
    await command.lease.release()
    assert await run([server], 1) == [9]


@virtual_time
async def test_slots_filled_while_a_renewal_is_under_way_are_not_given_out():
    store = Memory()
    first, second = Lease(store, "key", 9, 9), Lease(store, "key", 9, 9)
    assert await first.renew(0) == 9
    await second.renew(0)
    assert await first.renew(0) < 9
    assert await second.renew(0) == 0


@virtual_time
async def test_a_killed_holder_s_share_comes_back():
    store = Memory()
    holders = [Holder(store) for _ in range(3)]
    assert await run(holders, 4) == [3, 3, 3]
    assert await run(holders[:1], TTL_S - 2) == [3]
    assert await run(holders[:1], 3) == [9]


@virtual_time
async def test_a_series_of_short_commands_outlives_a_killed_holder():
    store = Memory()
    await run([Holder(store)], 1)
    for _ in range(4):
        command = Holder(store, want=2)
        granted = await run([command], 3)
        await command.lease.release()
    assert granted == [2]


@virtual_time
async def test_after_an_outage_nobody_grows_until_all_have_had_time_to_report():
    store = Memory()
    prompt, late = Holder(store), Holder(store)
    before = await run([prompt, late], 4)
    store.away = True
    with pytest.raises(StoreError):
        await prompt.lease.renew(prompt.held)
    assert await run([prompt, late], 60) == before
    store.away = False
    assert await run([prompt, Holder(store)], TTL_S - 1) == [before[0], 0]


@virtual_time
async def test_a_host_s_clock_does_not_matter(monkeypatch):
    store = Memory()
    holders = [Holder(store) for _ in range(3)]
    for jump_s in [0, 0, 0, 0, 3600, -7200, 86400]:
        monkeypatch.setattr("bridge.store.leases.now", lambda jump_s=jump_s: now() + jump_s)
        granted = await run(holders, 1)
    assert granted == [3, 3, 3]


@virtual_time
async def test_two_keys_serve_eighteen_instances():
    store = Memory()
    keys = [[Holder(store, name=str(n), offset=9 * n) for _ in range(18)] for n in range(2)]
    first, second = await asyncio.gather(*(run(holders, 5) for holders in keys))
    assert [a + b for a, b in zip(first, second, strict=True)] == [1] * 18


async def test_simultaneous_renewals_on_a_real_store(store):
    holders = [Holder(store) for _ in range(9)]
    for _ in range(5):
        await asyncio.gather(*(holder.renew() for holder in holders))
        assert sum(holder.held for holder in holders) <= 9
    assert [holder.granted for holder in holders] == [1] * 9
