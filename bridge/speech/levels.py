import math

from bridge.audio.formats import Format
from bridge.audio.loudness import rms
from bridge.engines.base import Voice

ENOUGH_S = 30.0
FEWEST_S = 0.3  # less may be only the breath before the first word
USUAL_RMS = 0.1  # -20 dBFS, for a voice that has not been heard yet
MOST_GAIN = 4.0


class Levels:
    """How loud each voice is, so that its fallback can match it."""

    def __init__(self) -> None:
        self._heard: dict[str, tuple[float, float]] = {}  # energy and seconds

    def observe(self, voice: Voice, chunks: list[bytes], format: Format) -> None:
        energy, heard_s = self._heard.get(str(voice), (0.0, 0.0))
        if chunks and heard_s < ENOUGH_S:
            audio = b"".join(chunks)
            seconds = format.seconds(len(audio))
            self._heard[str(voice)] = energy + rms(audio, format) ** 2 * seconds, heard_s + seconds

    def gain(self, source: Voice, target: Voice, opening: bytes, format: Format) -> float:
        """What to multiply `source` by. If it has not been heard yet, its `opening` is measured."""
        wanted = self._level(target) or USUAL_RMS
        telling = format.seconds(len(opening)) > FEWEST_S
        present = self._level(source) or (telling and rms(opening, format)) or USUAL_RMS
        return min(max(wanted / present, 1 / MOST_GAIN), MOST_GAIN)

    def _level(self, voice: Voice) -> float:
        energy, heard_s = self._heard.get(str(voice), (0.0, 0.0))
        return math.sqrt(energy / heard_s) if heard_s > FEWEST_S else 0.0
