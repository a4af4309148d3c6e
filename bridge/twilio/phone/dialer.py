import asyncio
import secrets
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from urllib.parse import urlencode
from xml.etree import ElementTree

import aiohttp
from twilio.request_validator import RequestValidator
from yarl import URL

from bridge.errors import BridgeError
from bridge.tasks import now
from bridge.twilio.phone.ear import BYTES_PER_S, Recording
from bridge.twilio.phone.handset import ACCOUNT_SID, FRAME_S, Handset

WEBHOOK_S = 15
MOST_DOCUMENTS = 50
PARAMETER_CHARS = 500
QUIET_S = 0.7  # longer than the wait between one step's prompt and the next's
KEY_S = 0.05


class Unanswered(BridgeError):
    """A webhook failed, which ends a real call with Twilio's error message."""


@dataclass(frozen=True)
class Phone:
    """It signs as Twilio if it has `auth_token`, and otherwise presents `admin_token`."""

    base_url: str
    admin_token: str | None = None
    auth_token: str | None = None
    public_url: str | None = None
    buffer_ms: int = 60

    async def call(
        self,
        target: Mapping[str, str] | str,
        keys: str = "",
        call_sid: str | None = None,
        form: Mapping[str, str] | None = None,
        longest_s: float = 60,
    ) -> Recording:
        """Press each comma-separated group of `keys` after a prompt, and listen to the end."""
        async with self.dial(target, call_sid, form) as line:
            try:
                async with asyncio.timeout(longest_s):
                    for group in filter(None, keys.replace(" ", "").split(",")):
                        await line.until_quiet()
                        await line.press(group)
                    await line.ended()
            except TimeoutError:
                await line.hang_up()
            return await line.ended()

    @asynccontextmanager
    async def dial(
        self,
        target: Mapping[str, str] | str,
        call_sid: str | None = None,
        form: Mapping[str, str] | None = None,
    ) -> AsyncIterator["Dialled"]:
        """`target` is the webhook's query, or its whole URL. Leaving the block drops the line."""
        origin = self.public_url or self.base_url
        url = target if isinstance(target, str) else f"{origin}/twilio/voice?{urlencode(target)}"
        # Twilio's requests don't share connections, so each may reach another instance.
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(force_close=True)
        ) as session:
            line = Dialled(self, session, url, call_sid or f"CA{secrets.token_hex(16)}", form or {})
            try:
                yield line
            finally:
                await line.aclose()

    def credentials(self, url: str, fields: Mapping[str, str]) -> dict[str, str]:
        if self.auth_token:
            return {
                "x-twilio-signature": RequestValidator(self.auth_token).compute_signature(
                    url, fields
                )
            }
        return {"authorization": f"Bearer {self.admin_token}"} if self.admin_token else {}

    def delivered(self, url: str) -> URL:
        """Where a public URL really is, as a proxy would know."""
        path = url.replace("ws", "http", 1) if url.startswith("ws") else url
        return URL(self.base_url + URL(path, encoded=True).raw_path_qs, encoded=True)


class Dialled:
    """A call in progress, which follows the bridge's TwiML until that ends it."""

    def __init__(
        self,
        phone: Phone,
        session: aiohttp.ClientSession,
        url: str,
        sid: str,
        form: Mapping[str, str],
    ) -> None:
        self.sid = sid
        self.recording = Recording(sid)
        self.handset: Handset | None = None
        self._phone = phone
        self._session = session
        self._fields = {
            "AccountSid": ACCOUNT_SID,
            "CallSid": sid,
            "CallStatus": "ringing",
            "Direction": "inbound",
            "From": "+15550123",
            "FromCity": "",
            "To": "+15550199",
            **form,
        }
        self._answered_bytes = 0
        self._following = asyncio.create_task(self._follow(url))

    async def press(self, keys: str) -> None:
        await self._until(lambda: self.handset is not None)
        self._answered_bytes = self._played_bytes()
        for key in keys:
            if self.handset:
                await self.handset.send("dtmf", track="inbound_track", digit=key)
                await asyncio.sleep(KEY_S)

    async def until_heard(self, seconds: float) -> None:
        await self._until(lambda: self._played_bytes() >= seconds * BYTES_PER_S)

    async def until_quiet(self) -> None:
        """Until the bridge has said something since the last key, and has stopped."""

        def is_quiet() -> bool:
            ear = self.handset and self.handset.ear
            spoke = len(self.recording.audio) > self._answered_bytes
            return bool(
                spoke and ear and ear.is_between_sentences and 0 < ear.dry_at < now() - QUIET_S
            )

        await self._until(is_quiet)

    async def hang_up(self) -> None:
        self._fields["CallStatus"] = "completed"
        if self.handset:
            await self.handset.stop()

    async def ended(self) -> Recording:
        await asyncio.shield(self._following)
        return self.recording

    async def aclose(self) -> None:
        self._following.cancel()
        await asyncio.wait([self._following])

    def _played_bytes(self) -> int:
        return len(self.recording.audio) - (
            self.handset.ear.unplayed_bytes(now()) if self.handset else 0
        )

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not (condition() or self._following.done()):
            await asyncio.sleep(FRAME_S)

    async def _follow(self, first_url: str) -> None:
        recording = self.recording
        url: str | None = first_url
        try:
            for _ in range(MOST_DOCUMENTS):
                if url is None:
                    break
                url = await self._obey(await self._fetch(url))
            else:
                raise Unanswered("the TwiML goes round in circles")
        except Unanswered as error:
            recording.ending, recording.detail = "refused", str(error)
        if self._fields["CallStatus"] == "completed":
            recording.ending = "left"
        recording.ending = recording.ending or "hangup"

    async def _fetch(self, url: str) -> ElementTree.Element:
        try:
            async with self._session.post(
                self._phone.delivered(url),
                data=self._fields,
                headers=self._phone.credentials(url, self._fields),
                timeout=aiohttp.ClientTimeout(total=WEBHOOK_S),
            ) as response:
                body = await response.text()
            if response.status != 200 or response.content_type != "text/xml":
                raise Unanswered(f"HTTP {response.status}: {body[:500]}")
            return ElementTree.fromstring(body)
        except (aiohttp.ClientError, OSError, ElementTree.ParseError) as error:
            raise Unanswered(
                f"no TwiML from {self._phone.base_url}: {type(error).__name__}"
            ) from None

    async def _obey(self, response: ElementTree.Element) -> str | None:
        """Run a document's verbs, and return the URL of the next one."""
        if self._fields["CallStatus"] == "completed":
            return None
        self._fields["CallStatus"] = "in-progress"
        for verb in response:
            match verb.tag:
                case "Connect" if (stream := verb.find("Stream")) is not None:
                    await self._stream(stream)
                    if action := verb.get("action"):
                        return action
                case "Redirect":
                    return verb.text
                case "Pause":
                    await asyncio.sleep(int(verb.get("length", 1)))
                case "Say":
                    self.recording.ending, self.recording.detail = "apology", verb.text or ""
                case "Dial":
                    self.recording.ending, self.recording.detail = "transfer", verb.text or ""
                    break
                case "Hangup" | "Reject":
                    break
                case _:
                    raise Unanswered(f"<{verb.tag}> is not a verb that this phone knows")
        return None

    async def _stream(self, stream: ElementTree.Element) -> None:
        url = stream.get("url", "")
        parameters = {each.get("name", ""): each.get("value", "") for each in stream}
        is_local = self._phone.base_url.startswith("http:") and not self._phone.public_url
        if "?" in url or not url.startswith(("wss://", "ws://") if is_local else "wss://"):
            raise Unanswered("a stream's URL must be wss:// with no query string")
        if any(len(name + value) >= PARAMETER_CHARS for name, value in parameters.items()):
            raise Unanswered(f"a stream's parameter must be under {PARAMETER_CHARS} characters")
        headers = self._phone.credentials(url, {}) if self._phone.auth_token else {}
        with suppress(aiohttp.ClientError, OSError):  # Twilio goes on to the action
            async with self._session.ws_connect(
                self._phone.delivered(url), headers=headers
            ) as socket:
                self.recording.streams += 1
                self.handset = Handset(socket, self.recording, self._phone.buffer_ms / 1000)
                try:
                    await self.handset.run(parameters)
                finally:
                    self.handset = None
