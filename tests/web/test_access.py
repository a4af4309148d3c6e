"""Every route against everyone who might knock. A new route fails until it is listed here."""

import base64
import hmac
import re

import aiohttp
import pytest
from starlette.routing import WebSocketRoute

from bridge.web import access
from bridge.web.app import ROUTES
from tests.harness import ADMIN_TOKEN, AS_ADMIN, AS_CLIENT, TOKEN, running_bridge

PUBLIC = "https://phone.example"
AUTH_TOKEN = "twilio-auth-token"

ANYONE = None
ADMIN = {"admin token", "admin token as x-api-key", "console"}
SPEECH = ADMIN | {"speech token", "speech token as x-vapi-secret"}
TWILIO = ADMIN | {"twilio"}
# The page holds no data, so a link from another site may open it.
PAGE = ADMIN | {"cookie alone", "cookie cross-site", "cookie from a sibling site"}

ADMITTED = {
    "POST /v1/tts/integrations/vapi": SPEECH,
    "POST /v1/tts": SPEECH,
    "POST /v1/tts/stream": SPEECH,
    "GET /v1/tts/speakers": SPEECH,
    "GET /prompts/{name}.wav": ANYONE,
    "GET /twilio/voice": TWILIO,
    "POST /twilio/voice": TWILIO,
    "GET /twilio/action": TWILIO,
    "POST /twilio/action": TWILIO,
    "POST /twilio/dialled": TWILIO,
    "POST /twilio/answer": TWILIO,
    "POST /twilio/status": TWILIO,
    "WS /twilio/stream": {"twilio"},  # or a ticket
    "WS /twilio/stream/": {"twilio"},
    "GET /v1/calls": ADMIN,
    "POST /v1/calls": ADMIN,
    "GET /v1/calls/{sid}": ADMIN,
    "POST /v1/calls/{sid}/say": ADMIN,
    "POST /v1/calls/{sid}/clear": ADMIN,
    "POST /v1/calls/{sid}/transfer": ADMIN,
    "POST /v1/calls/{sid}/hangup": ADMIN,
    "GET /": PAGE,
    "GET /console/static/{name}": ANYONE,
    "POST /console/sign-in": set(),  # only the admin token or a link, in the form
    "POST /console/sign-out": ADMIN,
    "GET /console/setup": ADMIN,
    "GET /console/status": ADMIN,
    "POST /console/reading": ADMIN,
    "GET /metrics": ADMIN,
    "GET /healthz": ANYONE,
    "GET /readyz": ANYONE,
}


def doors():
    for route in ROUTES:
        assert isinstance(route, access.Guarded | WebSocketRoute), f"{route} has no rule"
        for method in getattr(route, "methods", ["WS"]):
            yield method, route.path


def listed_as(method, path):
    return f"{'GET' if method == 'HEAD' else method} {path}"


def signature(url, key=AUTH_TOKEN):
    digest = hmac.digest(key.encode(), url.encode(), "sha1")
    return {"x-twilio-signature": base64.b64encode(digest).decode()}


def from_console(session, site="same-origin"):
    return {"cookie": f"bridge_session={session}", "x-bridge-console": "1", "sec-fetch-site": site}


def visitors(url, session):
    return {
        "nobody": {},
        "empty token": {"authorization": "Bearer ", "x-api-key": "", "x-vapi-secret": ""},
        "wrong token": {"authorization": "Bearer wrong"},
        "most of a token": {"x-api-key": ADMIN_TOKEN[:-1]},
        "token that is not ASCII": {"x-api-key": "é", "cookie": "bridge_session=é.é"},
        "Twilio's key as a token": {"x-api-key": AUTH_TOKEN},
        "speech token": AS_CLIENT,
        "speech token as x-vapi-secret": {"x-vapi-secret": TOKEN},
        "admin token": AS_ADMIN,
        "admin token as x-api-key": {"x-api-key": ADMIN_TOKEN},
        "twilio": signature(url),
        "signature with another key": signature(url, "wrong"),
        "signature for another URL": signature(f"{PUBLIC}/elsewhere"),
        "signature that is not ASCII": {"x-twilio-signature": "é" * 28},
        "console": from_console(session),
        "cookie alone": {"cookie": f"bridge_session={session}"},
        "cookie cross-site": from_console(session, "cross-site"),
        "cookie from a sibling site": from_console(session, "same-site"),
        "expired session": from_console(access.issue_pass("session", ADMIN_TOKEN, -1)),
        "link as a session": from_console(access.issue_pass("link", ADMIN_TOKEN, 60)),
        "session made with the speech token": from_console(access.issue_pass("session", TOKEN, 60)),
    }


async def sign_in(bridge, token):
    async with bridge.http.post("/console/sign-in", data={"token": token}) as response:
        return response.cookies["bridge_session"].value if response.ok else None


async def gets_in(bridge, method, path, headers):
    if method == "WS":
        start = {"streamSid": "MZ1", "callSid": "CA1", "customParameters": {"say": "Hello."}}
        async with bridge.http.ws_connect(path, headers=headers) as socket:
            await socket.send_json({"event": "start", "start": start})
            return (await socket.receive()).type is aiohttp.WSMsgType.TEXT
    async with bridge.http.request(method, path, headers=headers) as response:
        assert response.status < 500, (method, path, headers)
        assert "access-control-allow-origin" not in response.headers
        return response.status not in (401, 403)


def test_every_route_is_listed():
    assert {listed_as(*door) for door in doors()} == ADMITTED.keys()


@pytest.mark.parametrize("has_twilio", [True, False], ids=["with Twilio", "without Twilio"])
async def test_each_route_admits_those_listed_and_nobody_else(kova, has_twilio):
    settings = {"bridge_public_url": PUBLIC, "twilio_auth_token": AUTH_TOKEN * has_twilio}
    async with running_bridge(kova, bridge_first_audio_ms=10_000, **settings) as bridge:
        assert [await sign_in(bridge, token) for token in ("", TOKEN)] == [None, None]
        session = await sign_in(bridge, ADMIN_TOKEN)
        for method, pattern in doors():
            path = re.sub(r"{\w+}", "x", pattern)
            url = (PUBLIC.replace("http", "ws") if method == "WS" else PUBLIC) + path
            everyone = visitors(url, session) | {"signature with no key": signature(url, "")}
            admitted = {
                name
                for name, headers in everyone.items()
                if await gets_in(bridge, method, path, headers)
            }
            expected = ADMITTED[listed_as(method, pattern)]
            if expected is ANYONE:
                expected = everyone.keys()
            elif not has_twilio:
                expected = expected - {"twilio"}
            assert admitted == expected, f"{method} {pattern}"
