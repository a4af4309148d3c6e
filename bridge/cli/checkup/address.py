"""Whether BRIDGE_PUBLIC_URL leads to this bridge.

No token is sent, since the address may be a stranger's. The proof is a ticket for a silent call,
sealed in the store: only a bridge with this store and this admin token can act on it.
"""

import asyncio
import html
import re
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import aiohttp
import msgspec
from twilio.request_validator import RequestValidator

from bridge import limits
from bridge.calls.handoffs import Handoffs
from bridge.calls.plan import Plan
from bridge.cli.checkup.configuration import is_exposed
from bridge.cli.checkup.report import Report
from bridge.engines.http import read_at_most
from bridge.settings import Settings
from bridge.store.base import Store
from bridge.store.sealed import Sealed
from bridge.web.twilio import STREAM_PATH, VOICE_PATH, stream_url

ANSWER_S = 15
POINT_IT = "Start `bridge serve`, and point the proxy or tunnel at its port."


class Fault(Exception):
    def __init__(self, finding: str, fix: str) -> None:
        self.finding = finding
        self.fix = fix


class Readiness(msgspec.Struct):
    status: str


class Address:
    def __init__(self, settings: Settings, session: aiohttp.ClientSession, report: Report) -> None:
        self.may_be_another_bridge = False
        self._settings = settings
        self._url = settings.public_url
        if is_exposed(self._url):
            self._url = re.sub(r"//[^/]*@", "//", self._url)  # a proxy's password
        self._session = session
        self._report = report

    async def check(self, store: Store | None) -> None:
        report, admin_token = self._report, self._settings.admin_token
        if not self._url:
            report.skip("There is no BRIDGE_PUBLIC_URL to try.")
            return
        try:
            await self._check_ready()
            if is_exposed(self._url):
                report.skip("The rest takes secrets, which are not sent over plain http://.")
            elif store is None or not admin_token:
                report.skip("Telling which bridge that is takes the store and the admin token.")
            else:
                with report.noting("The store"):
                    await self._check_stream(Handoffs(Sealed(store, admin_token)))
                    await self._check_signature()
        except Fault as fault:
            report.problem(fault.finding, fault.fix)

    async def _check_ready(self) -> None:
        status, body = await self._ask("GET", f"{self._url}/readyz")
        state = None
        with suppress(ValueError, RecursionError):
            state = msgspec.json.decode(body, type=Readiness).status
        if status == 503 and state in ("full", "draining", "overloaded"):
            self.may_be_another_bridge = True
            raise Fault(
                f"The bridge at {self._url} is {state}, and turns calls away.",
                "Wait for its restart to end, or add instances.",
            )
        if 300 <= status < 400:
            raise Fault(
                f"{self._url} redirects (HTTP {status}).",
                "Set BRIDGE_PUBLIC_URL to the final address, with no sign-in page before it.",
            )
        if (status, state) != (200, "ready"):
            raise Fault(f"{self._url} answers (HTTP {status}), but not as a bridge.", POINT_IT)
        self.may_be_another_bridge = True
        over = "HTTPS, with a valid certificate" if self._url.startswith("https") else "HTTP"
        self._report.ok(f"{self._url} answers over {over}.")

    async def _check_stream(self, handoffs: Handoffs) -> None:
        sid = new_sid()
        ticket = await handoffs.issue(Plan(kind="say", target="", sid=sid))
        start = {"streamSid": sid, "callSid": sid, "customParameters": {"ticket": ticket}}
        try:
            async with (
                self._reaching(),
                self._session.ws_connect(stream_url(self._url)) as socket,
            ):
                await socket.send_json({"event": "start", "start": start})
                async for _ in socket:  # with nothing to say, the bridge hangs up
                    pass
        finally:
            unused = await handoffs.redeem(ticket, sid)
        if unused:
            raise Fault(
                f"{self._url} is not this bridge: whatever answers there does not use this store.",
                "Correct BRIDGE_PUBLIC_URL, or run this where the bridge runs, with the same"
                " BRIDGE_DATA_DIR or REDIS_URL.",
            )
        self.may_be_another_bridge = False
        if not ((plan := await handoffs.load(sid)) and plan.ending):
            raise Fault(
                f"The bridge at {self._url} uses this store, but did not take the call.",
                "Restart it if BRIDGE_ADMIN_TOKEN has changed. Otherwise its log says why.",
            )
        self._report.ok("It is this bridge, and it took a silent call over a WebSocket.")

    async def _check_signature(self) -> None:
        if not (auth_token := self._settings.twilio_auth_token):
            self._report.skip("TWILIO_AUTH_TOKEN is not set, so calls from Twilio are refused.")
            return
        url, form = f"{self._url}{VOICE_PATH}?say=", {"CallSid": new_sid()}
        signature = RequestValidator(auth_token).compute_signature(url, form)
        status, body = await self._ask("POST", url, form, {"x-twilio-signature": signature})
        restart = "Restart the bridge with this TWILIO_AUTH_TOKEN and BRIDGE_PUBLIC_URL"
        if status != 200:
            raise Fault(
                f"A webhook signed as Twilio signs it was refused (HTTP {status}).",
                f"{restart}, and have the proxy pass on the path, query and X-Twilio-Signature.",
            )
        if f'"{html.escape(stream_url(self._url))}"'.encode() not in body:
            raise Fault(
                f"The webhook does not send Twilio on to {STREAM_PATH} at this address.",
                f"{restart}.",
            )
        self._report.ok("It accepts Twilio's signature.")

    async def _ask(
        self,
        method: str,
        url: str,
        form: dict[str, str] | None = None,
        headers: dict[str, str] | None = None,
    ) -> tuple[int, bytes]:
        async with (
            self._reaching(),
            self._session.request(
                method, url, data=form, headers=headers, allow_redirects=False
            ) as response,
        ):
            return response.status, await read_at_most(response, limits.FORM_BYTES)

    @asynccontextmanager
    async def _reaching(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(ANSWER_S):
                yield
        except (aiohttp.ClientError, OSError, UnicodeError) as error:
            raise explain(error, self._url) from None


def explain(error: Exception, url: str) -> Fault:
    match error:
        case aiohttp.WSServerHandshakeError():
            return Fault(
                f"{url} refuses a WebSocket (HTTP {error.status}), so calls would be silent.",
                f"Have the proxy pass on the Upgrade and Connection headers for {STREAM_PATH}.",
            )
        case aiohttp.ClientConnectorCertificateError():
            reason = getattr(error.certificate_error, "verify_message", "invalid")
            return Fault(
                f"The certificate of {url} is not trusted: {reason}",
                "Serve the full chain of a current certificate for that name, from a public"
                " authority.",
            )
        case aiohttp.ClientSSLError():
            return Fault(f"{url} does not speak TLS.", "Put a TLS proxy or a tunnel in front.")
        case aiohttp.ClientConnectorDNSError():
            return Fault(
                f"The name in {url} does not resolve.",
                "Check its spelling and its DNS record. A tunnel's name may change at each start.",
            )
        case TimeoutError():
            return Fault(f"{url} did not answer in time.", f"Check the firewall. {POINT_IT}")
    return Fault(f"Nothing answers at {url} ({type(error).__name__}).", POINT_IT)


def new_sid() -> str:
    return f"doctor-{secrets.token_hex(8)}"
