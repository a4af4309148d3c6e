import asyncio
import base64
import itertools
import json
import secrets
from contextlib import suppress

import aiohttp

from bridge.tasks import now
from bridge.twilio.phone.ear import PAYLOAD_BYTES, SILENCE, Ear, Recording

FRAME_S = 0.02
ACCOUNT_SID = "AC" + "0" * 32
QUIET_FRAME = base64.b64encode(SILENCE * PAYLOAD_BYTES).decode()


class Handset:
    """Twilio's end of one stream. Tests turn its habits off, or override `greet`."""

    sends_audio = True
    echoes_marks = True
    reads = True  # pings go unanswered too while this is off

    def __init__(
        self, socket: aiohttp.ClientWebSocketResponse, recording: Recording, buffer_s: float
    ) -> None:
        self.socket = socket
        self._recording = recording
        self._stream_sid = f"MZ{secrets.token_hex(16)}"
        self._numbers = map(str, itertools.count(1))
        self.ear = Ear(self._stream_sid, recording, buffer_s, now())

    async def run(self, parameters: dict[str, str]) -> None:
        """Return when the socket has closed."""
        await self.greet(parameters)
        ticking = asyncio.create_task(self._tick())
        try:
            async for message in self.socket:
                while not (self.reads or self.socket.closed):
                    await asyncio.sleep(FRAME_S)
                if message.type is not aiohttp.WSMsgType.ERROR:
                    self.ear.receive(message.data, now())
        finally:
            self.ear.stop(now())
            ticking.cancel()
            await asyncio.wait([ticking])

    async def greet(self, parameters: dict[str, str]) -> None:
        await self.send_text(
            json.dumps({"event": "connected", "protocol": "Call", "version": "1.0.0"})
        )
        await self.send(
            "start",
            accountSid=ACCOUNT_SID,
            streamSid=self._stream_sid,
            callSid=self._recording.sid,
            tracks=["inbound"],
            mediaFormat={"encoding": "audio/x-mulaw", "sampleRate": 8000, "channels": 1},
            customParameters=parameters,
        )

    async def send(self, event: str, **content: object) -> None:
        message = {
            "event": event,
            "sequenceNumber": next(self._numbers),
            "streamSid": self._stream_sid,
        }
        await self.send_text(json.dumps(message | {event: content}, separators=(",", ":")))

    async def send_text(self, text: str) -> None:
        with suppress(aiohttp.ClientError, OSError):  # `run` notices that the socket is gone
            await self.socket.send_str(text)

    async def stop(self) -> None:
        self.ear.stop(now())
        await self.send("stop", accountSid=ACCOUNT_SID, callSid=self._recording.sid)
        await self.socket.close()

    async def _tick(self) -> None:
        began_at = now()
        for chunk in itertools.count(1):
            for name in self.ear.due_marks(now()):
                if self.echoes_marks:
                    await self.send("mark", name=name)
            if self.sends_audio:
                timestamp = str(round(chunk * FRAME_S * 1000))
                await self.send(
                    "media",
                    track="inbound",
                    chunk=str(chunk),
                    timestamp=timestamp,
                    payload=QUIET_FRAME,
                )
            await asyncio.sleep(began_at + chunk * FRAME_S - now())
