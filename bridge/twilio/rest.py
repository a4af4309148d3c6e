"""Twilio's REST API."""

import asyncio
from base64 import b64encode
from typing import Any

import aiohttp
from twilio.base.exceptions import TwilioException

from bridge.calls.outbound.orders import MaybePlaced, NotPlaced, Order
from bridge.settings import Settings

ANSWER_PATH = "/twilio/answer"
STATUS_PATH = "/twilio/status"
REQUEST_S = 15
NEVER_SENT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)
UNCLEAR = (aiohttp.ClientError, OSError, TwilioException, ValueError)


class Transport:
    """Stands in for the SDK's own, which logs every request and keeps the latest in memory."""

    is_async = True

    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session

    async def request(
        self, method: str, url: str, *, auth: tuple[str, str], data: Any, headers: Any, **_: Any
    ) -> Any:
        from twilio.http.response import Response

        credentials = b64encode(":".join(auth).encode()).decode()
        # A kept connection that had gone stale would fail like a call that may have been placed.
        headers |= {"Authorization": f"Basic {credentials}", "Connection": "close"}
        async with (
            asyncio.timeout(REQUEST_S),
            self._session.request(
                method, url, data=data, headers=headers, allow_redirects=False
            ) as response,
        ):
            return Response(response.status, await response.text(), response.headers)


class Rest:
    """A `Carrier`."""

    def __init__(self, settings: Settings, session: aiohttp.ClientSession) -> None:
        from twilio.rest import Client  # takes 0.3 s

        client = Client(
            settings.twilio_account_sid, settings.twilio_auth_token, http_client=Transport(session)
        )
        client.edge = client.region = None  # TWILIO_BASE_URL alone says where requests go
        client.api.base_url = settings.twilio_base_url
        self._calls = client.calls
        self._origin = settings.public_url

    async def dial(self, order: Order) -> str:
        answer_url = f"{self._origin}{ANSWER_PATH}?order={order.id}"
        options = {}
        if order.voicemail or order.detect_machine:
            options["machine_detection"] = "DetectMessageEnd" if order.voicemail else "Enable"
        try:
            call = await self._calls.create_async(
                to=order.plan.called,
                from_=order.plan.caller,
                url=answer_url,
                fallback_url=answer_url,
                status_callback=f"{self._origin}{STATUS_PATH}?order={order.id}",
                status_callback_event=["initiated", "ringing", "answered", "completed"],
                **options,
            )
        except NEVER_SENT as error:
            raise NotPlaced(f"Twilio can't be reached: {type(error).__name__}", "carrier") from None
        except UNCLEAR as error:
            raise failure(error) from None
        if not call.sid:
            raise MaybePlaced("Twilio's answer names no call")
        return str(call.sid)

    async def status(self, sid: str) -> str | None:
        try:
            return str((await self._calls(sid).fetch_async()).status)
        except UNCLEAR:
            return None


def failure(error: Exception) -> NotPlaced | MaybePlaced:
    """Twilio's own message may quote a number, so only its code is passed on."""
    match getattr(error, "status", None) if isinstance(error, TwilioException) else None:
        case 401 | 403 | 404:
            message = "Twilio refused the account: check TWILIO_ACCOUNT_SID and TWILIO_AUTH_TOKEN"
            return NotPlaced(message, "carrier")
        case 429:
            return NotPlaced("Twilio is getting too many requests from this account", "rate")
        case int(status) if status < 500:
            page = f"https://www.twilio.com/docs/api/errors/{getattr(error, 'code', '')}"
            return NotPlaced(f"Twilio refused the call: see {page}", "request")
        case int(status):
            return MaybePlaced(f"Twilio answered with HTTP {status}")
    return MaybePlaced(f"Twilio's answer did not come ({type(error).__name__})")
