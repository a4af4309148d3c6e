"""A stand-in for Twilio's REST API, whose calls the test phone then makes."""

import asyncio
import base64
import hmac
import re
import secrets
from dataclasses import dataclass

import aiohttp
from aiohttp import web

from bridge.twilio.phone import Phone
from tests.standins.vendor import Vendor, hang_up

ACCOUNT_SID = "AC" + "0" * 32
AUTH_TOKEN = "twilio-auth-token"
PUBLIC_URL = "https://bridge.example"
SETTINGS = {
    "twilio_account_sid": ACCOUNT_SID,
    "twilio_auth_token": AUTH_TOKEN,
    "bridge_public_url": PUBLIC_URL,
}
FIELDS = {
    "To": r"\+\d+",
    "From": r"\+\d+",
    "Url": r"https://\S+",
    "FallbackUrl": r"https://\S+",
    "StatusCallback": r"https://\S+",
    "StatusCallbackEvent": "initiated|ringing|answered|completed",
    "MachineDetection": "Enable|DetectMessageEnd",
}


def error(status, code, message):
    return web.json_response({"code": code, "message": message, "status": status}, status=status)


@dataclass
class Placed:
    sid: str
    fields: dict
    status: str = "queued"

    @property
    def form(self):
        numbers = {name: self.fields[name] for name in ("From", "To")}
        return {"CallSid": self.sid, "Direction": "outbound-api", **numbers}

    def answer(self, bridge, answered_by=None):
        """A context manager that gives the call in progress."""
        assert bool(answered_by) == ("MachineDetection" in self.fields)
        self.status = "in-progress"
        form = self.form | ({"AnsweredBy": answered_by} if answered_by else {})
        phone = Phone(bridge.url, auth_token=AUTH_TOKEN, public_url=PUBLIC_URL)
        return phone.dial(self.fields["Url"], self.sid, form)

    async def report(self, bridge, status, auth_token=AUTH_TOKEN):
        url, form = self.fields["StatusCallback"], self.form | {"CallStatus": status}
        signed = url + "".join(name + form[name] for name in sorted(form))
        signature = base64.b64encode(hmac.digest(auth_token.encode(), signed.encode(), "sha1"))
        async with aiohttp.request(
            "POST",
            url.replace(PUBLIC_URL, bridge.url),
            data=form,
            headers={"x-twilio-signature": signature.decode()},
        ) as response:
            return response.status


class Twilio(Vendor):
    refusal = None  # the status and the error code of every answer
    answer_s = 0  # between dialling and saying so
    loses_answer = False  # it dials, and the connection drops

    def __init__(self, **attributes):
        self.calls = []
        super().__init__(**attributes)

    @property
    def settings(self):
        return SETTINGS | {"twilio_base_url": self.url}

    def app(self):
        app = web.Application(middlewares=[self.authenticate])
        calls = f"/2010-04-01/Accounts/{ACCOUNT_SID}/Calls"
        app.router.add_post(f"{calls}.json", self.create)
        app.router.add_get(calls + "/{sid}.json", self.fetch)
        return app

    @web.middleware
    async def authenticate(self, request, handler):
        credentials = base64.b64encode(f"{ACCOUNT_SID}:{AUTH_TOKEN}".encode()).decode()
        if request.headers.get("authorization") != f"Basic {credentials}":
            return error(401, 20003, "Authenticate")
        return await handler(request)

    async def create(self, request):
        form = await request.post()
        wrong = [name for name in ("To", "From", "Url") if name not in form]
        wrong += [k for k, v in form.items() if k not in FIELDS or not re.fullmatch(FIELDS[k], v)]
        if wrong:
            self.violations += wrong
            return error(400, 20001, f"Invalid parameter {wrong[0]}")
        if self.refusal:
            return error(*self.refusal, f"Can't call {form['To']}")
        self.calls.append(call := Placed(f"CA{secrets.token_hex(16)}", dict(form)))
        await asyncio.sleep(self.answer_s)
        if self.loses_answer:
            hang_up(request)
        return web.json_response({"sid": call.sid, "status": "queued"}, status=201)

    async def fetch(self, request):
        for call in self.calls:
            if call.sid == request.match_info["sid"]:
                return web.json_response({"sid": call.sid, "status": call.status})
        return error(404, 20404, "Not found")
