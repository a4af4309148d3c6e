"""The bodies and frames that Kova accepts. Pydantic words the errors, as it does at Kova."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

ALIASES = {
    "linear_pcm": "linear16",
    "linear-pcm": "linear16",
    "pcm_s16le": "pcm",
    "raw": "pcm",
    "mu-law": "mulaw",
    "ulaw": "mulaw",
    "u-law": "mulaw",
    "μ-law": "mulaw",
    "a-law": "alaw",
}
DEFAULT_RATES = dict.fromkeys(("mp3", "wav", "pcm", "linear16"), 32000) | {
    "opus": 48000,
    "mulaw": 8000,
    "alaw": 8000,
}
KBPS = {"mp3": (128, 320), "opus": (64, 192)}  # the default and the most

Temperature = Annotated[float, Field(ge=0.5, le=3)] | None


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class ResponseFormat(Strict):
    encoding: str = "mp3"
    sample_rate: int | None = None
    bitrate: str | int | None = None

    @model_validator(mode="after")
    def resolve(self):
        name = ALIASES.get(self.encoding.lower(), self.encoding.lower())
        if name not in DEFAULT_RATES:
            raise ValueError(f"Unsupported audio encoding: {self.encoding}")
        self.encoding = name
        if self.sample_rate is None:
            self.sample_rate = DEFAULT_RATES[name]
        check_rate(name, self.sample_rate)
        self.bitrate = resolve_bitrate(name, self.bitrate)
        return self


def check_rate(name, rate):
    lowest = 16000 if name == "mp3" else 8000
    if name in ("mulaw", "alaw") and rate != 8000:
        raise ValueError(f"{name} audio requires an 8000 Hz sample rate")
    if name == "opus" and rate not in (8000, 12000, 16000, 24000, 48000):
        raise ValueError(
            "opus audio sample_rate must be one of 8000, 12000, 16000, 24000, or 48000 Hz"
        )
    if not lowest <= rate <= 48000:
        raise ValueError(f"{name} audio sample_rate must be between {lowest} and 48000 Hz")


def resolve_bitrate(name, bitrate):
    if name not in KBPS:
        if bitrate is not None:
            raise ValueError(f"{name} audio does not support a bitrate option")
        return None
    default, most = KBPS[name]
    kbps = str(default if bitrate is None else bitrate).lower().removesuffix("k")
    if not kbps.isdecimal():
        raise ValueError(f"Invalid {name} audio bitrate: {bitrate}")
    if not 32 <= int(kbps) <= most:
        raise ValueError(f"{name} audio bitrate must be between 32kbps and {most}kbps")
    return f"{int(kbps)}k"


def shorthand(value):
    return {"encoding": value} if isinstance(value, str) else value


class Speech(Strict):
    text: str
    voice: str
    response_format: Annotated[ResponseFormat, BeforeValidator(shorthand)] = ResponseFormat()
    timestamps: bool = False
    temperature: Temperature = None
    normalize_text: bool = False


class VapiMessage(BaseModel):
    type: str
    text: str = ""
    sampleRate: Annotated[int, Field(ge=8000, le=48000)] = 24000


class Vapi(BaseModel):
    message: VapiMessage


class Config(Strict):
    voice_id: str
    model_id: Literal["default"]
    timestamps: bool = False
    temperature: Temperature = None
    response_format: ResponseFormat = ResponseFormat(encoding="pcm")


class Frame(Strict):
    context_id: str | None = None


class StartContext(Frame):
    start_context: Config


class SendText(Frame):
    send_text: str


class Flush(Frame):
    flush: Literal[True]
    flush_id: str | None = None


class CloseContext(Frame):
    close_context: Literal[True]


FRAMES = {
    "start_context": StartContext,
    "send_text": SendText,
    "flush": Flush,
    "close_context": CloseContext,
}


def parse_frame(frame):
    for key, kind in FRAMES.items():
        if isinstance(frame, dict) and key in frame:
            return kind.model_validate(frame)
    raise ValueError(f"expected an object with one of {', '.join(FRAMES)}")


def detail(error):
    """The `detail` of a 422."""
    problems = []
    for problem in error.errors():
        where = ["body", *problem["loc"]]
        if where[-1] == "response_format" and problem["type"] == "value_error":
            where.append("encoding")
        given = None if problem["type"] == "json_invalid" else problem["input"]
        problems.append(
            {"type": problem["type"], "loc": where, "msg": problem["msg"], "input": given}
        )
    return problems
