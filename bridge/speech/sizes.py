"""The limit on audio that is held in memory whole."""

import asyncio
from collections.abc import Iterable
from contextlib import aclosing

from bridge import limits
from bridge.audio.formats import Format
from bridge.errors import InputError
from bridge.speech.encoding import Chunks
from bridge.speech.narration import CHARS_PER_S
from bridge.text import Pause, Segment


async def read_within_limit(segments: Iterable[Segment], format: Format) -> list[Segment]:
    """Refuses what is too long even in fast speech, before any of it is paid for."""
    read, seconds = [], 0.0
    for segment in segments:
        read.append(segment)
        seconds += (
            segment.seconds if isinstance(segment, Pause) else len(segment.text) / CHARS_PER_S
        )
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


def check_size(seconds: float, format: Format) -> None:
    if seconds > (most_s := format.seconds(limits.WHOLE_AUDIO_BYTES)):
        raise InputError(
            f"The audio would be over the limit of {most_s:,.0f} s at {format.rate} Hz:"
            " split the text"
        )
