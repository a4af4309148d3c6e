"""One end of a media stream, as cheap as it can be: it counts audio and never decodes it."""

import asyncio
import base64
import json
from collections.abc import Callable
from time import monotonic

from picows import WSFrame, WSListener, WSMsgType, WSTransport

ANSWER_S = 5
BUFFER_S = 0.06
BYTES_PER_S = 8000
TEXT, CLOSE = WSMsgType.TEXT, WSMsgType.CLOSE
SILENCE = base64.b64encode(b"\xff" * 160).decode()


class Phone(WSListener):
    """Plays what it is sent after 60 ms in its buffer. If that runs dry, it is a gap."""

    def __init__(self, call_sid: str, ticket: str, on_gap: Callable[[], None]) -> None:
        self._call_sid = call_sid
        self._stream_sid = f"MZ{call_sid[2:]}"
        self._ticket = ticket
        self._on_gap = on_gap
        self._media_size = -1
        self._media_s = 0.0
        self.inbound = self._message(
            "media",
            media={"track": "inbound", "chunk": "100", "timestamp": "2000", "payload": SILENCE},
        )
        self.audio_s = 0.0
        self.dry_at = 0.0
        self.started_at = self.first_audio_at = self._cleared_at = 0.0
        self._speaking = asyncio.Event()
        self._cleared = asyncio.Event()
        self.closed = asyncio.Event()

    def on_ws_connected(self, transport: WSTransport) -> None:
        self._transport = transport
        self.send = transport.send
        start = {
            "streamSid": self._stream_sid,
            "callSid": self._call_sid,
            "tracks": ["inbound"],
            "mediaFormat": {"encoding": "audio/x-mulaw", "sampleRate": 8000, "channels": 1},
            "customParameters": {"ticket": self._ticket},
        }
        self.send(TEXT, b'{"event":"connected","protocol":"Call","version":"1.0.0"}')
        message = self._message("start", start=start)
        self.started_at = monotonic()
        self.send(TEXT, message)

    def on_ws_frame(self, transport: WSTransport, frame: WSFrame) -> None:
        # A message as long as the last audio is audio too: marks and `clear` are far shorter.
        if frame.payload_size != self._media_size and not self._read(frame):
            return
        if (now := monotonic()) > self.dry_at:
            if self.dry_at:
                self._on_gap()
            else:
                self.first_audio_at = now  # since the call began, or was last cleared
                self._speaking.set()
            self.dry_at = now + BUFFER_S
        self.dry_at += self._media_s
        self.audio_s += self._media_s

    def on_ws_disconnected(self, transport: WSTransport) -> None:
        self.closed.set()

    async def interrupt(self, key: str) -> float:
        """Press a key, and return how long `clear` took to come."""
        message = self._message("dtmf", dtmf={"track": "inbound_track", "digit": key})
        self._cleared.clear()
        pressed_at = monotonic()
        self.send(TEXT, message)
        async with asyncio.timeout(ANSWER_S):
            await self._cleared.wait()
        return self._cleared_at - pressed_at

    async def until_speaking(self) -> None:
        async with asyncio.timeout(ANSWER_S):
            await self._speaking.wait()

    def hang_up(self) -> None:
        if not self.closed.is_set():
            self.send(TEXT, self._message("stop", stop={"callSid": self._call_sid}))
            self._close()

    def _read(self, frame: WSFrame) -> bool:
        """Act on a message, and say whether it is audio."""
        if frame.msg_type == CLOSE:
            self._close()
        if frame.msg_type != TEXT:
            return False
        message = json.loads(frame.get_payload_as_bytes())
        match message["event"]:
            case "media":
                self._media_size = frame.payload_size
                self._media_s = len(base64.b64decode(message["media"]["payload"])) / BYTES_PER_S
                return True
            case "mark":
                echo = self._message("mark", mark=message["mark"])
                asyncio.get_running_loop().call_later(self.dry_at - monotonic(), self._echo, echo)
            case "clear":
                self._cleared_at, self.dry_at = monotonic(), 0.0
                self._speaking.clear()
                self._cleared.set()
        return False

    def _echo(self, mark: bytes) -> None:
        if not self.closed.is_set():
            self.send(TEXT, mark)

    def _close(self) -> None:
        self._transport.send_close()
        self._transport.disconnect()
        self.closed.set()

    def _message(self, event: str, **fields: object) -> bytes:
        message = {"event": event, "sequenceNumber": "1", **fields, "streamSid": self._stream_sid}
        return json.dumps(message, separators=(",", ":")).encode()
