"""The least that gives Pipecat Kova's voice: a context for each call, on shared sockets."""

import asyncio
import itertools
import json
from base64 import b64decode
from contextlib import AsyncExitStack, asynccontextmanager

from pipecat.frames.frames import TTSAudioRawFrame, TTSStoppedFrame
from pipecat.services.settings import TTSSettings
from pipecat.services.tts_service import TTSService
from websockets.asyncio.client import connect

RATE = 8000
SOCKETS = 9
START = {
    "voice_id": "cal",
    "model_id": "default",
    "response_format": {"encoding": "pcm", "sample_rate": RATE},
}


class Pool:
    def __init__(self, sockets):
        self.sockets = itertools.cycle(sockets)
        self.voices = {}  # by context

    async def read(self, socket):
        async for message in socket:
            frame = json.loads(message)
            if voice := self.voices.get(frame["context_id"]):
                await voice.receive(frame)


@asynccontextmanager
async def open_pool(origin, key):
    url = origin.replace("http", "ws", 1) + "/v1/tts/ws"
    options = {"additional_headers": {"x-api-key": key}, "compression": None, "proxy": None}
    async with asyncio.TaskGroup() as readers, AsyncExitStack() as stack:
        sockets = [await stack.enter_async_context(connect(url, **options)) for _ in range(SOCKETS)]
        pool = Pool(sockets)
        for socket in sockets:
            readers.create_task(pool.read(socket))
        yield pool


class KovaVoice(TTSService):
    def __init__(self, pool):
        settings = TTSSettings(model=None, voice=START["voice_id"], language=None)
        super().__init__(sample_rate=RATE, push_start_frame=True, settings=settings)
        self._pool = pool
        self._socket = next(pool.sockets)
        self._half_sample = b""

    async def run_tts(self, text, context_id):
        if context_id not in self._pool.voices:
            self._pool.voices[context_id] = self
            await self._send(context_id, start_context=START)
        await self._send(context_id, send_text=text)
        await self._send(context_id, flush=True)
        yield None

    async def flush_audio(self, context_id=None):
        await self._send(context_id, close_context=True)

    async def receive(self, frame):
        context_id = frame["context_id"]
        if chunk := frame.get("audio_chunk"):
            audio = self._half_sample + b64decode(chunk)
            whole = len(audio) & ~1
            self._half_sample = audio[whole:]
            await self.append_to_audio_context(
                context_id, TTSAudioRawFrame(audio[:whole], RATE, 1, context_id=context_id)
            )
        elif frame.get("context_closed"):
            del self._pool.voices[context_id]
            await self.append_to_audio_context(context_id, TTSStoppedFrame(context_id=context_id))
            await self.remove_audio_context(context_id)

    async def _send(self, context_id, **fields):
        await self._socket.send(json.dumps(fields | {"context_id": context_id}))
