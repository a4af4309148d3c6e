"""What Twilio does with a bridge's messages. No I/O: the time is an argument."""

import base64
import json
from collections import deque
from dataclasses import dataclass, field

BYTES_PER_S = 8000
PAYLOAD_BYTES = 160
MOST_QUEUED_S = 600
SILENCE = b"\xff"
CONTENT = {"media": "payload", "mark": "name"}


@dataclass
class Recording:
    sid: str
    audio: bytearray = field(default_factory=bytearray)  # mu-law, as played, with its silences
    first_audio_s: float | None = None  # from the first `start`
    gaps: list[float] = field(default_factory=list)  # silences in mid-sentence
    pauses: list[float] = field(default_factory=list)  # silences after a mark, or between streams
    most_queued_s: float = 0.0
    clears: int = 0
    rejected: list[str] = field(default_factory=list)
    streams: int = 0
    ending: str = ""  # hangup, transfer, apology, left or refused
    detail: str = ""  # the number dialled, the words said, or the HTTP answer


class Ear:
    """One stream's queue of audio and marks."""

    def __init__(self, stream_sid: str, recording: Recording, buffer_s: float, now: float) -> None:
        self._stream_sid = stream_sid
        self._recording = recording
        self._buffer_s = buffer_s
        self._started_at = now
        self._marks: deque[tuple[float, str]] = deque()
        self._last_event = ""
        self._run_bytes = 0  # since the last silence
        self.dry_at = 0.0
        self.silent_since = now  # earlier, if another stream of the call came before

    @property
    def is_between_sentences(self) -> bool:
        """Speech has played up to a mark. After a `clear`, the answer is still to come."""
        return self._last_event == "mark" and self._run_bytes > 0 and not self._marks

    def receive(self, text: str | bytes, now: float) -> None:
        try:
            event, content = self._parse(text)
            if event == "media":
                self._play(base64.b64decode(content, validate=True), now)
        except ValueError as error:
            self._recording.rejected.append(str(error))
            return
        if event == "mark":
            self._marks.append((self.dry_at, content))
        elif event == "clear":
            self._recording.clears += 1
            self.stop(now)
            self._marks = deque((now, name) for _, name in self._marks)
        self._last_event = event

    def due_marks(self, now: float) -> list[str]:
        due = []
        while self._marks and self._marks[0][0] <= now:
            due.append(self._marks.popleft()[1])
        return due

    def unplayed_bytes(self, now: float) -> int:
        return min(self._run_bytes, max(0, round((self.dry_at - now) * BYTES_PER_S)))

    def stop(self, now: float) -> None:
        """What is queued is never heard."""
        audio = self._recording.audio
        del audio[len(audio) - self.unplayed_bytes(now) :]
        self.dry_at, self._run_bytes = min(self.dry_at, now), 0

    def _parse(self, text: str | bytes) -> tuple[str, str]:
        if isinstance(text, bytes):
            raise ValueError("a binary frame")
        match json.loads(text):
            case {"event": "clear", "streamSid": self._stream_sid, **rest} if not rest:
                return "clear", ""
            case {"event": "media" | "mark" as event, "streamSid": self._stream_sid, **rest}:
                inner = rest.pop(event, None)
                content = inner.pop(CONTENT[event], None) if isinstance(inner, dict) else None
                if isinstance(content, str) and not inner and not rest:
                    return event, content
        raise ValueError("an unknown event, a wrong streamSid, or a missing or extra key")

    def _play(self, payload: bytes, now: float) -> None:
        if len(payload) != PAYLOAD_BYTES:
            raise ValueError(f"a payload of {len(payload)} bytes")
        if self.dry_at - now > MOST_QUEUED_S:
            raise ValueError("more than ten minutes of audio queued")
        recording = self._recording
        if recording.first_audio_s is None:
            recording.first_audio_s = now - self._started_at
        if now >= self.dry_at:
            silent_s = now + self._buffer_s - (self.dry_at or self.silent_since)
            if recording.audio:
                recording.audio += SILENCE * round(silent_s * BYTES_PER_S)
                if self._last_event == "media":
                    recording.gaps.append(silent_s)
                elif self._run_bytes or not self.dry_at:  # silence after `clear` was asked for
                    recording.pauses.append(silent_s)
            self.dry_at, self._run_bytes = now + self._buffer_s, 0
        recording.audio += payload
        self._run_bytes += len(payload)
        self.dry_at += len(payload) / BYTES_PER_S
        recording.most_queued_s = max(recording.most_queued_s, self.dry_at - now)
