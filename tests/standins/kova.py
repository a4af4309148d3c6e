"""A stand-in for Kova. `python -m tests.standins.kova --port N` serves one for benchmarks."""

import argparse
import asyncio
import collections
import contextlib
import signal
import time
import uuid

import msgspec
import uvloop
from aiohttp import web
from pydantic import ValidationError

from tests.standins import containers, tones
from tests.standins import kova_schema as schema
from tests.standins.kova_socket import BUSY, Socket
from tests.standins.vendor import HUGE_BYTES, Synthesis, Vendor, strikes_first

VOICES = ("cal", "owen", "ash", "mira", "theo", "tess", "paul", "mira_conv", "ash_conv")
REFUSALS = {401: {"error": "INVALID_API_KEY"}, 402: {"error": "INSUFFICIENT_CREDITS"}, 429: BUSY}
FAILURE = b'{"error":"Internal Server Error"}'


class Refusal(Exception):
    def __init__(self, status, body):
        self.response = web.json_response(body, status=status)


class Kova(Vendor):
    keys = ("kova_sk_standin",)
    voices = VOICES
    slots = 9  # for each key
    websockets = True  # False: handshakes get 403, as behind a proxy that can't upgrade

    # What Kova's page leaves open.
    shared_throughput = False  # a socket's contexts divide `speed` between them
    idle_holds_slot = True
    idle_timeout_s = None
    full_as_frame = False  # a full budget lets the handshake pass, and answers flushes with errors
    times_restart_at_flush = False  # else word times count from the context's start

    def __init__(self, **attributes):
        self.slots_in_use = collections.Counter()  # by key
        self.peak_slots = collections.Counter()  # by key
        self.count_429 = 0  # as a status or as a frame
        self.sockets = []
        self.sockets_opened = 0
        self.peak_contexts_per_socket = 0
        self.refused_contexts = set()
        self.chunks = 0
        super().__init__(**attributes)

    @property
    def open_sockets(self):
        return len(self.sockets)

    @property
    def contexts_per_socket(self):
        return [len(socket.contexts) for socket in self.sockets]

    @property
    def open_contexts(self):
        return sum(self.contexts_per_socket)

    def app(self):
        app = web.Application(middlewares=[self.errors], client_max_size=HUGE_BYTES)
        app.router.add_post("/v1/tts", self.whole)
        app.router.add_post("/v1/tts/stream", self.streamed)
        app.router.add_post("/v1/tts/integrations/vapi", self.vapi)
        app.router.add_get("/v1/tts/speakers", self.speakers)
        app.router.add_get("/v1/tts/ws", self.websocket)
        app.router.add_get("/stats", self.stats)
        app.on_response_prepare.append(add_request_id)
        return app

    @web.middleware
    async def errors(self, request, handler):
        try:
            return await handler(request)
        except Refusal as refusal:
            return refusal.response
        except ValidationError as error:
            self.violations.append(f"{request.path}: {error}")
            return web.json_response({"detail": schema.detail(error)}, status=422)
        except web.HTTPMethodNotAllowed:
            self.violations.append(f"{request.method} {request.path}")
            return web.json_response({"detail": "Method Not Allowed"}, status=405)
        except web.HTTPNotFound:
            self.violations.append(f"{request.method} {request.path}")
            return web.Response(status=404, text="<h1>Not Found</h1>", content_type="text/html")

    def key_problem(self, key, *, paid=True):
        if not key.startswith("kova_sk_"):
            return 401, "Invalid or missing API key"
        if key not in self.keys or key in self.revoked:
            return 401, "INVALID_API_KEY"
        return (402, "INSUFFICIENT_CREDITS") if paid and key in self.out_of_credit else None

    def authenticate(self, request, *, paid=True):
        key = request.headers.get("x-api-key", "")
        if problem := self.key_problem(key, paid=paid):
            raise Refusal(problem[0], {"error": problem[1]})
        return key

    def take_slot(self, key):
        if self.slots_in_use[key] >= self.slots:
            self.count_429 += 1
            return False
        self.slots_in_use[key] += 1
        self.peak_slots[key] = max(self.peak_slots[key], self.slots_in_use[key])
        return True

    @contextlib.contextmanager
    def admit(self, request, *, paid=True):
        key = self.authenticate(request, paid=paid)
        if not self.take_slot(key):
            raise Refusal(429, BUSY)
        try:
            yield
        finally:
            self.slots_in_use[key] -= 1

    def no_voice(self, voice):
        valid = sorted(self.voices)
        message = f"Unknown voice '{voice}'. Valid voices: {', '.join(valid)}"
        return {"error": "unknown_voice", "message": message, "voice": voice, "valid_voices": valid}

    def answer_format(self, asked):
        return asked.model_copy(update={"sample_rate": self.rate}) if self.rate else asked

    async def speakers(self, request):
        with self.admit(request, paid=False):
            await asyncio.sleep(0.002)
            return web.json_response({"speaker_ids": list(self.voices)})

    async def whole(self, request):
        with self.admit(request):
            return await self.answer(request, await read(request, schema.Speech), self.one_object)

    async def streamed(self, request):
        with self.admit(request):
            return await self.answer(request, await read(request, schema.Speech), self.records)

    async def vapi(self, request):
        with self.admit(request):
            if "voice" not in request.query:
                missing = {"type": "missing", "loc": ["query", "voice"], "msg": "Field required"}
                raise Refusal(422, {"detail": [missing | {"input": None}]})
            message = (await read(request, schema.Vapi)).message
            if message.type != "voice-request":
                return web.Response()
            form = {"encoding": "pcm", "sample_rate": message.sampleRate}
            voice = request.query["voice"]
            speech = schema.Speech(text=message.text, voice=voice, response_format=form)
            return await self.answer(request, speech, self.raw)

    async def answer(self, request, speech, deliver):
        if speech.voice not in self.voices:
            raise Refusal(422, self.no_voice(speech.voice))
        form, key = speech.response_format, request.headers["x-api-key"]
        fault = self.begin(
            Synthesis(
                *(speech.text, speech.voice, form.encoding, form.sample_rate, key, request.path),
                temperature=speech.temperature,
                options={"normalize_text": speech.normalize_text},
            )
        )
        if strikes_first(fault, "refuse"):
            if fault.status in REFUSALS:
                raise Refusal(fault.status, REFUSALS[fault.status])
            return web.Response(status=fault.status, text="Internal Server Error")
        if strikes_first(fault, "json"):
            return web.json_response(body=FAILURE)
        self.billed_chars += len(speech.text)
        content_type, frames = deliver(speech, self.answer_format(form), fault)
        return await self.stream(request, {"content-type": content_type}, frames, spoilt)

    def one_object(self, speech, form, fault):
        async def body():
            events = self.perform(speech.text, form, fault, timed=False, as_file=True)
            result = {"audio": b"".join([chunk async for chunk in events])}
            if speech.timestamps:
                result["timestamps"] = columns(tones.timings(speech.text))
            yield msgspec.json.encode(result)

        return "application/json", body()

    def records(self, speech, form, fault):
        events = self.perform(speech.text, form, fault, timed=speech.timestamps)
        return "text/plain; charset=utf-8", (record(event) async for event in events)

    def raw(self, speech, form, fault):
        return "application/octet-stream", self.perform(speech.text, form, fault, timed=False)

    async def perform(self, text, form, fault, *, timed, offset_s=0, as_file=False, **pacing):
        """Yield audio as bytes and word times as dicts."""
        encoding, rate = form.encoding, form.sample_rate
        samples = encoding if encoding in ("mulaw", "alaw") else "pcm"
        audio = tones.speak(text, samples, rate, self.gain)
        audio = audio or tones.encode([0] * (rate // 20), samples)
        seconds = len(audio) / rate / (2 if samples == "pcm" else 1)
        wrap_chunks = encoding == "linear16" and not as_file
        if form.bitrate:
            audio = containers.compress(audio, rate, encoding, int(form.bitrate[:-1]), id3=as_file)
        elif encoding in ("wav", "linear16") and not wrap_chunks:
            audio = containers.wav(audio, rate)
        waiting, times_first = tones.timings(text) if timed else [], False
        async for chunk, at_s in self.pace(
            audio, seconds, fault, whole_samples=wrap_chunks, **pacing
        ):
            events = [containers.wav(chunk, rate) if wrap_chunks else chunk]
            if done := [word for word in waiting[:200] if word.end_s <= at_s + 1e-6]:
                del waiting[: len(done)]
                events.append(columns(done, offset_s))
            for event in reversed(events) if times_first else events:
                yield event
            times_first = not times_first  # clients must take either order

    async def websocket(self, request):
        if not self.websockets:
            return web.Response(status=403, text="Forbidden")
        ws = web.WebSocketResponse(compress=False, autoping=False, timeout=1)
        socket = Socket(self, request, ws, self.authenticate(request))
        if not self.full_as_frame and not socket.claim():
            raise Refusal(429, BUSY)
        if not self.idle_holds_slot:
            socket.release()
        elif self.slots_in_use[socket.key] < self.slots:
            socket.claim()
        self.sockets.append(socket)
        self.sockets_opened += 1
        try:
            with contextlib.suppress(ConnectionError):
                await ws.prepare(request)
                await socket.serve()
        finally:
            self.sockets.remove(socket)
            socket.release()
        return ws

    async def stats(self, request):
        names = "billed_chars count_429 open_sockets open_contexts active peak_active violations"
        return web.json_response(
            {name: getattr(self, name) for name in names.split()}
            | {"syntheses": len(self.syntheses), "cpu_s": time.process_time()}
            | {"peak_slots": max(self.peak_slots.values(), default=0)}
        )


async def add_request_id(request, response):
    response.headers["x-request-id"] = str(uuid.uuid4())


async def read(request, model):
    is_json = request.content_type == "application/json"
    return model.model_validate_json(await request.read() if is_json else b"")


def columns(words, offset_s=0):
    return {
        "words": [word.token for word in words],
        "start_seconds": [round(word.start_s + offset_s, 3) for word in words],
        "end_seconds": [round(word.end_s + offset_s, 3) for word in words],
    }


def record(event):
    is_audio = isinstance(event, bytes)
    fields = {"type": "audio", "audio_chunk": event} if is_audio else {"type": "timestamps"} | event
    return b"data: " + msgspec.json.encode(fields) + b"\n\n"


def spoilt(kind):
    if kind == "huge":
        return record(bytes(HUGE_BYTES))
    return {
        "malformed": b'data: {"type":"audio","audio_chunk":"%%% not base64 %%%"}\n\n',
        "truncated": b'data: {"type":"audio","audio_chunk":"AAAA',
        "error": b'data: {"type":"error","error":"Internal Server Error"}\n\n',
        "json": FAILURE,
    }[kind]


async def serve(attributes):
    async with Kova(**attributes) as kova:
        print(kova.url, flush=True)
        stopped = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stopped.set)
        await stopped.wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=f"Serve a Kova stand-in. Its key: {Kova.keys[0]}")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--first-audio-s", type=float, default=Kova.first_audio_s)
    parser.add_argument("--speed", type=float, default=Kova.speed)
    parser.add_argument("--shared-throughput", action="store_true")
    uvloop.run(serve(vars(parser.parse_args())))
