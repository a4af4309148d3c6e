"""Vapi's custom voice."""

from typing import TypedDict

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response

from bridge.audio.formats import HIGHEST_RATE, LOWEST_RATE, Encoding, Format
from bridge.web import access
from bridge.web.bodies import Invalid, read_json
from bridge.web.services import services_of
from bridge.web.streamed import Streamed

PATH = "/v1/tts/integrations/vapi"
DEFAULT_RATE = 24_000
NAME_CHARS = 200


class SomeObject(TypedDict):
    pass


class SomeArray(Struct, array_like=True):
    pass


# Unlike `object`, it leaves what is inside unbuilt, which for megabytes would hold the loop.
AnyValue = str | int | float | bool | SomeObject | SomeArray | None


class AssistantVoice(Struct, rename="camel"):
    voice_id: AnyValue = None


class Assistant(Struct):
    voice: AssistantVoice | str | None = None


class Message(Struct, rename="camel"):
    """The conversation that comes with it is skipped unread. Other types have other fields."""

    type: str
    text: AnyValue = None
    sample_rate: AnyValue = None
    voice_id: AnyValue = None
    assistant: Assistant | None = None

    def voice(self) -> str | None:
        configured = self.assistant and self.assistant.voice
        names = self.voice_id, isinstance(configured, AssistantVoice) and configured.voice_id
        return next((name[:NAME_CHARS] for name in names if name and isinstance(name, str)), None)

    def format(self) -> Format:
        rate = DEFAULT_RATE if self.sample_rate is None else self.sample_rate
        if not (
            isinstance(rate, int | float) and LOWEST_RATE <= rate <= HIGHEST_RATE and rate % 1 == 0
        ):
            cause = f"sampleRate must be a whole number from {LOWEST_RATE} to {HIGHEST_RATE}"
            raise Invalid(cause, ["body", "message", "sampleRate"])
        return Format(Encoding.PCM, int(rate))


class Body(Struct):
    message: Message


async def voice_request(request: Request) -> Response:
    message = (await read_json(request, Body)).message
    if message.type != "voice-request":
        return Response()
    if not isinstance(message.text, str):
        raise Invalid("text must be a string", ["body", "message", "text"])
    speech = services_of(request).speech
    speaker = speech.voices.resolve(request.query_params.get("voice") or message.voice())
    narration = speech.narrate(message.text, speaker, message.format(), "vapi")
    return Streamed(narration.clip(), "application/octet-stream")


routes = [access.route(PATH, ["POST"], access.token, voice_request)]
