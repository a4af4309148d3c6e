"""What the speech stand-ins share: a port, a pace, a record, and one vocabulary of faults."""

import asyncio
import contextlib
import math
import socket
from dataclasses import dataclass

from aiohttp import web

HUGE_BYTES = 24 * 1024 * 1024
TRICKLE_SPEED = 0.2
FAULTS = (
    "refuse",  # an error status; on a WebSocket, an error frame
    "cut",  # the connection drops
    "stall",  # this synthesis goes silent
    "freeze",  # the whole connection goes silent, pongs included
    "trickle",  # audio comes at a fifth of real time, in scraps
    "malformed",  # a frame that can't be parsed
    "truncated",  # half a frame, then a clean end
    "huge",  # a frame of 24 MB
    "error",  # an error where audio should be
    "no_audio",  # success, with no (more) audio
    "json",  # a JSON error body with status 200
)


@dataclass(frozen=True)
class Fault:
    kind: str
    after_s: float = 0  # seconds of audio delivered first
    for_s: float | None = None  # how long a stall lasts; by default, until `heal`
    status: int = 500  # of a refusal

    def __post_init__(self):
        assert self.kind in FAULTS, f"no fault is called {self.kind!r}"


@dataclass
class Synthesis:
    text: str
    voice: str
    encoding: str
    rate: int
    key: str
    via: str  # "ws", or the path
    temperature: float | None = None
    options: dict | None = None  # the vendor's other parameters
    fault: Fault | None = None


class Broken(Exception):
    """A fault has struck that each protocol shows in its own way."""

    def __init__(self, fault):
        self.kind = fault.kind


class Vendor:
    """A real server on loopback. Keywords set attributes, which may also change at any time."""

    first_audio_s = 0.185
    speed = 2.0  # times real time; `math.inf` for no waiting
    chunk_s = 0.39
    gain = 1.0
    rate = None  # answer at this rate, whatever was asked for
    choose_fault = None  # called with each Synthesis; returns a Fault or None
    port = 0

    def __init__(self, **attributes):
        self.revoked = set()  # keys
        self.out_of_credit = set()  # keys
        self.syntheses = []
        self.billed_chars = 0
        self.violations = []  # what the client did that the contract forbids
        self.active = 0  # syntheses under way
        self.peak_active = 0
        self._script = []  # [fault, times left]
        self._healed = asyncio.Event()
        self._runner = None
        for name, value in attributes.items():
            assert hasattr(self, name), f"{type(self).__name__} has no attribute {name!r}"
            setattr(self, name, value)

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def key(self):
        return self.keys[0]

    @property
    def texts(self):
        return [synthesis.text for synthesis in self.syntheses]

    @property
    def connections(self):
        return len(self._runner.server.connections) if self._runner else 0

    def fail(self, kind, *, times=1, **details):
        """Spoil the next `times` syntheses (None: all), after any faults already scripted."""
        self._script.append([Fault(kind, **details), math.inf if times is None else times])

    def heal(self):
        """Forget all faults, and let stalled syntheses go on."""
        self._script.clear()
        self.choose_fault = None
        self._healed.set()
        self._healed = asyncio.Event()

    async def __aenter__(self):
        # This socket never listens. It keeps the port ours during an outage.
        self._reservation = socket.socket()
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, bool(self.port))
        self._reservation.bind(("127.0.0.1", self.port))
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
        self.port = self._reservation.getsockname()[1]
        await self.start()
        return self

    async def __aexit__(self, *_):
        await self.stop()
        self._reservation.close()

    async def start(self):
        self._runner = web.AppRunner(
            self.app(), access_log=None, handler_cancellation=True, shutdown_timeout=1
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=2048).start()

    async def stop(self):
        """A full outage: every connection drops, and new ones are refused."""
        runner, self._runner = self._runner, None
        if runner:
            for site in runner.sites:
                await site.stop()
            for connection in runner.server.connections:
                if connection.transport:
                    connection.transport.abort()
            await runner.cleanup()

    def app(self):
        raise NotImplementedError

    def begin(self, synthesis):
        """Record a synthesis and settle its fate."""
        self.syntheses.append(synthesis)
        if self._script:
            synthesis.fault = self._script[0][0]
            self._script[0][1] -= 1
            if self._script[0][1] <= 0:
                del self._script[0]
        elif self.choose_fault:
            synthesis.fault = self.choose_fault(synthesis)
        return synthesis.fault

    @contextlib.contextmanager
    def working(self):
        self.active += 1
        self.peak_active = max(self.peak_active, self.active)
        try:
            yield
        finally:
            self.active -= 1

    async def pace(self, audio, seconds, fault, *, sharers=lambda: 1, whole_samples=False):
        """Yield (chunk, seconds so far) as a model would make them, or raise Broken."""
        clock = asyncio.get_running_loop().time
        bytes_per_s = len(audio) / seconds if seconds else 1
        strike = len(audio) + 1
        if fault:
            strike = min(round(fault.after_s * bytes_per_s / 2) * 2, len(audio))
        due_s, sent, trickling = clock() + self.first_audio_s, 0, False
        while sent < len(audio) or sent == strike:
            if sent == strike:
                strike, trickling = len(audio) + 1, fault.kind == "trickle"
                if fault.kind == "stall":
                    await self.stall(fault.for_s)
                    due_s = clock()
                elif fault.kind == "no_audio":
                    return
                elif not trickling:
                    raise Broken(fault)
                continue
            size = round((0.02 if trickling else self.chunk_s) * bytes_per_s) | 1
            chunk = audio[sent : min(sent + size + whole_samples, strike)]
            if sent:
                speed = TRICKLE_SPEED if trickling else self.speed / sharers()
                due_s += len(chunk) / bytes_per_s / speed
            await asyncio.sleep(due_s - clock())
            sent += len(chunk)
            yield chunk, sent / bytes_per_s

    async def stall(self, for_s=None):
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(for_s):
                await self._healed.wait()

    async def stream(self, request, headers, frames, spoilt):
        """Answer with `frames`. `spoilt` gives the last bytes for a fault of each kind."""
        response = web.StreamResponse(headers=headers)
        with self.working(), contextlib.suppress(ConnectionError):
            await response.prepare(request)
            try:
                async with contextlib.aclosing(frames):
                    async for frame in frames:
                        await response.write(frame)
            except Broken as fault:
                if fault.kind == "freeze":
                    await self.stall()
                if fault.kind in ("cut", "freeze", "refuse"):
                    hang_up(request)
                else:
                    await response.write(spoilt(fault.kind))
        return response


def hang_up(request):
    """Drop the connection once what was written has gone out."""
    if request.transport:
        request.transport.close()


def strikes_first(fault, kind):
    return fault is not None and fault.kind == kind and not fault.after_s
