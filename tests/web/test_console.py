import re
import sys
import time
from urllib.parse import urlsplit

import pytest

from bridge.cli.welcome import welcome
from bridge.web import access
from bridge.web.console.files import FILES
from bridge.web.console.sessions import LINK_S, SESSION_S, sign_in_link
from bridge.web.server import listen
from tests.harness import ADMIN_TOKEN, AS_ADMIN, AS_CLIENT, TOKEN, running_bridge

OWN_PAGE = {"x-bridge-console": "1", "sec-fetch-site": "same-origin"}


def code_in(link):
    return urlsplit(link).fragment.removeprefix("code=")


def cookie(session):
    return {"cookie": f"bridge_session={session}"}


async def answer(bridge, path, headers=None, **given):
    method = "POST" if given else "GET"
    async with bridge.http.request(method, path, headers=headers, **given) as response:
        await response.read()
        return response


async def sign_in(bridge, headers=None, **form):
    return await answer(bridge, "/console/sign-in", headers, data=form)


async def session_of(bridge):
    return (await sign_in(bridge, token=ADMIN_TOKEN)).cookies["bridge_session"].value


async def test_the_page_is_a_401_until_signed_in(bridge):
    for headers, status in [
        (None, 401),
        (AS_CLIENT, 401),
        (AS_ADMIN, 200),
        (cookie(await session_of(bridge)), 200),
    ]:
        response = await answer(bridge, "/", headers)
        assert (response.status, response.content_type) == (status, "text/html")
        policy = response.headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy


async def test_only_the_admin_token_signs_in(bridge):
    session = await session_of(bridge)
    for form in ({"token": TOKEN}, {"token": ""}, {"token": "қ"}, {"code": session}, {"code": "қ"}):
        response = await sign_in(bridge, cookie(session) | OWN_PAGE, **form)
        assert (response.status, len(response.cookies)) == (401, 0)
    assert (await sign_in(bridge, token=f" {ADMIN_TOKEN}\n")).status == 204


@pytest.mark.parametrize(
    ("headers", "secure"),
    [({}, False), ({"x-forwarded-proto": "https"}, True), ({"origin": "https://a.example"}, True)],
)
async def test_the_cookie_is_out_of_reach(bridge, headers, secure):
    given = (await sign_in(bridge, headers, token=ADMIN_TOKEN)).cookies["bridge_session"]
    assert (given["httponly"], given["samesite"], bool(given["secure"])) == (True, "strict", secure)
    assert ADMIN_TOKEN not in given.value


async def test_a_link_works_once_and_a_session_works_on_any_instance(kova, bridge):
    code = code_in(sign_in_link(bridge.url, ADMIN_TOKEN))
    assert (await answer(bridge, "/v1/calls", cookie(code) | OWN_PAGE)).status == 401
    session = (await sign_in(bridge, code=code)).cookies["bridge_session"].value
    async with running_bridge(kova) as other:
        assert (await sign_in(other, code=code)).status == 401
        assert (await answer(other, "/v1/calls", cookie(session) | OWN_PAGE)).status == 200


async def test_links_and_sessions_expire(bridge, monkeypatch):
    def issued_ago(seconds, issue):
        then = time.time() - seconds
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda: then)
            return issue()

    for age_s, status in ((LINK_S - 60, 204), (LINK_S + 1, 401)):
        link = issued_ago(age_s, lambda: sign_in_link(bridge.url, ADMIN_TOKEN))
        assert (await sign_in(bridge, code=code_in(link))).status == status
    old = issued_ago(SESSION_S + 1, lambda: access.issue_pass("session", ADMIN_TOKEN, SESSION_S))
    prolonged = "9" + old
    foreign = access.issue_pass("session", "an earlier admin token", SESSION_S)
    for session in (old, prolonged, foreign, "", "..", "x.y.z"):
        assert (await answer(bridge, "/v1/calls", cookie(session) | OWN_PAGE)).status == 401


async def test_the_cookie_counts_only_from_the_consoles_own_page(bridge):
    session = cookie(await session_of(bridge))
    for headers, admitted in [
        (OWN_PAGE, True),
        ({"x-bridge-console": "1"}, True),  # over plain HTTP, browsers don't name the site
        ({}, False),
        ({"sec-fetch-site": "none"}, False),  # a link in an email
        ({"sec-fetch-site": "same-site"}, False),  # another port
        (OWN_PAGE | {"sec-fetch-site": "cross-site"}, False),  # a proxy allowed CORS
    ]:
        for path in ("/twilio/voice?say=Hello", "/console/setup", "/v1/tts/speakers"):
            assert (await answer(bridge, path, session | headers)).ok == admitted, (path, headers)


async def test_every_answer_has_its_own_request_id(bridge):
    paths = ("/", "/healthz", "/healthz", "/nowhere", "/metrics", "/console/sign-in")
    ids = {(await answer(bridge, path)).headers["x-request-id"] for path in paths}
    assert len(ids) == len(paths)


async def test_only_the_static_folder_is_served(bridge):
    assert (await answer(bridge, "/console/static/main.js")).content_type == "text/javascript"
    for name in ("files.py", "..%2Ffiles.py", "%00"):
        assert (await answer(bridge, f"/console/static/{name}")).status == 404


def test_no_script_parses_markup():
    scripts = "".join(file.decode() for name, file in FILES.items() if name.endswith(".js"))
    assert "createElement" in scripts
    assert not re.search(r"innerHTML|outerHTML|insertAdjacentHTML|document\.write", scripts)


async def test_a_reading_is_what_the_engine_then_gets(kova, bridge):
    text = 'It is **$5**. <break time="1s"/> Goodbye.'
    reading = await (await answer(bridge, "/console/reading", AS_ADMIN, json={"text": text})).json()
    assert kova.texts == []
    await bridge.speak(text)
    assert reading == [{"text": "It is five dollars."}, {"pause_s": 1}, {"text": "Goodbye."}]
    assert sorted(kova.texts) == ["Goodbye.", "It is five dollars."]


async def test_status_counts_what_was_billed_and_saved(kova, bridge):
    for _ in range(3):
        await bridge.speak("Hello.")
    bridge.services.metrics.billed.labels("piper").inc(100)  # costs nothing
    response = await answer(bridge, "/console/status", AS_ADMIN)
    status = await response.json()
    assert (status["billed"], status["saved"]) == (6, 12)
    assert [each["source"] for each in status["first_audio"]] == ["engine", "cache", "cache"]
    assert [key["label"] for key in status["engines"][0]["keys"]] == ["key 1"]
    assert kova.key not in await response.text()


@pytest.mark.parametrize("terminal", [True, False])
async def test_secrets_are_printed_only_to_a_terminal(bridge, monkeypatch, terminal):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    with listen("127.0.0.1", 0) as listener:
        text = welcome(bridge.services, listener)
    links = re.findall(r"\S+#code=\S+", text)
    assert (len(links), TOKEN in text) == (terminal, terminal)
    assert "BRIDGE_ADMIN_TOKEN" in text
    assert ADMIN_TOKEN not in text  # whoever chose it knows it
    for link in links:
        assert (await sign_in(bridge, code=code_in(link))).status == 204
