"""Speech as a file or a stream, in the container that somebody asked for."""

import asyncio
from collections.abc import AsyncGenerator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from functools import partial
from typing import BinaryIO, Literal, NamedTuple

from bridge import limits
from bridge.audio import wav
from bridge.audio.containers import MP3_KBPS, OPUS_RATES, Encoder, nearest
from bridge.audio.formats import Encoding, Format

Chunks = AsyncGenerator[bytes, None]
Container = Literal["raw", "wav", "wavs", "mp3", "opus"]  # "wavs" streams each chunk as a WAV

THREADS = 2
PIECE_BYTES = 48 * limits.KB
ID3_TAG = b"ID3\4\0\0\0\0\0\x11" + b"TSSE\0\0\0\7\0\0" + b"\3bridge"  # one frame: the software


class Output(NamedTuple):
    container: Container
    rate: int
    encoding: Encoding = Encoding.PCM
    kbps: int = 0

    @property
    def format(self) -> Format:
        """The samples that it is made from. MP3 and Opus have only certain rates."""
        rates = {"mp3": tuple(MP3_KBPS), "opus": OPUS_RATES}.get(self.container, (self.rate,))
        return Format(self.encoding, nearest(self.rate, rates))


class Encoders:
    """Compresses in a few threads of its own, so that no other work waits behind it."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(THREADS, "encoder")

    async def aclose(self) -> None:
        await asyncio.to_thread(self._threads.shutdown, cancel_futures=True)

    async def stream(self, samples: Chunks, output: Output) -> Chunks:
        """Nothing comes out, not even a header, before the first of `samples` has come in."""
        header = wav.header(output.format, None) if output.container == "wav" else b""
        async with aclosing(self._body(samples, output)) as chunks:
            async for chunk in chunks:
                if output.container == "wavs":
                    header = wav.header(output.format, len(chunk))
                yield header + chunk
                header = b""

    async def write(self, samples: Chunks, output: Output, file: BinaryIO) -> None:
        is_wav = output.container in ("wav", "wavs")
        if is_wav:
            file.write(wav.header(output.format, None))
        elif output.container == "mp3":
            file.write(ID3_TAG)
        size_bytes = 0
        async with aclosing(self._body(samples, output)) as chunks:
            async for chunk in chunks:
                size_bytes += file.write(chunk)
        if is_wav:
            if size_bytes % 2:  # RIFF chunks are of even length
                size_bytes += file.write(output.format.silence(1 / output.rate))
            file.seek(0)
            file.write(wav.header(output.format, size_bytes))

    def _body(self, samples: Chunks, output: Output) -> Chunks:
        if output.container == "mp3" or output.container == "opus":
            return self._compress(pieces(samples), output.container, output)
        return pieces(samples)

    async def _compress(self, pcm: Chunks, codec: Literal["mp3", "opus"], output: Output) -> Chunks:
        in_thread = partial(asyncio.get_running_loop().run_in_executor, self._threads)
        async with aclosing(pcm):
            encoder = await in_thread(Encoder, codec, output.format.rate, output.kbps)
            async for piece in pcm:
                if data := await in_thread(encoder.feed, piece):
                    yield data
        if data := await in_thread(encoder.flush):
            yield data


async def pieces(samples: Chunks) -> Chunks:
    """A long pause or a stored sentence comes as one chunk, too much for one turn of the loop."""
    async with aclosing(samples):
        async for chunk in samples:
            for start in range(0, len(chunk), PIECE_BYTES):
                yield chunk[start : start + PIECE_BYTES]
                await asyncio.sleep(0)
