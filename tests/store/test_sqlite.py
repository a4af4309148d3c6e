import asyncio
import contextlib
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from bridge.errors import SetupError
from bridge.store import sqlite
from bridge.store.base import StoreError

HERE = Path(__file__).parent
CHILD = """
import asyncio, itertools, pathlib, resource
from bridge.store.base import StoreError
from bridge.store.sqlite import SQLiteStore

async def main():
    store = await SQLiteStore.open(pathlib.Path("bridge.sqlite3"))
{}
    await store.aclose()

asyncio.run(main())
"""


def child(body):
    command = [sys.executable, "-c", CHILD.format(body)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def raw():
    return contextlib.closing(sqlite3.connect("bridge.sqlite3", isolation_level=None))


def query(sql):
    with raw() as db:
        return db.execute(sql).fetchall()


def page(n):
    return b"%08d" % n * 5000


async def test_only_its_owner_can_read_it(opened, tmp_path):
    await (await opened()).put("s", "k", b"v")
    assert [path.stat().st_mode & 0o777 for path in tmp_path.glob("bridge.*")] == [0o600] * 3


async def test_a_store_of_format_1_keeps_opening(opened):
    with raw() as db:
        db.executescript((HERE / "format-1.sql").read_text())
    store = await opened()
    assert await store.get("prompts", "greeting") == b"\xff\x7f\x00"
    await store.put("calls", "CA4", b"new")
    assert await store.latest("calls", 9) == [b"new", b"second", b"first"]


async def test_a_newer_format_is_refused_and_left_alone(opened):
    query("PRAGMA user_version = 2")
    before = Path("bridge.sqlite3").read_bytes()
    with pytest.raises(SetupError, match=r"newer bridge \(format 2"):
        await opened()
    assert Path("bridge.sqlite3").read_bytes() == before


async def test_another_kind_of_file_is_refused(opened):
    Path("bridge.sqlite3").write_text("notes " * 100)
    with pytest.raises(SetupError, match=r"bridge\.sqlite3: file is not a database"):
        await opened()


async def test_expired_and_taken_values_leave_the_disk(opened, monkeypatch, tmp_path):
    monkeypatch.setattr(sqlite, "TIDY_S", 0.02)
    store = await opened()
    await store.put("s", "kept", b"lasting")
    await store.put("s", "taken", b"private")
    await store.take("s", "taken")
    for n in range(250):
        await store.put("s", str(n), b"private", ttl_s=0.05)
    while query("SELECT count(*) FROM entries") != [(1,)]:
        await asyncio.sleep(0.02)
    await store.aclose()
    on_disk = b"".join(path.read_bytes() for path in tmp_path.glob("bridge.*"))
    assert b"lasting" in on_disk
    assert b"private" not in on_disk


async def test_a_file_locked_for_long_gives_an_error_and_then_works(opened, monkeypatch):
    monkeypatch.setattr(sqlite, "LOCK_WAIT_S", 0.05)
    store = await opened()
    with raw() as db:
        db.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreError, match="locked"):
            await store.swap("s", "k", None, b"v")
    assert await store.swap("s", "k", None, b"v")


async def test_processes_that_start_together_lose_no_update(opened):
    body = """
    for _ in range(100):
        while True:
            old = await store.get("s", "tally")
            if await store.swap("s", "tally", old, (old or b"") + b"|"):
                break
    """
    children = [child(body) for _ in range(3)]
    for process in children:
        process.communicate()
    assert await (await opened()).get("s", "tally") == b"|" * 300


async def test_a_full_disk_gives_an_error_loses_nothing_and_passes(opened):
    with child("""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, usual[1]))
    try:
        for n in range(100):
            await store.put("s", str(n), b"%08d" % n * 5000)
    except StoreError:
        print(n)
    try:
        await store.swap("s", "0", await store.get("s", "0"), bytes(500_000))
    except StoreError:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        await store.put("s", "after", b"room again")
    """) as process:
        written = int(process.stdout.read())
    assert written > 3
    expected = [b"room again", *map(page, reversed(range(written)))]
    assert await (await opened()).latest("s", 200) == expected
    assert query("PRAGMA integrity_check") == [("ok",)]


@pytest.mark.parametrize("writes", [3, 150])
async def test_a_process_killed_while_writing_loses_nothing_it_confirmed(opened, writes):
    with child("""
    for n in range(5000):
        await store.put("s", str(n % 10), b"%08d" % n * 5000)
        print(n, flush=True)
    """) as process:
        confirmed = [int(process.stdout.readline()) for _ in range(writes)]
        process.kill()
        confirmed += map(int, process.stdout.read().split())
    values = await (await opened()).latest("s", 10)
    newest = int(values[0][:8])
    assert newest >= confirmed[-1]
    assert values == [page(n) for n in range(newest, -1, -1)[:10]]
    assert query("PRAGMA integrity_check") == [("ok",)]
