"""Kova's WebSocket: contexts that share one connection and one slot."""

import asyncio
import base64
import contextlib
import uuid

import msgspec
from aiohttp import WSMsgType

from tests.standins import kova_schema as schema
from tests.standins import tones
from tests.standins.vendor import HUGE_BYTES, Broken, Synthesis, hang_up

BUSY = {"error": "Rate limit exceeded", "reason": "concurrency"}


class Context:
    def __init__(self, name, config):
        self.name = name
        self.config = config
        self.text = ""  # sent but not flushed
        self.spoken_s = 0.0
        self.closing = False
        self.flushes = asyncio.Queue()  # (text, flush_id, whether it is the close)


class Socket:
    def __init__(self, kova, request, ws, key):
        self.kova, self.request, self.ws, self.key = kova, request, ws, key
        self.contexts = {}
        self.started = 0
        self.generating = 0
        self.holds_slot = False
        self.frozen = False
        self.used_s = asyncio.get_running_loop().time()

    def claim(self):
        self.holds_slot = self.holds_slot or self.kova.take_slot(self.key)
        return self.holds_slot

    def release(self):
        if self.holds_slot:
            self.holds_slot = False
            self.kova.slots_in_use[self.key] -= 1

    async def serve(self):
        self.workers = {asyncio.create_task(self.close_when_idle())}
        try:
            async for message in self.ws:
                if self.frozen:
                    continue
                if message.type is WSMsgType.PING:
                    await self.ws.pong(message.data)
                elif message.type is WSMsgType.BINARY:
                    await self.reject("invalid frame: expected text")
                elif message.type is WSMsgType.TEXT:
                    self.used_s = asyncio.get_running_loop().time()
                    await self.receive(message.data)
        finally:
            for worker in self.workers:
                worker.cancel()
            await asyncio.wait(self.workers)

    async def close_when_idle(self):
        clock = asyncio.get_running_loop().time
        while True:
            await asyncio.sleep(0.05)
            limit_s = self.kova.idle_timeout_s
            if limit_s is not None and not self.generating and clock() - self.used_s > limit_s:
                return await self.ws.close(message=b"idle")

    async def receive(self, text):
        try:
            frame = schema.parse_frame(msgspec.json.decode(text))
        except ValueError as error:
            return await self.reject(f"invalid frame: {error}")
        name = frame.context_id
        if isinstance(frame, schema.StartContext):
            return await self.start(name, frame.start_context)
        context = self.contexts.get(name)
        if context is None or context.closing:
            # A client that sends without waiting can't know yet that its start was refused.
            blameless = context is None and name in self.kova.refused_contexts
            return await self.reject(f"unknown context_id: {name}", name, blame=not blameless)
        if isinstance(frame, schema.SendText):
            context.text += frame.send_text
            self.kova.billed_chars += len(frame.send_text)
            return None
        context.closing = isinstance(frame, schema.CloseContext)
        flush_id = f"{name}:close" if context.closing else frame.flush_id or str(uuid.uuid4())
        context.flushes.put_nowait((context.text, flush_id, context.closing))
        context.text = ""
        return None

    async def start(self, name, config):
        if name in self.contexts:
            return await self.reject(f"context_id already exists: {name}", name)
        if config.voice_id not in self.kova.voices:
            self.kova.refused_contexts.add(name)
            return await self.send({"error": self.kova.no_voice(config.voice_id)["message"]}, name)
        config.response_format = self.kova.answer_format(config.response_format)
        context = self.contexts[name] = Context(name, config)
        self.started += 1
        self.kova.peak_contexts_per_socket = max(
            self.kova.peak_contexts_per_socket, len(self.contexts)
        )
        echo = config.model_dump(exclude={"temperature"}, exclude_none=True)
        await self.send({"context_started": echo}, name)
        worker = asyncio.create_task(self.work(context))
        self.workers.add(worker)
        worker.add_done_callback(self.workers.discard)
        return None

    async def work(self, context):
        closed = False
        while not closed:
            text, flush_id, closed = await context.flushes.get()
            error = await self.flush(context, text) if text.strip() else None
            if error:
                await self.send(error | {"flush_id": flush_id}, context.name)
            if closed or not error:
                await self.send({"flush_completed": True, "flush_id": flush_id}, context.name)
        del self.contexts[context.name]
        await self.send({"context_closed": True}, context.name)

    async def flush(self, context, text):
        """Speak the text, or return the error frame that says why not."""
        if problem := self.kova.key_problem(self.key):
            return {"error": problem[1]}
        if not self.claim():
            return BUSY
        self.generating += 1
        try:
            with self.kova.working():
                return await self.speak(context, text)
        except Broken as fault:
            return await self.misbehave(fault.kind, context.name)
        finally:
            self.generating -= 1
            self.used_s = asyncio.get_running_loop().time()
            if not self.generating and not self.kova.idle_holds_slot:
                self.release()

    async def speak(self, context, text):
        kova, config = self.kova, context.config
        form = config.response_format
        synthesis = Synthesis(
            text, config.voice_id, form.encoding, form.sample_rate, self.key, "ws"
        )
        synthesis.temperature = config.temperature
        offset_s = 0 if kova.times_restart_at_flush else context.spoken_s
        events = kova.perform(
            text,
            form,
            kova.begin(synthesis),
            timed=config.timestamps,
            offset_s=offset_s,
            sharers=lambda: self.generating if kova.shared_throughput else 1,
        )
        context.spoken_s += len(tones.words(text)) * tones.WORD_S
        async with contextlib.aclosing(events):
            async for event in events:
                kova.chunks += 1
                key = "audio_chunk" if isinstance(event, bytes) else "timestamps"
                await self.send({key: event, "chunk_id": str(kova.chunks)}, context.name)

    async def misbehave(self, kind, name):
        if kind in ("refuse", "error", "json"):
            return {"error": "Internal Server Error"}
        if kind == "huge":
            await self.send({"audio_chunk": base64.b64encode(bytes(HUGE_BYTES)).decode()}, name)
        elif kind == "malformed":
            await self.send({"audio_chunk": "%%% this is not base64 %%%"}, name)
        elif kind == "truncated":
            await self.write(b'{"audio_chunk": "AAAA')
        else:
            self.frozen = True
            if kind == "freeze":
                await self.kova.stall()
            hang_up(self.request)
        return None

    async def reject(self, reason, name=None, *, blame=True):
        if blame:
            self.kova.violations.append(reason)
        await self.send({"error": reason}, name)

    async def send(self, frame, name):
        await self.write(
            msgspec.json.encode(frame if name is None else frame | {"context_id": name})
        )

    async def write(self, data):
        if not self.frozen:
            with contextlib.suppress(ConnectionError):
                await self.ws.send_frame(data, WSMsgType.TEXT)
