"""The store of one machine: a file that its processes share. Messages stay in the process."""

import asyncio
import contextlib
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self, TypeVar

import structlog

from bridge.errors import SetupError
from bridge.store.base import FORMAT_VERSION, StoreError, check_format
from bridge.store.channels import Channels
from bridge.tasks import Tasks

log = structlog.get_logger()
T = TypeVar("T")

LOCK_WAIT_S = 2
ANSWER_S = 5
TIDY_S = 5
SWEEP_ROWS = 100  # at a time, so that other work gets its turn in between
APPLICATION_ID = int.from_bytes(b"TBrg")

SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS entries (
    id INTEGER PRIMARY KEY,
    space TEXT NOT NULL,
    key TEXT NOT NULL,
    expires REAL,
    value BLOB NOT NULL,
    UNIQUE (space, key)
);
CREATE INDEX IF NOT EXISTS by_age ON entries (space, id);
CREATE INDEX IF NOT EXISTS by_expiry ON entries (expires) WHERE expires IS NOT NULL;
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
LIVE = "SELECT value FROM entries WHERE space = ? AND (expires IS NULL OR expires > ?)"
SWEEP = "DELETE FROM entries WHERE id IN (SELECT id FROM entries WHERE expires <= ? LIMIT ?)"


class SQLiteStore:
    """One thread runs the queries and another the checkpoints, whose fsyncs are slow."""

    reachable = True

    def __init__(self, path: Path) -> None:
        self._path = path
        self._db = connect(path)
        self._checkpointer = connect(path)
        self._query_thread = ThreadPoolExecutor(1, "store")
        self._checkpoint_thread = ThreadPoolExecutor(1, "store-checkpoint")
        self._channels = Channels()
        self._tasks = Tasks()
        self._closed = False

    @classmethod
    async def open(cls, path: Path) -> Self:
        try:
            store = await asyncio.to_thread(cls, path)
        except (OSError, sqlite3.Error) as error:
            raise SetupError(f"can't open {path}: {error}") from None
        store._tasks.spawn(store._tidy())
        return store

    async def get(self, space: str, key: str) -> bytes | None:
        return await self._run(lambda: self._read(space, key))

    async def put(self, space: str, key: str, value: bytes, ttl_s: float | None = None) -> None:
        await self.put_all(space, {key: value}, ttl_s)

    async def put_all(self, space: str, values: Mapping[str, bytes], ttl_s: float | None) -> None:
        def put_all() -> None:
            for key, value in values.items():
                self._write(space, key, value, ttl_s)

        if values:
            await self._transact(put_all)

    async def take(self, space: str, key: str) -> bytes | None:
        def take() -> bytes | None:
            value = self._read(space, key)
            self._db.execute("DELETE FROM entries WHERE space = ? AND key = ?", (space, key))
            return value

        return await self._transact(take)

    async def swap(
        self, space: str, key: str, old: bytes | None, new: bytes, ttl_s: float | None = None
    ) -> bool:
        def swap() -> bool:
            if unchanged := self._read(space, key) == old:
                self._write(space, key, new, ttl_s)
            return unchanged

        return await self._transact(swap)

    async def latest(self, space: str, count: int) -> list[bytes]:
        def latest() -> list[bytes]:
            rows = self._db.execute(f"{LIVE} ORDER BY id DESC LIMIT ?", (space, time.time(), count))
            return [value for (value,) in rows]

        return await self._run(latest) if count > 0 else []

    async def publish(self, channel: str, message: bytes) -> bool:
        return self._channels.deliver(channel, message)

    @contextlib.asynccontextmanager
    async def subscribe(self, channel: str) -> AsyncIterator[AsyncIterator[bytes]]:
        with self._channels.join(channel) as inbox:
            yield inbox

    async def aclose(self) -> None:
        def close() -> None:
            self._query_thread.shutdown()
            self._checkpoint_thread.shutdown()
            self._checkpointer.close()
            self._db.close()

        self._closed = True
        await self._tasks.aclose()
        await asyncio.to_thread(close)

    async def _transact(self, work: Callable[[], T]) -> T:
        def transact() -> T:
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                return work()

        return await self._run(transact)

    async def _run(self, work: Callable[[], T], thread: ThreadPoolExecutor | None = None) -> T:
        if self._closed:
            raise StoreError(f"{self._path} is closed")
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(ANSWER_S):
                return await loop.run_in_executor(thread or self._query_thread, work)
        except TimeoutError:
            raise StoreError(f"{self._path}: no answer in {ANSWER_S} s") from None
        except sqlite3.Error as error:
            raise StoreError(f"{self._path}: {error}") from None

    def _read(self, space: str, key: str) -> bytes | None:
        row = self._db.execute(f"{LIVE} AND key = ?", (space, time.time(), key)).fetchone()
        return row[0] if row else None

    def _write(self, space: str, key: str, value: bytes, ttl_s: float | None) -> None:
        expires = None if ttl_s is None else time.time() + ttl_s
        self._db.execute(
            "REPLACE INTO entries (space, key, expires, value) VALUES (?, ?, ?, ?)",
            (space, key, expires, value),
        )

    async def _tidy(self) -> None:
        checkpointed = 0
        while True:
            await asyncio.sleep(TIDY_S)
            try:
                while await self._run(self._sweep) == SWEEP_ROWS:
                    pass
                if (changes := await self._run(lambda: self._db.total_changes)) != checkpointed:
                    await self._run(self._checkpoint, self._checkpoint_thread)
                    checkpointed = changes
            except StoreError as error:
                log.warning("can't tidy the store", cause=str(error))

    def _sweep(self) -> int:
        return self._db.execute(SWEEP, (time.time(), SWEEP_ROWS)).rowcount

    def _checkpoint(self) -> None:
        self._checkpointer.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
        # The next write restarts the log, with an fsync. Make it this one rather than a caller's.
        self._checkpointer.execute(f"PRAGMA application_id = {APPLICATION_ID}")


def connect(path: Path) -> sqlite3.Connection:
    # Closing any descriptor of a file drops the process's locks on it, so never open one that
    # exists. SQLite gives its side files the same mode.
    with contextlib.suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)
    db = sqlite3.connect(path, timeout=LOCK_WAIT_S, isolation_level=None, check_same_thread=False)
    try:
        (version,) = db.execute("PRAGMA user_version").fetchone()
        check_format(version, str(path))
        use_wal(db)
        db.execute("PRAGMA synchronous = NORMAL")
        db.execute("PRAGMA secure_delete = ON")
        # Only for writes so dense that the background checkpoint never catches up: 64 MB.
        db.execute("PRAGMA wal_autocheckpoint = 16384")
        if not version:
            db.executescript(SCHEMA)
    except BaseException:
        db.close()
        raise
    return db


def use_wal(db: sqlite3.Connection) -> None:
    """SQLite doesn't wait for this lock, which processes that start together contend for."""
    deadline = time.monotonic() + LOCK_WAIT_S
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL").fetchall()
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
