"""Renders a list of prompts into a folder."""

import asyncio
import hashlib
import io
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import msgspec

from bridge.audio.formats import PHONE, Encoding, Format
from bridge.engines.base import EngineError, Voice
from bridge.engines.kova import SLOTS
from bridge.errors import BridgeError, InputError
from bridge.prompts.folder import Folder, Made
from bridge.prompts.lists import Prompt
from bridge.speech.encoding import Chunks, Encoders, Output
from bridge.speech.files import HEADERLESS
from bridge.speech.links import Links
from bridge.speech.prompts import MASTER, store_key
from bridge.speech.sizes import read_within_limit, within_limit
from bridge.speech.speech import Speech
from bridge.speech.take import Take
from bridge.speech.voices import Speaker
from bridge.text import Pause, Segment

# A file's extension is what follows the last dash.
FORMATS = {
    "wav": Output("wav", PHONE.rate),
    "16k-wav": Output("wav", MASTER.rate),
    "ulaw-wav": Output("wav", PHONE.rate, Encoding.MULAW),
    "alaw-wav": Output("wav", PHONE.rate, Encoding.ALAW),
    "mp3": Output("mp3", MASTER.rate, kbps=64),
    **HEADERLESS,
}
LINKED = "ulaw-wav"  # which Twilio plays with no conversion
MOST_FAILURES = 20  # in a row; after that, an engine that is set aside is no longer asked


@dataclass
class Report:
    written: int = 0
    unchanged: int = 0
    failures: dict[str, str] = field(default_factory=dict)  # the cause, by prompt
    links: dict[str, str] = field(default_factory=dict)  # the published name, by prompt
    outdated: list[str] = field(default_factory=list)


@dataclass
class Batch:
    speech: Speech
    encoders: Encoders
    folder: Folder
    formats: Sequence[str]
    links: Links | None = None

    def __post_init__(self) -> None:
        self._report = Report()
        self._recipes: dict[str, str] = {}
        self._failures_in_a_row = Counter[str]()

    async def run(self, voices: dict[Prompt, Voice], on_each: Callable[[], None]) -> Report:
        queue = iter(voices.items())
        kova = self.speech.engines.get("kova")
        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(SLOTS * (len(kova.keys()) if kova else 1)):
                    workers.create_task(self._work(queue, on_each))
        finally:
            self.folder.save()
        self._report.outdated = self.folder.outdated(self._recipes)
        return self._report

    async def _work(
        self, queue: Iterator[tuple[Prompt, Voice]], on_each: Callable[[], None]
    ) -> None:
        for prompt, voice in queue:
            try:
                changed = await self._make(prompt, voice)
            except BridgeError as error:
                self._report.failures[prompt.name] = str(error)
            else:
                self._report.written += changed
                self._report.unchanged += not changed
            on_each()

    async def _make(self, prompt: Prompt, voice: Voice) -> bool:
        segments = await self._read(prompt, voice)
        recipe = self._recipes[prompt.name] = recipe_of(segments, voice)
        files = {f"{prompt.name}.{extension(format)}": format for format in self.formats}
        held = await asyncio.to_thread(
            lambda: [self.folder.holds(file, recipe, format) for file, format in files.items()]
        )
        if all(held) and not self.links:
            return False
        changed = False
        # All of them, even those that are held: if the store is new, so is the take.
        for file, format in files.items():
            data, seconds = await self._encode(segments, voice, FORMATS[format])
            digest = hashlib.sha256(data).hexdigest()
            made = Made(prompt.name, prompt.text, str(voice), format, seconds, recipe, digest)
            changed |= await asyncio.to_thread(self.folder.write, file, data, made)
        if self.links:
            wav, _ = await self._encode(segments, voice, FORMATS[LINKED])
            self._report.links[prompt.name] = await self.links.publish(wav)
        return changed

    async def _read(self, prompt: Prompt, voice: Voice) -> list[Segment]:
        segments = self.speech.segments(prompt.text, Speaker(voice))
        if read := await read_within_limit(segments, MASTER):
            return read
        raise InputError("The text has nothing to say")

    async def _encode(
        self, segments: list[Segment], voice: Voice, output: Output
    ) -> tuple[bytes, float]:
        file, format, seconds = io.BytesIO(), output.format, 0.0

        async def samples() -> Chunks:
            nonlocal seconds
            for segment in segments:
                if isinstance(segment, Pause):
                    audio = format.silence(segment.seconds)
                else:
                    audio = b"".join((await self._take(segment.text, voice, format)).chunks)
                seconds += format.seconds(len(audio))
                yield audio

        await self.encoders.write(within_limit(samples(), format), output, file)
        return file.getvalue(), round(seconds, 3)

    async def _take(self, text: str, voice: Voice, format: Format) -> Take:
        if take := await self.speech.prompts.load(text, voice, format):
            return take
        problem = self.speech.problem(voice.engine)
        if problem and self._failures_in_a_row[voice.engine] >= MOST_FAILURES:
            raise EngineError(problem)
        try:
            take = await self.speech.prompts.get(text, voice, format)
        except EngineError:
            self._failures_in_a_row[voice.engine] += 1
            raise
        self._failures_in_a_row[voice.engine] = 0
        return take


def extension(format: str) -> str:
    return format.rpartition("-")[2]


def recipe_of(segments: list[Segment], voice: Voice) -> str:
    parts = [each if isinstance(each, Pause) else store_key(each.text, voice) for each in segments]
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()
