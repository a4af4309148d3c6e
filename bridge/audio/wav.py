"""Mono WAV files, written and read as streams."""

import struct

from bridge.audio.formats import Encoding, Format
from bridge.errors import BridgeError

TAGS = {Encoding.PCM: 1, Encoding.ALAW: 6, Encoding.MULAW: 7}
ENCODINGS = {tag: encoding for encoding, tag in TAGS.items()}
EXTENSIBLE = 0xFFFE  # the real tag follows, at byte 24 of the chunk

CHUNK = struct.Struct("<4sI")
FMT = struct.Struct("<HHIIHH")  # tag, channels, rate, bytes a second, bytes a sample, bits
FMT_SIZES = range(FMT.size, 256)
RATES = range(8_000, 192_001)

UNKNOWN_SIZE = 0xFFFFFFFF
HUGE_SIZE = 0x7FFF0000  # other writers mark a stream with some size near 2 or 4 GB


class BadWav(BridgeError):
    """The message never quotes the body, which may be an error that echoes the text."""


def header(format: Format, size_bytes: int | None) -> bytes:
    """What goes before `size_bytes` of audio, or before a stream of unknown length."""
    width = format.sample_bytes
    fmt = FMT.pack(TAGS[format.encoding], 1, format.rate, format.rate * width, width, width * 8)
    data_size = UNKNOWN_SIZE if size_bytes is None else size_bytes
    if format.encoding is Encoding.PCM:
        chunks = chunk(b"fmt ", fmt)
    else:  # other encodings must state the size of their extension, and their count of samples
        chunks = chunk(b"fmt ", fmt + b"\0\0") + chunk(b"fact", struct.pack("<I", data_size))
    rest = b"WAVE" + chunks + CHUNK.pack(b"data", data_size)
    return CHUNK.pack(b"RIFF", min(len(rest) + data_size, UNKNOWN_SIZE)) + rest


def chunk(name: bytes, body: bytes) -> bytes:
    return CHUNK.pack(name, len(body)) + body


class Reader:
    """Picks the audio out of a WAV as it arrives, or out of several sent end to end."""

    def __init__(self) -> None:
        self.format: Format | None = None  # known by the time that audio comes out
        self._buffer = bytearray()
        self._file_left: int | None = None  # by the RIFF header, until its data chunk begins
        self._audio_left = 0
        self._skip_left = 0
        self._began = False
        self._endless = False

    def feed(self, data: bytes) -> bytes:
        """Return the audio in `data`, which may end in the middle of a sample."""
        self._buffer += data
        audio = bytearray()
        while self._buffer:
            if self._endless:
                audio += self._take(len(self._buffer))
            elif self._audio_left:
                audio += (taken := self._take(self._audio_left))
                self._audio_left -= len(taken)
            elif self._skip_left:
                self._skip_left -= len(self._take(self._skip_left))
            elif not self._open_chunk():
                break
        return bytes(audio)

    def finish(self) -> None:
        """Raise unless what was fed is whole."""
        if not self._began or self._file_left is not None:
            raise BadWav("the WAV ended before its audio began")
        if self._audio_left:
            raise BadWav(f"the WAV ended {self._audio_left} bytes early")
        if self._buffer.startswith(b"RIFF"):
            raise BadWav("the WAV ended in the middle of a header")

    def _open_chunk(self) -> bool:
        """Read the start of the next chunk, if enough of it is here."""
        is_first = not self._began and self._file_left is None
        if is_first and not b"RIFF".startswith(self._buffer[:4]):
            raise BadWav("expected a WAV, got something else")
        if len(self._buffer) < CHUNK.size:
            return False
        name, size = CHUNK.unpack_from(self._buffer)
        if name == b"fmt " and size not in FMT_SIZES:
            raise BadWav(f"the WAV has a format chunk of {size} bytes")
        body_size = {b"RIFF": 4, b"fmt ": size}.get(name, 0)
        if len(self._buffer) < CHUNK.size + body_size:
            return False
        body = self._take(CHUNK.size + body_size)[CHUNK.size :]

        if name == b"RIFF":
            if body != b"WAVE":
                raise BadWav("expected a WAV, got another kind of RIFF file")
            self._file_left = size - len(body)
            return True
        if name == b"data":
            self._open_data(size)
            return True
        if name == b"fmt ":
            self._set_format(read_format(body))
        elif not name.isascii() or not name.decode().isprintable():
            raise BadWav("the WAV holds bytes that belong to no chunk")
        padded_size = size + size % 2
        self._skip_left = padded_size - body_size
        if self._file_left is not None:
            self._file_left -= CHUNK.size + padded_size
        return True

    def _open_data(self, size: int) -> None:
        if self.format is None or self._file_left is None:
            raise BadWav("the WAV has audio with no format")
        # A size of 0 also marks a stream, unless the RIFF header promises further chunks.
        has_more_chunks = CHUNK.size < self._file_left < HUGE_SIZE
        self._endless = size >= HUGE_SIZE or (size == 0 and not has_more_chunks)
        if not self._endless:
            if size % self.format.sample_bytes:
                raise BadWav("the WAV ends in the middle of a sample")
            self._audio_left, self._skip_left = size, size % 2
        self._began, self._file_left = True, None

    def _set_format(self, format: Format) -> None:
        if self.format not in (None, format):
            raise BadWav("the WAV changes its format midway")
        self.format = format

    def _take(self, most_bytes: int) -> bytearray:
        taken = self._buffer[:most_bytes]
        del self._buffer[:most_bytes]
        return taken


def read_format(body: bytearray) -> Format:
    tag, channels, rate, _, _, bits = FMT.unpack_from(body)
    if tag == EXTENSIBLE:
        tag = int.from_bytes(body[24:26], "little")
    if tag in ENCODINGS and channels == 1 and rate in RATES:
        format = Format(ENCODINGS[tag], rate)
        if bits == format.sample_bytes * 8:
            return format
    raise BadWav(
        "expected a mono WAV in 16-bit PCM or G.711 at 8 to 192 kHz, "
        f"got {channels} channel(s) of {bits}-bit format {tag} at {rate} Hz"
    )
