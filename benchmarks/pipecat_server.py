"""The peer: Pipecat answers Twilio's webhook and speaks `?say=`, with all that it can spare off.

It runs in `.venv-bench`, as `python -m benchmarks.pipecat_server FRAME_MS`.
"""

import gc
import os
import secrets
import sys
from contextlib import asynccontextmanager

import uvicorn
from fastapi import FastAPI, Request, Response, WebSocket
from loguru import logger
from pipecat.frames.frames import (
    EndFrame,
    LLMFullResponseEndFrame,
    LLMFullResponseStartFrame,
    TextFrame,
)
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.serializers.twilio import TwilioFrameSerializer
from pipecat.transports.websocket.fastapi import FastAPIWebsocketParams, FastAPIWebsocketTransport
from pipecat.workers.runner import WorkerRunner

from benchmarks.pipecat_voice import RATE, KovaVoice, open_pool

TWIML = (
    '<Response><Connect><Stream url="ws://{host}/twilio/stream">'
    '<Parameter name="ticket" value="{ticket}"/></Stream></Connect></Response>'
)


@asynccontextmanager
async def lifespan(app):
    async with open_pool(os.environ["KOVA_BASE_URL"], os.environ["KOVA_API_KEY"]) as pool:
        gc.freeze()  # both as the bridge does
        gc.set_threshold(20_000)
        yield {"pool": pool, "texts": {}, "frame_ms": int(sys.argv[1])}


app = FastAPI(lifespan=lifespan)


@app.get("/readyz")
async def ready():
    return Response()


@app.post("/twilio/voice")
async def voice(request: Request):
    ticket = secrets.token_hex()
    request.state.texts[ticket] = request.query_params["say"]
    return Response(TWIML.format(host=request.url.netloc, ticket=ticket), media_type="text/xml")


@app.websocket("/twilio/stream")
async def stream(websocket: WebSocket):
    await websocket.accept()
    await websocket.receive_json()  # `connected`
    start = (await websocket.receive_json())["start"]
    text = websocket.state.texts.pop(start["customParameters"]["ticket"])

    # `auto_hang_up` would call Twilio's API.
    serializer = TwilioFrameSerializer(
        start["streamSid"], params=TwilioFrameSerializer.InputParams(auto_hang_up=False)
    )
    transport = FastAPIWebsocketTransport(
        websocket,
        FastAPIWebsocketParams(
            serializer=serializer,
            audio_in_enabled=False,
            audio_out_enabled=True,
            audio_out_10ms_chunks=websocket.state.frame_ms // 10,
            audio_out_end_silence_secs=0,
        ),
    )
    worker = PipelineWorker(
        Pipeline([transport.input(), KovaVoice(websocket.state.pool), transport.output()]),
        params=PipelineParams(audio_in_sample_rate=RATE, audio_out_sample_rate=RATE),
        enable_rtvi=False,
        enable_turn_tracking=False,
        idle_timeout_secs=None,
        check_dangling_tasks=False,
    )

    @transport.event_handler("on_client_disconnected")
    async def hang_up(*_):
        await worker.cancel()

    await worker.queue_frames(
        [LLMFullResponseStartFrame(), TextFrame(text), LLMFullResponseEndFrame(), EndFrame()]
    )
    runner = WorkerRunner(handle_sigint=False, check_dangling_tasks=False)
    await runner.add_workers(worker)
    await runner.run()


if __name__ == "__main__":
    logger.remove()
    logger.add(sys.stderr, level="WARNING")
    uvicorn.run(
        app,
        port=int(os.environ["PORT"]),
        loop="uvloop",
        http="httptools",
        ws="websockets-sansio",
        ws_per_message_deflate=False,
        ws_ping_interval=None,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=1,
        log_level="warning",
    )
