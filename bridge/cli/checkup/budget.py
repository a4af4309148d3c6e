"""What shows only when a key is full: whether idle sockets count, and how Kova refuses."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import replace

from bridge.cli.checkup.report import Report, counted
from bridge.cli.checkup.slots import Share, patiently
from bridge.cli.checkup.timing import Line, open_line, timed
from bridge.cli.checkup.trial import WORD
from bridge.engines.base import Request
from bridge.engines.kova import SLOTS, wire

AT_HANDSHAKE = "A full budget refuses the handshake, with HTTP 429."
BY_FRAME = "A full budget lets the handshake pass, and answers with an error frame."


async def measure_budget(share: Share, request: Request, report: Report) -> int:
    """Returns how many of the key's slots could be had."""
    word = replace(request, text=WORD)
    async with share.leased(SLOTS), AsyncExitStack() as stack:
        lines: list[Line] = []
        try:
            for _ in range(SLOTS):
                opening = patiently(lambda: stack.enter_async_context(open_line(share.client)))
                lines.append(await opening)
        except wire.Full:
            return fall_short(len(lines), AT_HANDSHAKE, report)

        share.confirm()
        idle_fills = await refuses_request(share, word)
        if any(line.carrying.done() for line in lines):
            report.skip("Kova closed idle sockets too soon for its budget to be measured.")
            return SLOTS

        begun = [asyncio.Event() for _ in lines]
        speaking = [
            asyncio.create_task(is_spoken(line, request, event))
            for line, event in zip(lines, begun, strict=True)
        ]
        stack.push_async_callback(stop, speaking)
        for event in begun:
            await event.wait()
        share.confirm()
        refusal = await knock(share, word)
        was_full = not any(task.done() for task in speaking)
        if (spoken := sum(await asyncio.gather(*speaking))) < SLOTS:
            return fall_short(spoken, BY_FRAME, report)

    if idle_fills:
        report.ok("An idle socket holds a slot.")
    elif refusal:
        report.ok("An idle socket holds no slot.")
    else:
        report.skip(
            f"Whether an idle socket holds a slot is unknown: {SLOTS} did not fill the key."
        )
    if refusal:
        report.ok(refusal)
    elif was_full:
        report.ok(f"Kova served {SLOTS + 1} sockets at once, so no refusal was seen.")
    else:
        report.skip(
            "How a full budget is refused is unknown: the speech ended too soon to fill it."
        )
    return SLOTS


async def refuses_request(share: Share, word: Request) -> bool:
    try:
        await timed(share.client.stream(word))
    except wire.Full:
        return True
    return False


async def is_spoken(line: Line, request: Request, begun: asyncio.Event | None = None) -> bool:
    try:
        await line.say(request, begun)
    except wire.Full:
        return False
    return True


async def knock(share: Share, word: Request) -> str | None:
    """How one socket too many is refused, if it is."""
    try:
        async with open_line(share.client) as line:
            return None if await is_spoken(line, word) else BY_FRAME
    except wire.Full:
        return AT_HANDSHAKE


async def stop(tasks: list[asyncio.Task[bool]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


def fall_short(slots: int, refusal: str, report: Report) -> int:
    report.warn(
        f"The key was full at {counted(slots, 'socket')}, and the bridge counts on {SLOTS}.",
        "Give whatever else uses it a key of its own. Bridges share a key through one REDIS_URL.",
    )
    report.skip("Whether an idle socket holds a slot can't be told without the whole budget.")
    report.ok(refusal)
    return slots
