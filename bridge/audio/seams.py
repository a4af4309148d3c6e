import numpy as np

from bridge.audio.convert import from_samples, to_samples
from bridge.audio.formats import Encoding

BLEND_SAMPLES = 48  # 2 ms at 24 kHz


class Seams:
    """Joins PCM clips that were rendered apart. A step from one to the next would be a click."""

    def __init__(self) -> None:
        self._half_sample = b""
        self._last_sample = b""
        self._step_from = 0.0
        self._blended = BLEND_SAMPLES

    def start_clip(self) -> None:
        self._half_sample = b""  # carried over, it would turn the whole clip into noise
        if self._last_sample:
            self._step_from, self._blended = to_samples(self._last_sample, Encoding.PCM)[0], 0

    def feed(self, pcm: bytes) -> bytes:
        pcm = self._half_sample + pcm
        whole = len(pcm) // 2 * 2
        pcm, self._half_sample = pcm[:whole], pcm[whole:]
        if count := min(BLEND_SAMPLES - self._blended, whole // 2):
            head = to_samples(pcm[: count * 2], Encoding.PCM)
            weight = (np.arange(count, dtype=np.float32) + self._blended + 1) / BLEND_SAMPLES
            head += (self._step_from - head) * (1 - weight)
            pcm = from_samples(head, Encoding.PCM) + pcm[count * 2 :]
            self._blended += count
        self._last_sample = pcm[-2:] or self._last_sample
        return pcm
