"""The body of a request for speech, by Kova's rules and with Kova's messages."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from bridge.audio.containers import OPUS_RATES
from bridge.audio.formats import HIGHEST_RATE, LOWEST_RATE, Encoding
from bridge.speech.encoding import Output
from bridge.values import COLDEST, HOTTEST
from bridge.web.bodies import Invalid


class Offer(NamedTuple):
    default: Output
    rates: Sequence[int] = range(LOWEST_RATE, HIGHEST_RATE + 1)
    kbps: range | None = None


OFFERS = {
    "mp3": Offer(Output("mp3", 32_000, kbps=128), range(16_000, 48_001), range(32, 321)),
    "wav": Offer(Output("wav", 32_000)),
    "pcm": Offer(Output("raw", 32_000)),
    "linear16": Offer(Output("wavs", 32_000)),
    "opus": Offer(Output("opus", 48_000, kbps=64), OPUS_RATES, range(32, 193)),
    "mulaw": Offer(Output("raw", 8_000, Encoding.MULAW), [8_000]),
    "alaw": Offer(Output("raw", 8_000, Encoding.ALAW), [8_000]),
}
ALIASES = {
    **dict.fromkeys(("linear_pcm", "linear-pcm"), "linear16"),
    **dict.fromkeys(("pcm_s16le", "raw"), "pcm"),
    **dict.fromkeys(("mu-law", "ulaw", "u-law", "μ-law"), "mulaw"),
    "a-law": "alaw",
}


class ResponseFormat(Struct, forbid_unknown_fields=True):
    encoding: str = "mp3"
    sample_rate: int | None = None
    bitrate: int | str | None = None

    def output(self) -> Output:
        name = self.encoding.strip().casefold()  # which also makes the micro sign a mu
        name = ALIASES.get(name, name)
        if (offer := OFFERS.get(name)) is None:
            raise self._refusal(f"Unsupported audio encoding: {self.encoding}")
        return offer.default._replace(rate=self._rate(name, offer), kbps=self._kbps(name, offer))

    def _rate(self, name: str, offer: Offer) -> int:
        rate = offer.default.rate if self.sample_rate is None else self.sample_rate
        if rate in offer.rates:
            return rate
        first, last = offer.rates[0], offer.rates[-1]
        if first == last:
            raise self._refusal(f"{name} audio requires an {first} Hz sample rate")
        if isinstance(offer.rates, range):
            raise self._refusal(f"{name} audio sample_rate must be between {first} and {last} Hz")
        others = ", ".join(map(str, offer.rates[:-1]))
        raise self._refusal(f"{name} audio sample_rate must be one of {others}, or {last} Hz")

    def _kbps(self, name: str, offer: Offer) -> int:
        if self.bitrate is None:
            return offer.default.kbps
        if offer.kbps is None:
            raise self._refusal(f"{name} audio does not support a bitrate option")
        if not (number := re.fullmatch(r"(-?\d{1,18})k?", str(self.bitrate).strip().lower())):
            raise self._refusal(f"Invalid {name} audio bitrate: {self.bitrate}")
        if (kbps := int(number[1])) not in offer.kbps:
            span = f"{offer.kbps[0]}kbps and {offer.kbps[-1]}kbps"
            raise self._refusal(f"{name} audio bitrate must be between {span}")
        return kbps

    def _refusal(self, cause: str) -> Invalid:
        return Invalid(f"Value error, {cause}", ["body", "response_format", "encoding"], given=self)


class SpeechRequest(Struct, forbid_unknown_fields=True):
    text: str
    voice: str
    response_format: ResponseFormat | str = "mp3"
    timestamps: bool = False
    temperature: float | None = None
    normalize_text: bool = False  # ignored: text is always prepared

    def output(self) -> Output:
        asked = self.response_format
        return (ResponseFormat(asked) if isinstance(asked, str) else asked).output()

    def checked_temperature(self) -> float | None:
        if (given := self.temperature) is None or COLDEST <= given <= HOTTEST:
            return given
        side, bound = ("less", HOTTEST) if given > HOTTEST else ("greater", COLDEST)
        message = f"Input should be {side} than or equal to {bound}"
        raise Invalid(message, ["body", "temperature"], f"{side}_than_equal", given)
