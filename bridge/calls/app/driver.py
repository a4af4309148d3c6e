import ssl

import aiohttp

from bridge.calls.app.conversation import Conversation
from bridge.calls.app.link import CLOSE_S, Link
from bridge.calls.app.recordings import Recordings
from bridge.calls.call import Call
from bridge.calls.plan import Ending, Plan
from bridge.errors import InputError
from bridge.settings import Settings
from bridge.settings.tokens import derived_key
from bridge.speech.voices import Voices
from bridge.tasks import Tasks


class AppDriver:
    """Hands calls to the apps that `bridge.toml` names."""

    def __init__(self, settings: Settings, voices: Voices, session: aiohttp.ClientSession) -> None:
        self._settings = settings
        self._apps = settings.config.apps
        self._voices = voices
        self._recordings = Recordings(session)
        self._links = Tasks()  # they outlive their calls, so that a slow close delays no hang-up
        secure = [name for name, app in self._apps.items() if app.url.startswith("wss:")]
        self._tls = dict.fromkeys(secure, ssl.create_default_context()) if secure else {}

    def check(self, plan: Plan) -> None:
        if plan.target not in self._apps:
            known = ", ".join(self._apps) or "none (name them in bridge.toml)"
            raise InputError(f"Unknown app {plan.target[:80]!r}. Apps: {known}")
        if plan.voice:
            self._voices.resolve(plan.voice)

    def prepare(self, plan: Plan) -> None:
        """Only the app knows its first words."""

    def fallback_number(self, plan: Plan) -> str | None:
        return app.fallback if (app := self._apps.get(plan.target)) else None

    async def drive(self, call: Call) -> Ending:
        name = call.plan.target
        app = self._apps[name]
        call.voice = call.voice or app.voice
        link = await Link.open(app.url, self._secret(name), self._tls.get(name))
        self._links.spawn(link.keep_writing())
        try:
            return await Conversation(call, link, self._voices, self._recordings).run()
        finally:
            link.close()

    async def aclose(self) -> None:
        await self._links.aclose(CLOSE_S)
        await self._recordings.aclose()

    def _secret(self, name: str) -> str:
        if variable := self._apps[name].secret_env:
            return self._settings.environ[variable].strip()
        return derived_key(self._settings.admin_token, f"app:{name}")
