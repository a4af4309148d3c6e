"""Whether each vendor can be reached, and takes its keys."""

import asyncio
import base64
from contextlib import aclosing
from urllib.parse import quote

import aiohttp

from bridge.audio.formats import PHONE
from bridge.cli.checkup.configuration import is_exposed
from bridge.cli.checkup.report import Report
from bridge.cli.checkup.slots import NoSlot, Share, patiently
from bridge.cli.checkup.timing import timed
from bridge.cli.checkup.trial import KAZAKH_WORD, WORD
from bridge.engines.base import Engine, EngineError, Request, UnknownVoice, Voice
from bridge.engines.geko import Geko
from bridge.engines.http import reaching
from bridge.engines.kova import Kova, wire
from bridge.engines.kova.client import Client
from bridge.settings import Settings
from bridge.settings.reading import split_keys
from bridge.speech.voices import Catalog
from bridge.store.base import Store, StoreError

ANSWER_S = 15
REPLACE = "Replace it, or top up its account, in the vendor's dashboard."


class Keys:
    """Speaks only if `live`. What it learns on the way serves the later checks."""

    def __init__(
        self, settings: Settings, session: aiohttp.ClientSession, report: Report, *, live: bool
    ) -> None:
        self.catalogs: dict[str, Catalog] = {}
        self.proven: list[Share] = []  # Kova's keys that passed
        self._settings = settings
        self._session = session
        self._report = report
        self._live = live

    async def check_kova(self, store: Store | None) -> None:
        url, report = self._settings.kova_base_url, self._report
        if not (secrets := split_keys(self._settings.kova_api_key)):
            report.skip("KOVA_API_KEY is not set.")
        elif store is None:
            report.skip("Kova's keys: a slot is leased through the store, which is not working.")
        elif self._may_send_key(url, "KOVA_BASE_URL"):
            for number, secret in enumerate(secrets, 1):
                client = Client(self._session, url, secret, f"key {number}")
                await self._check_kova_key(Share(client, store))

    async def _check_kova_key(self, share: Share) -> None:
        client, report = share.client, self._report
        subject = f"Kova {client.label}"
        try:
            async with share.leased(1):
                with reaching("Kova"):
                    async with asyncio.timeout(ANSWER_S):
                        names = await patiently(client.speakers)
                if not names:
                    raise EngineError("Kova lists no voices")
                self.catalogs["kova"] = dict.fromkeys(names, Kova.locale)
                if self._live:
                    request = Request(WORD, Voice("kova", names[0], Kova.locale), PHONE)
                    await patiently(lambda: timed(client.stream(request)))
        except NoSlot:
            report.skip(f"{subject}: running bridges have every slot.")
        except wire.Full as error:
            report.warn(
                f"{subject}: {error}.", "Give that a key of its own, or the same REDIS_URL."
            )
        except wire.KeyRejected:
            report.problem(
                f"{subject} is rejected.",
                "Check in KOVA_API_KEY that it is whole, starts with kova_sk_ and is not revoked.",
            )
        except wire.OutOfCredit:
            report.problem(f"{subject} is out of credit.", "Top up the Kova account.")
        except (EngineError, UnknownVoice) as error:
            report.problem(f"{subject}: {error}.", "Check KOVA_BASE_URL and the network.")
        except StoreError as error:
            report.problem(f"{subject}: can't lease a slot: {error}")
        else:
            self.proven.append(share)
            proof = (
                "speaks." if self._live else "is accepted. Only --live shows that it has credit."
            )
            report.ok(f"{subject} {proof}")

    async def check_geko(self) -> None:
        url, report = self._settings.geko_base_url, self._report
        if not (secrets := split_keys(self._settings.geko_api_key)):
            return
        with report.noting(fix="Check GEKO_BASE_URL and the network."):
            # This also waits for its GPUs, which scale to zero.
            if (status := await self._status("Geko", f"{url}/health", Geko.patience_s)) != 200:
                raise EngineError(f"Geko answered HTTP {status}")
            may_speak = self._may_send_key(url, "GEKO_BASE_URL")
            for number, secret in enumerate(secrets, 1):
                async with aclosing(Geko([secret], url, keep_warm=False)) as geko:
                    await geko.start()
                    if geko.catalog:
                        self.catalogs["geko"] = geko.catalog
                    if may_speak:
                        await self._prove(geko, f"Geko key {number}", KAZAKH_WORD)

    async def check_server(self, engine: Engine) -> None:
        """One of the OpenAI-compatible servers in `bridge.toml`."""
        server = self._settings.config.engines[engine.name]
        subject = f"bridge.toml: engines.{engine.name}"
        if not server.key_env or self._may_send_key(server.url, f"{subject}.url"):
            await engine.start()
            await self._prove(engine, subject, WORD)

    async def _prove(self, engine: Engine, subject: str, word: str) -> None:
        if not self._live:
            self._report.skip(f"{subject} is not proven: no free route checks a key. Use --live.")
            return
        try:
            if not engine.catalog:
                raise EngineError("its voices could not be read")
            voice = Voice(engine.name, *next(iter(engine.catalog.items())))
            await timed(engine.synthesize(Request(word, voice, PHONE)))
        except EngineError as error:
            if problem := engine.keys()[0].problem:
                self._report.problem(f"{subject} is {problem}.", REPLACE)
            else:
                self._report.problem(f"{subject}: {error}.", "Check its address and the network.")
        else:
            self._report.ok(f"{subject} speaks.")

    async def check_twilio(self) -> None:
        settings, report = self._settings, self._report
        sid, token = settings.twilio_account_sid, settings.twilio_auth_token
        if not (sid and token and self._may_send_key(settings.twilio_base_url, "TWILIO_BASE_URL")):
            return
        url = f"{settings.twilio_base_url}/2010-04-01/Accounts/{quote(sid, safe='')}.json"
        basic = base64.b64encode(f"{sid}:{token}".encode()).decode()
        try:
            status = await self._status("Twilio", url, ANSWER_S, authorization=f"Basic {basic}")
            if status not in (200, 401):
                raise EngineError(f"Twilio answered HTTP {status}")
        except EngineError as error:  # answering calls takes no request to Twilio
            report.warn(f"Twilio's credentials are not proven: {error}.")
            return
        if status == 200:
            report.ok("Twilio accepts the account SID and the auth token.")
        else:
            report.problem(
                "Twilio rejects TWILIO_ACCOUNT_SID with TWILIO_AUTH_TOKEN.",
                "Copy both from Account Info in the Twilio console. An API key won't do.",
            )

    async def _status(self, vendor: str, url: str, within_s: float, **headers: str) -> int:
        with reaching(vendor):
            async with (
                asyncio.timeout(within_s),
                self._session.get(url, headers=headers, allow_redirects=False) as response,
            ):
                return response.status

    def _may_send_key(self, url: str, setting: str) -> bool:
        if exposed := is_exposed(url):
            self._report.warn(
                f"{setting} is plain http:// to another host, so no key was sent there to be"
                " checked. The bridge itself would send it unencrypted.",
                "Use https://.",
            )
        return not exposed
