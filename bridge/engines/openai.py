"""Any server with OpenAI's `/audio/speech` route."""

from collections.abc import AsyncGenerator, Mapping

import structlog

from bridge.audio import wav
from bridge.engines.base import (
    Audio,
    BadRequest,
    Busy,
    EngineError,
    Event,
    KeyStatus,
    Refused,
    Request,
    Sent,
    UnknownVoice,
)
from bridge.engines.http import open_session, reaching
from bridge.engines.turns import Seats

log = structlog.get_logger()

KEY_PROBLEMS = {401: "rejected", 402: "out of credits", 403: "not allowed"}
TRANSIENT = (408, 409)


class OpenAICompatible:
    first_audio_s = 2.0
    patience_s = 30.0
    reroutes = False

    def __init__(
        self,
        name: str,
        url: str,
        model: str,
        voices: list[str],
        locale: str,
        key: str | None,
        slots: int,
    ) -> None:
        self.name = name
        self.locale = locale
        self.catalog: Mapping[str, str] | None = dict.fromkeys(voices, locale)
        self._voices = voices
        self._url = url.rstrip("/") + "/audio/speech"
        self._model = model
        self._headers = {"Authorization": f"Bearer {key.strip()}"} if key else {}
        self._seats = Seats(slots)
        self._problem: str | None = None

    async def start(self) -> None:
        """Such servers share no route that would prove a key for free."""
        self._session = open_session()

    async def aclose(self) -> None:
        if hasattr(self, "_session"):
            await self._session.close()

    async def synthesize(self, request: Request) -> AsyncGenerator[Event, None]:
        if request.voice.name not in self._voices:
            raise UnknownVoice(request.voice.name, self._voices)
        body: dict[str, object] = {
            "model": self._model,
            "input": request.text,
            "voice": request.voice.name,
            "response_format": "wav",  # unlike `pcm`, it says what its rate is
        }
        if request.voice.speed is not None:
            body["speed"] = request.voice.speed
        reader, is_mute = wav.Reader(), True
        try:
            async with self._seats.take(request.urgency):
                yield Sent()
                with reaching(self.name):
                    async with self._session.post(
                        self._url, json=body, headers=self._headers, allow_redirects=False
                    ) as response:
                        self._check_status(response.status)
                        async for data in response.content.iter_any():
                            if (audio := reader.feed(data)) and reader.format:
                                is_mute = False
                                yield Audio(audio, reader.format)
            reader.finish()
        except wav.BadWav as error:
            raise EngineError(f"{self.name} sent bad audio: {error}") from None
        if is_mute:
            raise EngineError(f"{self.name} sent no audio")

    def keys(self) -> list[KeyStatus]:
        label = "key 1" if self._headers else "no key"
        return [KeyStatus(label, self._problem, self._seats.count, self._seats.taken)]

    def _check_status(self, status: int) -> None:
        if status == 200:
            self._problem = None
            return
        if (problem := KEY_PROBLEMS.get(status)) and problem != self._problem:
            self._problem = problem
            log.error("an engine refuses its key", engine=self.name, problem=problem)
        message = f"{self.name} answered HTTP {status}"
        if status == 429:
            raise Busy(message)
        if 400 <= status < 500 and status not in TRANSIENT:
            raise (Refused if problem else BadRequest)(message)
        raise EngineError(message)
