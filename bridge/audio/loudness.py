import numpy as np

from bridge.audio.convert import from_samples, to_samples
from bridge.audio.formats import Format

FULL_SCALE = 32768


def rms(data: bytes, format: Format) -> float:
    """From 0 for silence to 1 for a square wave at full scale."""
    samples = to_samples(data, format.encoding)
    return float(np.sqrt(np.square(samples).mean())) / FULL_SCALE if samples.size else 0.0


def amplify(data: bytes, format: Format, gain: float) -> bytes:
    """Scale whole samples. Peaks past full scale are clipped."""
    if gain == 1:
        return data
    return from_samples(to_samples(data, format.encoding) * np.float32(gain), format.encoding)
