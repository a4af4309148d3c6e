import asyncio
from concurrent.futures import ThreadPoolExecutor

import aiohttp

from bridge import limits
from bridge.audio.formats import PHONE
from bridge.audio.recordings import decode
from bridge.engines.http import read_at_most
from bridge.errors import InputError

FETCH_S = 10


class Recordings:
    """What apps ask to have played, in the phone's format."""

    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session
        self._decoders = ThreadPoolExecutor(2, "recordings")

    async def fetch(self, url: str) -> bytes:
        try:
            async with asyncio.timeout(FETCH_S):
                async with self._session.get(url) as response:
                    if response.status != 200:
                        raise InputError(f"The source answered with HTTP {response.status}")
                    data = await read_at_most(response, limits.RECORDING_BYTES + 1)
                return await asyncio.wrap_future(self._decoders.submit(decode, data, PHONE))
        except TimeoutError:
            raise InputError(f"The source took over {FETCH_S} s to load") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise InputError(f"The source can't be reached: {type(error).__name__}") from None

    def close(self) -> None:
        self._decoders.shutdown(wait=False, cancel_futures=True)
