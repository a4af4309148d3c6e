import asyncio
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import aiohttp

from bridge import limits
from bridge.audio.formats import PHONE
from bridge.audio.recordings import decode
from bridge.engines.http import read_at_most
from bridge.errors import InputError
from bridge.expiring import Expiring
from bridge.tasks import Tasks, now

FETCH_S = 10
CACHE_BYTES = 64 * limits.MB
KEEP_S = 600
UNLABELLED_S = 60  # for a source that neither gives an age nor can be asked whether it changed
CONDITIONS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
MAX_AGE = re.compile(r'\bmax-age="?(\d{1,10})')
SECONDS = re.compile(r"\d{1,10}")


class Copy(NamedTuple):
    audio: bytes
    headers: Mapping[str, str]  # those that say how it may be reused
    asked_at: float

    @property
    def is_private(self) -> bool:
        return "no-store" in self._directives or "private" in self._directives

    @property
    def is_fresh(self) -> bool:
        """Whether it may be played without asking its source."""
        age_s = now() - self.asked_at
        if earlier := SECONDS.match(self.headers.get("Age", "")):
            age_s += int(earlier[0])
        if max_age := MAX_AGE.search(self._directives):
            return age_s < int(max_age[1]) and "no-cache" not in self._directives
        return not self.headers and age_s < UNLABELLED_S

    @property
    def conditions(self) -> dict[str, str]:
        """The headers that ask for the recording only if it has changed."""
        return {ask: self.headers[name] for name, ask in CONDITIONS.items() if name in self.headers}

    @property
    def _directives(self) -> str:
        return self.headers.get("Cache-Control", "").lower()


@dataclass
class Load:
    task: asyncio.Task[Copy | InputError]
    waiters: int = 0


class Recordings:
    """What apps ask to have played, in the phone's format. Calls share loads and copies."""

    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session
        self._decoders = ThreadPoolExecutor(2, "recordings")
        self._copies = Expiring[str, Copy](CACHE_BYTES)
        self._loads: dict[str, Load] = {}
        self._tasks = Tasks()

    async def fetch(self, url: str) -> bytes:
        if (copy := self._copies.get(url)) and copy.is_fresh:
            return copy.audio
        joined = url in self._loads
        outcome = await self._share_load(url)
        if joined and isinstance(outcome, Copy) and outcome.is_private:  # meant for another call
            outcome = await self._load(url)
        if isinstance(outcome, InputError):
            raise InputError(str(outcome))
        return outcome.audio

    async def aclose(self) -> None:
        await self._tasks.aclose()
        self._decoders.shutdown(wait=False, cancel_futures=True)

    async def _share_load(self, url: str) -> Copy | InputError:
        """A load goes on for as long as any call waits for it."""
        if url not in self._loads:
            self._loads[url] = Load(self._tasks.spawn(self._load(url)))
        load = self._loads[url]
        load.waiters += 1
        try:
            return await asyncio.shield(load.task)
        finally:
            load.waiters -= 1
            if not load.waiters:
                self._loads.pop(url).task.cancel()

    async def _load(self, url: str) -> Copy | InputError:
        try:
            async with asyncio.timeout(FETCH_S):
                copy = await self._download(url, self._copies.get(url))
        except InputError as error:
            return error
        except TimeoutError:
            return InputError(f"The source took over {FETCH_S} s to load")
        except (aiohttp.ClientError, OSError, ValueError) as error:
            return InputError(f"The source can't be reached: {type(error).__name__}")
        if copy.is_private:
            self._copies.pop(url)
        else:
            self._copies.put(url, copy, KEEP_S, len(copy.audio) + len(url) + limits.KB)
        return copy

    async def _download(self, url: str, old: Copy | None) -> Copy:
        asked_at = now()
        async with self._session.get(url, headers=old.conditions if old else None) as response:
            headers = {
                name: ",".join(response.headers.getall(name))
                for name in ("Cache-Control", "Expires", "Age", *CONDITIONS)
                if name in response.headers
            }
            if old and response.status == 304:
                return Copy(old.audio, {**old.headers, "Age": "0", **headers}, asked_at)
            if response.status != 200:
                raise InputError(f"The source answered with HTTP {response.status}")
            data = await read_at_most(response, limits.RECORDING_BYTES + 1)
        audio = await asyncio.wrap_future(self._decoders.submit(decode, data, PHONE))
        return Copy(audio, headers, asked_at)
