"""From any `Format` to any other, as the audio arrives."""

import audioop

import numpy as np
import soxr
from numpy.typing import NDArray

from bridge.audio.formats import Encoding, Format

EXPAND = {Encoding.MULAW: audioop.ulaw2lin, Encoding.ALAW: audioop.alaw2lin}
COMPRESS = {Encoding.MULAW: audioop.lin2ulaw, Encoding.ALAW: audioop.lin2alaw}


class Converter:
    """Converts one utterance. However its bytes are cut, the same whole samples come out."""

    def __init__(self, source: Format, target: Format) -> None:
        self.source = source
        self.target = target
        self._half_sample = b""
        self._resampler = None
        if source.rate != target.rate:
            # In floats, because soxr dithers integers, and then silence is no longer silent.
            self._resampler = soxr.ResampleStream(source.rate, target.rate, 1, "float32", "HQ")

    def feed(self, data: bytes) -> bytes:
        data, self._half_sample = self._half_sample + data, b""
        if len(data) % self.source.sample_bytes:
            data, self._half_sample = data[:-1], data[-1:]
        return data if self.source == self.target else self._convert(data, last=False)

    def flush(self) -> bytes:
        """End the utterance, and return the last syllable that the resampler was holding."""
        self._half_sample = b""
        if self._resampler is None:
            return b""
        tail = self._convert(b"", last=True)
        self._resampler.clear()
        return tail

    def _convert(self, data: bytes, *, last: bool) -> bytes:
        samples = to_samples(data, self.source.encoding)
        if self._resampler is not None:
            samples = self._resampler.resample_chunk(samples, last)
        return from_samples(samples, self.target.encoding)


def convert(data: bytes, source: Format, target: Format) -> bytes:
    converter = Converter(source, target)
    return converter.feed(data) + converter.flush()


def to_samples(data: bytes, encoding: Encoding) -> NDArray[np.float32]:
    """Linear samples on the 16-bit scale. A last half sample is left out."""
    pcm = data if encoding is Encoding.PCM else EXPAND[encoding](data, 2)
    return np.frombuffer(pcm, "<i2", len(pcm) // 2).astype(np.float32)


def from_samples(samples: NDArray[np.float32], encoding: Encoding) -> bytes:
    # A peak that overshoots must flatten: wrapped around, it would be a loud click.
    pcm = samples.round().clip(-32768, 32767).astype("<i2").tobytes()
    return pcm if encoding is Encoding.PCM else COMPRESS[encoding](pcm, 2)
