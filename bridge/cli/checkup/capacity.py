"""What Kova leaves undocumented, measured on the user's own account."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from statistics import median
from typing import NamedTuple

from bridge.audio.formats import PHONE
from bridge.cli.checkup.budget import measure_budget
from bridge.cli.checkup.report import Report, counted
from bridge.cli.checkup.slots import NoSlot, Share, patiently
from bridge.cli.checkup.timing import Line, Timing, open_line
from bridge.cli.checkup.trial import WORD, Trial
from bridge.engines.base import EngineError, Request, Voice
from bridge.engines.kova import SLOTS
from bridge.tasks import now

REAL_TIME = 0.95  # the lead at the phone covers the rest of a sentence's shortfall
WHOLE_BUDGET = "Whether an idle socket holds a slot, and how a full budget is refused,"


class Stacking(NamedTuple):
    """Contexts on one socket."""

    carried: int
    too_many: int | None


class Capacity:
    def __init__(
        self, share: Share, voice: Voice, trial: Trial, deadline_s: float, report: Report
    ) -> None:
        self._share = share
        self._request = Request(trial.sentence, voice, PHONE)
        self._trial = trial
        self._deadline_s = deadline_s
        self._report = report

    async def measure(self, *, may_fill: bool) -> None:
        report = self._report
        report.section(f"Kova, measured on {self._share.client.label}")
        try:
            with report.noting(
                "The measurement broke off",
                "Run it again. If no socket opens, let WebSockets out through your proxy or"
                " firewall: without them a key carries one speaker a slot.",
            ):
                async with self._line() as line:
                    stacking = await self._stack(line, await self._first_audio(line))
                self._conclude(stacking, await self._slots(may_fill))
                async with self._line() as line:
                    await self._watch_idle(line)
        except NoSlot:
            report.skip("Running bridges have every slot of the key.")

    @asynccontextmanager
    async def _line(self) -> AsyncIterator[Line]:
        async with self._share.leased(1), AsyncExitStack() as stack:
            yield await patiently(lambda: stack.enter_async_context(open_line(self._share.client)))

    async def _first_audio(self, line: Line) -> float:
        word = replace(self._request, text=WORD)
        waits_s = [
            (await line.say(word)).first_audio_s for _ in range(self._trial.first_audio_samples)
        ]
        finding = (
            f"First audio: {ms(median(waits_s))} on an open socket"
            f" (the median of {len(waits_s)}; the slowest took {ms(max(waits_s))})."
        )
        if median(waits_s) <= self._deadline_s:
            self._report.ok(finding)
        else:
            self._report.warn(
                f"{finding} The bridge gives up on an attempt after {ms(self._deadline_s)}.",
                "Run the bridge nearer to Kova, or raise BRIDGE_FIRST_AUDIO_MS.",
            )
        return median(waits_s)

    async def _stack(self, line: Line, alone_s: float) -> Stacking:
        carried = 0
        for count in self._trial.stacks:
            outcomes = await asyncio.gather(
                *(line.say(self._request) for _ in range(count)), return_exceptions=True
            )
            timings = [outcome for outcome in outcomes if isinstance(outcome, Timing)]
            subject = f"{counted(count, 'context')} on one socket"
            for error in (outcome for outcome in outcomes if isinstance(outcome, BaseException)):
                # Only a socket that goes on serving the others has shown a limit.
                if not (timings and isinstance(error, EngineError)) or line.carrying.done():
                    raise error
                self._report.ok(f"{subject}: only {len(timings)} finished ({error}).")
                return Stacking(carried, count)
            if not carried:
                self._note_chunks(timings[0])
            speed = min(timing.speed for timing in timings)
            wait_s = max(timing.first_audio_s for timing in timings)
            # Contexts that are served in turn each run at full speed, but start late.
            keeps_up = speed >= REAL_TIME and wait_s <= max(self._deadline_s, 2 * alone_s)
            pace = "over 100" if speed > 100 else f"{speed:.1f}"
            self._report.ok(
                f"{subject}: at worst {pace}x real time, and first audio in {ms(wait_s)}."
                + ("" if keeps_up else " That is too slow for a call.")
            )
            if not keeps_up:
                return Stacking(carried, count)
            carried = count
        return Stacking(carried, None)

    def _note_chunks(self, timing: Timing) -> None:
        sizes_s = [chunk.audio_s for chunk in timing.chunks]
        self._report.ok(
            f"Chunk size: {ms(median(sizes_s))} of audio"
            f" (the median of {len(sizes_s)}; the first held {ms(sizes_s[0])})."
        )

    async def _slots(self, may_fill: bool) -> int:
        if not may_fill:
            reason = "the bridge at BRIDGE_PUBLIC_URL may be using the key, outside these leases"
        elif await self._share.is_in_use():
            reason = "a running bridge is using the key. Stop it, or try with another key"
        else:
            try:
                return await measure_budget(self._share, self._request, self._report)
            except NoSlot:
                reason = "a bridge has just begun to use the key"
        self._report.skip(f"{WHOLE_BUDGET} take every slot to measure, and {reason}.")
        return SLOTS

    def _conclude(self, stacking: Stacking, slots: int) -> None:
        carried, too_many = stacking
        if not carried * slots:
            self._report.problem(
                "The key could not carry even one speaker in real time.",
                "Check the network between here and Kova, and what else is using the key.",
            )
            return
        limit = f", and fewer than {too_many * slots}" if too_many else "; no limit was found"
        self._report.ok(
            f"A key carries at least {carried * slots} simultaneous speakers{limit}.\n"
            f"That is {carried} on the socket that was measured, times {counted(slots, 'slot')}."
            " They were not all run at once."
        )

    async def _watch_idle(self, line: Line) -> None:
        opened_at, idle_s = now(), self._trial.idle_s
        closed, _ = await asyncio.wait([line.carrying], timeout=idle_s)
        if closed:
            self._report.ok(
                f"An idle socket was closed after {now() - opened_at:.1f} s."
                " The bridge reopens them."
            )
        else:
            self._report.ok(f"An idle socket stays open for at least {idle_s:g} s (--idle-s).")


def ms(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms"
