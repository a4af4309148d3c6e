"""One Media Streams socket: Twilio's messages to a call, and the call's audio back."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Protocol

import structlog

from bridge import limits
from bridge.calls.call import Call
from bridge.calls.meter import Meter
from bridge.calls.plan import Outcome
from bridge.errors import InputError
from bridge.twilio import wire

log = structlog.get_logger()

PULSE_S = 5.0


class Socket(Protocol):
    """A WebSocket whose writes never wait."""

    screen: Callable[[bytes], bool]  # sees each message first; False drops it

    @property
    def congested(self) -> bool: ...

    def write(self, messages: Sequence[bytes]) -> None: ...

    async def read(self) -> bytes | None:
        """The next message that passed `screen`, or None once the socket is closed."""

    def abort(self) -> None: ...


class Stream:
    """A call's `Line`, once `started`."""

    def __init__(self, socket: Socket) -> None:
        self._socket = socket
        self._meter = Meter()
        self._listener: Callable[[bytes], None] | None = None
        self._encoder = wire.Encoder("")
        self._count_at_pulse = 0
        self._weak_pulses = 0
        socket.screen = self._screen

    @property
    def congested(self) -> bool:
        return self._socket.congested

    def send(self, items: Sequence[bytes | str]) -> None:
        self._socket.write(self._encoder.messages(items))

    def clear(self) -> None:
        self._socket.write([self._encoder.clear])

    def listen(self, listener: Callable[[bytes], None] | None) -> None:
        self._listener = listener

    async def started(self) -> wire.Start:
        """Wait for `start`, before which nothing may be sent."""
        try:
            async with asyncio.timeout(limits.START_S):
                while (data := await self._socket.read()) is not None:
                    if start := wire.decode(data).start:
                        if start.media_format != wire.MediaFormat():
                            raise InputError("The stream's audio must be mono 8 kHz mu-law")
                        self._encoder = wire.Encoder(start.stream_sid)
                        return start
        except TimeoutError:
            raise InputError(f"No `start` came within {limits.START_S} s") from None
        raise InputError("The socket closed before `start`")

    async def report_to(self, call: Call) -> None:
        """Pass on what the phone sends, until it stops or this is cancelled."""
        self._pulse_later()
        try:
            while (data := await self._socket.read()) is not None:
                try:
                    self._report(wire.decode(data), call)
                except InputError:
                    continue  # one unreadable message is no reason to drop a caller
        finally:
            self._pulse.cancel()
            call.drop(Outcome.LOST)

    def _report(self, message: wire.Message, call: Call) -> None:
        if message.event == "stop":
            call.drop(Outcome.LEFT)
        elif message.dtmf:
            call.on_key(message.dtmf.digit)
        elif message.mark:
            call.on_mark(message.mark.name)
        elif message.media and self._listener:
            self._listener(message.media.payload)

    def _screen(self, data: bytes) -> bool:
        if not self._meter.allows_another():
            self._socket.abort()
            return False
        return self._listener is not None or not data.startswith(wire.MEDIA_OPENINGS)

    def _pulse_later(self) -> None:
        self._pulse = asyncio.get_running_loop().call_later(PULSE_S, self._take_pulse)

    def _take_pulse(self) -> None:
        """Some calls send no audio during silence, so a quiet phone is asked to echo a mark."""
        quiet = self._meter.count == self._count_at_pulse
        self._count_at_pulse = self._meter.count
        self._weak_pulses = self._weak_pulses + 1 if quiet or self.congested else 0
        if self._weak_pulses * PULSE_S >= limits.SILENT_PHONE_S:
            log.warning("a phone stopped answering")
            self._socket.abort()
            return
        if self._weak_pulses > 1 and not self.congested:
            self.send(["pulse"])
        self._pulse_later()
