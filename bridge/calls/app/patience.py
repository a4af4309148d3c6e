"""How long an app may say nothing. One that hangs may still answer pings."""

from bridge import limits
from bridge.calls.app.floor import Floor
from bridge.calls.app.link import AppError
from bridge.tasks import now

QUIET = bytes(code for code in range(256) if ~code & 0x7F < 0x20)  # mu-law below about -38 dBFS


class Patience:
    def __init__(self, floor: Floor, first_message_s: float) -> None:
        self._floor = floor
        self._silence_s = first_message_s
        self._message_at = self._talk_at = now()

    def on_message(self) -> None:
        self._message_at, self._silence_s = now(), limits.SILENT_APP_S

    def on_caller_audio(self, audio: bytes) -> None:
        """An app that listens is right to wait while the caller talks."""
        if len(audio.translate(None, QUIET)) > len(audio) / 4:
            self._talk_at = now()

    def deadline(self) -> float:
        """When to ask again, if no message has come. Raises if the app's time is up."""
        silent = max(self._message_at, self._talk_at, self._floor.busy_at) + self._silence_s
        unattended = max(self._message_at, self._floor.spoke_at) + limits.UNATTENDED_S
        if silent <= now():
            raise AppError(f"the app left the caller in silence for {self._silence_s:g} s")
        if unattended <= now():
            raise AppError(f"the app left the caller unattended for {limits.UNATTENDED_S:g} s")
        return min(silent, unattended)
