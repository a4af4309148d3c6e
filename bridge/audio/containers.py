"""Compressed audio for clients that ask for it: raw MPEG frames, or Ogg Opus."""

import io
from collections.abc import Iterable
from typing import Literal

import numpy as np

OPUS_RATES = (8_000, 12_000, 16_000, 24_000, 48_000)
OPUS_KBPS = range(6, 257)  # for one channel
MP3_KBPS = {
    **dict.fromkeys((8_000, 11_025, 12_000), (8, 16, 24, 32, 40, 48, 56, 64)),
    **dict.fromkeys(
        (16_000, 22_050, 24_000), (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
    ),
    **dict.fromkeys(
        (32_000, 44_100, 48_000), (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)
    ),
}

# No tag, and no Xing frame: its count of frames can't be filled in once it has been sent.
MP3_OPTIONS = {"id3v2_version": "0", "write_xing": "0", "flush_packets": "1"}
OGG_OPTIONS = {"page_duration": "40000", "flush_packets": "1"}  # in µs; the default is a second


class Encoder:
    """Encodes 16-bit mono PCM at `rate`, the nearest that the codec has. Every call blocks."""

    def __init__(self, container: Literal["mp3", "opus"], rate: int, bitrate_kbps: int) -> None:
        import av

        if container == "mp3":
            muxer, codec, options = "mp3", "libmp3lame", MP3_OPTIONS
            self.rate = nearest(rate, MP3_KBPS)
            self.bitrate_kbps = nearest(bitrate_kbps, MP3_KBPS[self.rate])
        else:
            muxer, codec, options = "ogg", "libopus", OGG_OPTIONS
            self.rate = nearest(rate, OPUS_RATES)
            self.bitrate_kbps = nearest(bitrate_kbps, OPUS_KBPS)
        self._written = io.BytesIO()
        self._file = av.open(Unseekable(self._written), "w", muxer, container_options=options)
        stream = self._file.add_stream(codec, self.rate, layout="mono")
        assert isinstance(stream, av.AudioStream)
        stream.bit_rate = self.bitrate_kbps * 1000
        self._stream = stream
        self._half_sample = b""
        self._samples_fed = 0

    def feed(self, pcm: bytes) -> bytes:
        import av

        pcm = self._half_sample + pcm
        count = len(pcm) // 2
        self._half_sample = pcm[count * 2 :]
        if count:
            samples = np.frombuffer(pcm, np.int16, count).reshape(1, count)
            frame = av.AudioFrame.from_ndarray(samples, "s16", "mono")
            frame.sample_rate, frame.pts = self.rate, self._samples_fed
            self._samples_fed += count
            self._file.mux(self._stream.encode(frame))
        return self._drain()

    def flush(self) -> bytes:
        """End the stream."""
        self._file.mux(self._stream.encode(None))
        self._file.close()
        return self._drain()

    def _drain(self) -> bytes:
        data = self._written.getvalue()
        self._written.seek(0)
        self._written.truncate()
        return data


class Unseekable:
    """A file that only takes writes, so a muxer can't go back to bytes that have been sent."""

    def __init__(self, file: io.BytesIO) -> None:
        self.write = file.write


def nearest(wanted: int, valid: Iterable[int]) -> int:
    return min(valid, key=lambda value: (abs(value - wanted), -value))
