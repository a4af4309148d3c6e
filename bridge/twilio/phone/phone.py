import asyncio
import secrets
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from urllib.parse import urlencode, urljoin
from xml.etree import ElementTree

import aiohttp
from twilio.request_validator import RequestValidator
from yarl import URL

from bridge.errors import BridgeError
from bridge.tasks import now
from bridge.twilio.phone.ear import BYTES_PER_S, Recording
from bridge.twilio.phone.handset import ACCOUNT_SID, FRAME_S, Handset

TIMEOUT = aiohttp.ClientTimeout(total=15)  # for a webhook or a handshake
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
        line = Dialled(self, url, call_sid or f"CA{secrets.token_hex(16)}", form or {})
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
        """Where a public URL really is, as a proxy would know. Nothing goes anywhere else."""
        address = url.replace("ws", "http", 1) if url.startswith("ws") else url
        if self.public_url and not address.startswith(f"{self.public_url}/"):
            raise Unanswered(f"{url.partition('?')[0]} is not under {self.public_url}")
        return URL(self.base_url + URL(address, encoded=True).raw_path_qs, encoded=True)


class Dialled:
    """A call in progress, which follows the bridge's TwiML until that ends it."""

    def __init__(self, phone: Phone, url: str, sid: str, form: Mapping[str, str]) -> None:
        self.sid = sid
        self.recording = Recording(sid)
        self.handset: Handset | None = None
        self.handset_class = Handset  # for the streams still to open
        self._phone = phone
        self._carrier: aiohttp.ClientSession | None = None
        self._silent_since = 0.0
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

    async def reset(self) -> None:
        """Break the stream, with no `stop` and no closing handshake. The caller is still there."""
        if self.handset and self._carrier:
            self.handset.reads = True
            await self._carrier.close()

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
                following = await self._obey(await self._fetch(url))
                url = following and urljoin(url, following)
            else:
                raise Unanswered("the TwiML goes round in circles")
        except Unanswered as error:
            recording.ending, recording.detail = "refused", str(error)
        if self._fields["CallStatus"] == "completed":
            recording.ending = "left"
        recording.ending = recording.ending or "hangup"

    async def _fetch(self, url: str) -> ElementTree.Element:
        try:
            # Twilio's requests don't share connections, so each may reach another instance.
            async with aiohttp.request(
                "POST",
                self._phone.delivered(url),
                data=self._fields,
                headers=self._phone.credentials(url, self._fields),
                timeout=TIMEOUT,
            ) as response:
                body = await response.text()
            if response.status != 200:
                raise Unanswered(f"HTTP {response.status}: {body[:500]}")
            if response.content_type != "text/xml":
                raise Unanswered(f"HTTP 200 with {response.content_type}, not text/xml")
            return ElementTree.fromstring(body)
        except (aiohttp.ClientError, OSError, ElementTree.ParseError) as error:
            raise Unanswered(
                f"no TwiML from {self._phone.base_url}: {type(error).__name__}"
            ) from None

    async def _obey(self, response: ElementTree.Element) -> str | None:
        """Run a document's verbs, and return the URL of the next one."""
        if response.tag != "Response":
            raise Unanswered(f"TwiML starts with <Response>, not <{response.tag}>")
        for verb in response:
            if self._fields["CallStatus"] == "completed":
                break
            self._fields["CallStatus"] = "in-progress"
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
                    number = "".join(verb.itertext()).strip()
                    self.recording.ending, self.recording.detail = "transfer", number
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
        address = self._phone.delivered(url)
        with suppress(aiohttp.ClientError, OSError):  # Twilio goes on to the action
            async with (
                aiohttp.ClientSession(timeout=TIMEOUT) as self._carrier,
                self._carrier.ws_connect(address, headers=headers) as socket,
            ):
                if self._fields["CallStatus"] != "completed":
                    await self._listen(socket, parameters)

    async def _listen(
        self, socket: aiohttp.ClientWebSocketResponse, parameters: dict[str, str]
    ) -> None:
        self.recording.streams += 1
        self.handset = self.handset_class(socket, self.recording, self._phone.buffer_ms / 1000)
        ear = self.handset.ear
        ear.silent_since = self._silent_since or now()
        try:
            await self.handset.run(parameters)
        finally:
            self.handset = None
            self._silent_since = ear.dry_at or ear.silent_since
