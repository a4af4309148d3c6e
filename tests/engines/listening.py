"""Ask an engine for a sentence as `bridge.speech` would, but with no deadline or retry."""

import asyncio
from contextlib import aclosing

from bridge.audio.convert import convert
from bridge.audio.formats import PHONE
from bridge.engines.base import Audio, Request, Urgency, Voice


def request(engine, text, format=PHONE, *, name=None, due=0, stored=False, **options):
    voice = Voice(engine.name, name or next(iter(engine.catalog)), engine.locale, **options)
    return Request(text, voice, format, Urgency(due), stored)


async def chunks(engine, text, format=PHONE, **options):
    async with aclosing(engine.synthesize(request(engine, text, format, **options))) as events:
        return [event async for event in events if isinstance(event, Audio)]


async def listen(engine, text, format=PHONE, **options):
    audio = await chunks(engine, text, format, **options)
    (source,) = {chunk.format for chunk in audio}
    return convert(b"".join(chunk.data for chunk in audio), source, format)


async def until(condition):
    while not condition():
        await asyncio.sleep(0.01)
