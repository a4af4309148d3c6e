"""The callers, the Vapi requests and their faults. Every word of each is checked."""

import asyncio
import itertools
import json
import random
import string
from collections import Counter
from dataclasses import dataclass, field

import aiohttp

from bridge.tasks import now
from bridge.twilio.phone.handset import QUIET_FRAME
from tests.faults import business, phones
from tests.faults.entrances import CALLS, Visit, Visitor
from tests.standins.kova import Kova
from tests.standins.vendor import FAULTS, Fault, Synthesis

RAMP_S = 15
VAPI_PER_S = 3
ENGINE_FAULT_SHARE = 0.01  # of syntheses
PHONE_FAULT_SHARE = 0.05  # of calls
BUSINESS_FAULT_SHARE = 0.03  # of flow and app calls
OUTAGE_EVERY_S = (40, 120)
OUTAGE_S = (2, 8)
# A half-dead phone is given up after 20 s, by when most of these calls are over.
PHONE_FAULTS = [fault for fault in phones.FAULTS if fault is not phones.goes_half_dead]
GREETING = "Thanks for calling us today."  # the cache gets its share of the work
BURST_FRAMES = 5


class Thrifty(phones.Listening):
    """Sends its 50 messages a second five to a write, which lets one core play 200 phones."""

    async def _tick(self) -> None:
        media = {"track": "inbound", "chunk": "1", "timestamp": "20", "payload": QUIET_FRAME}
        message = {"event": "media", "sequenceNumber": "1", "media": media}
        text = json.dumps(message | {"streamSid": self._stream_sid}, separators=(",", ":")).encode()
        burst = BURST_FRAMES * (b"\x81\xfe" + len(text).to_bytes(2) + bytes(4) + text)
        transport = self.socket._writer.transport
        while not (self.socket.closed or transport.is_closing()):
            transport.write(burst)
            for name in self.ear.due_marks(now()):
                if self.echoes_marks:
                    await self.send("mark", name=name)
            await asyncio.sleep(BURST_FRAMES * 0.02)


@dataclass
class Tally:
    visits: Counter = field(default_factory=Counter)  # by entrance
    faults: Counter = field(default_factory=Counter)  # by what failed
    words: int = 0
    turned_away: int = 0
    calls_with_gaps: int = 0
    failures: list[str] = field(default_factory=list)


class Traffic:
    """Each caller has its own generator, so its choices depend on the seed and not on timing."""

    def __init__(self, visitor: Visitor, kova: Kova, seed: int) -> None:
        self.tally = Tally()
        self._visitor = visitor
        self._kova = kova
        self._seed = seed
        self._until = 0.0

    async def run(self, callers: int, seconds: float) -> None:
        self._until = now() + seconds
        self._kova.choose_fault = self._engine_fault
        async with asyncio.TaskGroup() as group:
            group.create_task(self._outages())
            for number in range(callers):
                group.create_task(self._caller(number))
            chance = self._chance("vapi")
            while now() < self._until:
                group.create_task(self._visit("vapi", made_up(chance, chance.randint(1, 2))))
                await asyncio.sleep(chance.expovariate(VAPI_PER_S))
        self._kova.heal()

    def _chance(self, name: object) -> random.Random:
        return random.Random(f"{self._seed} {name}")

    async def _caller(self, number: int) -> None:
        chance = self._chance(number)
        await asyncio.sleep(chance.uniform(0, RAMP_S))
        while now() < self._until:
            entrance, faults = chance.choice(CALLS), {}
            if chance.random() < PHONE_FAULT_SHARE:
                faults["phone_fault"] = chance.choice(PHONE_FAULTS)
            elif entrance != "say" and chance.random() < BUSINESS_FAULT_SHARE:
                faults["business_fault"] = chance.choice(business.FAULTS)
            text = f"{GREETING} {made_up(chance, chance.randint(2, 8))}"
            await self._visit(entrance, text, **faults)

    async def _visit(self, entrance: str, text: str, **faults: object) -> None:
        tally = self.tally
        try:
            visit = await self._visitor.visit(entrance, text, **faults)
        except (TimeoutError, aiohttp.ClientError) as error:
            visit = Visit(text, [], type(error).__name__)
        if visit.ending == "refused" and "overloaded" in visit.detail:
            tally.turned_away += 1
            await asyncio.sleep(1)
            return
        tally.visits[entrance] += 1
        tally.faults.update(name.removesuffix("_fault") for name in faults)
        tally.words += len(visit.heard)
        recording = visit.recording
        tally.calls_with_gaps += bool(recording and recording.gaps)
        is_right = visit.is_told if "business_fault" in faults else visit.is_whole
        if not is_right or (recording and recording.rejected):
            tally.failures.append(f"{entrance} {faults} {recording and recording.sid}: {visit}")

    def _engine_fault(self, synthesis: Synthesis) -> Fault | None:
        self._kova.syntheses.clear()
        chance = self._chance(synthesis.text + str(self.tally.faults["engine"]))
        if chance.random() >= ENGINE_FAULT_SHARE:
            return None
        self.tally.faults["engine"] += 1
        return Fault(chance.choice(FAULTS), after_s=chance.choice([0, chance.uniform(0.4, 1.5)]))

    async def _outages(self) -> None:
        """Kova goes away altogether, and runs out of credit, by turns."""
        chance, kova = self._chance("outages"), self._kova
        for is_down in itertools.cycle([True, False]):
            wait_s, lasts_s = chance.uniform(*OUTAGE_EVERY_S), chance.uniform(*OUTAGE_S)
            if now() + wait_s > self._until:
                return
            await asyncio.sleep(wait_s)
            self.tally.faults["outage"] += 1
            if is_down:
                await kova.stop()
                await asyncio.sleep(lasts_s)
                await kova.start()
            else:
                kova.out_of_credit.add(kova.key)
                await asyncio.sleep(lasts_s)
                kova.out_of_credit.clear()


def made_up(chance: random.Random, sentences: int) -> str:
    """Words that the bridge says as written, and that no other caller is likely to be told."""

    def word() -> str:
        return "zo" + "".join(chance.choices(string.ascii_lowercase, k=4))

    return " ".join(
        " ".join(word() for _ in range(chance.randint(6, 12))).capitalize() + "."
        for _ in range(sentences)
    )
