"""The limits on audio that is held in memory whole."""

import asyncio
from collections.abc import Iterable
from contextlib import aclosing

from bridge import limits
from bridge.audio.formats import Format
from bridge.errors import BridgeError, InputError
from bridge.speech.encoding import Chunks
from bridge.speech.narration import CHARS_PER_S
from bridge.speech.script import Script
from bridge.text import Pause, Segment


class Room:
    """The memory that all whole answers share."""

    def __init__(self) -> None:
        self._taken_bytes = 0

    async def hold(self, answer: Chunks, seconds: float, format: Format) -> Chunks:
        """Keep room for `seconds` of audio until `answer` has been sent."""
        size_bytes = round(seconds / format.seconds(1))
        if self._taken_bytes + size_bytes > limits.ALL_WHOLE_AUDIO_BYTES:
            raise BridgeError("Too many long answers are being made at once: retry, or stream it")
        self._taken_bytes += size_bytes
        try:
            async with aclosing(answer):
                async for chunk in answer:
                    yield chunk
        finally:
            self._taken_bytes -= size_bytes


async def seconds_within_limit(script: Script, format: Format) -> float:
    """Uses up `script`, a slice at a time, since odd text may go far without a segment."""
    seconds = 0.0
    while (segment := script.poll()) is not None or not script.all_read:
        if segment is not None:
            seconds += shortest_s(segment)
            check_size(seconds, format)
        await asyncio.sleep(0)
    return seconds


async def read_within_limit(segments: Iterable[Segment], format: Format) -> list[Segment]:
    """Refuses what is too long even in fast speech, before any of it is paid for."""
    read, seconds = [], 0.0
    for segment in segments:
        read.append(segment)
        seconds += shortest_s(segment)
        check_size(seconds, format)
        await asyncio.sleep(0)
    return read


async def within_limit(samples: Chunks, format: Format) -> Chunks:
    seconds = 0.0
    async with aclosing(samples):
        async for chunk in samples:
            seconds += format.seconds(len(chunk))
            check_size(seconds, format)
            yield chunk


def shortest_s(segment: Segment) -> float:
    return segment.seconds if isinstance(segment, Pause) else len(segment.text) / CHARS_PER_S


def check_size(seconds: float, format: Format) -> None:
    if seconds > (most_s := format.seconds(limits.WHOLE_AUDIO_BYTES)):
        raise InputError(
            f"The audio would be over the limit of {most_s:,.0f} s at {format.rate} Hz:"
            " split the text"
        )
