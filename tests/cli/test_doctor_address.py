import asyncio
import datetime
import ipaddress
import math
import ssl
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import pytest
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from bridge.cli.checkup import configuration
from bridge.tasks import Tasks
from tests.cli.process import bridge as command
from tests.cli.test_doctor_support import BRIEF, checkup
from tests.engines.scripted import serving
from tests.harness import ADMIN_TOKEN, TOKEN, environment, running_bridge
from tests.standins.kova import Kova

AUTH_TOKEN = "twilio-auth-token"


@pytest.fixture
def tls():
    """A server's context, whose certificate for 127.0.0.1 is in certificate.pem."""
    key, today = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=test"), datetime.timedelta(days=1)
    address = x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, today - day, today + day)
        .add_extension(x509.SubjectAlternativeName([address]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    Path("certificate.pem").write_bytes(certificate.public_bytes(pem))
    Path("key.pem").write_bytes(key.private_bytes(pem, form, serialization.NoEncryption()))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("certificate.pem", "key.pem")
    return context


class Proxy:
    def __init__(self):
        self.url = self.target = None
        self.requests = b""
        self.dropped_header = b"Nothing:"

    async def relay(self, reader, writer):
        inner_reader, inner_writer = await asyncio.open_connection(*self.target[7:].split(":"))
        await asyncio.gather(self.pipe(reader, inner_writer, True), self.pipe(inner_reader, writer))

    async def pipe(self, reader, writer, inbound=False):
        try:
            with suppress(OSError):
                while data := await reader.read(65536):
                    self.requests += data if inbound else b""
                    writer.write(data.replace(self.dropped_header, b"Dropped:"))
        finally:
            writer.close()


@asynccontextmanager
async def behind_proxy(kova, tls=None, **given):
    proxy, tasks = Proxy(), Tasks()
    server = await asyncio.start_server(
        lambda *ends: tasks.spawn(proxy.relay(*ends)), "127.0.0.1", 0, ssl=tls
    )
    proxy.url = f"http{'s' if tls else ''}://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    proxy.settings = {"bridge_public_url": proxy.url, "twilio_auth_token": AUTH_TOKEN}
    try:
        async with running_bridge(kova, **proxy.settings | given) as bridge:
            proxy.target = bridge.url
            yield proxy
    finally:
        server.close()
        await tasks.aclose()


async def test_https_websocket_and_signature_pass_with_no_token_sent(kova, tls):
    async with behind_proxy(kova, tls) as proxy:
        env = environment(**proxy.settings, ssl_cert_file="certificate.pem")
        result = await command("doctor", env=env)
    assert result.code == 0, result
    for finding in ("with a valid certificate", "It is this bridge", "accepts Twilio's signature"):
        assert finding in result.out
    assert kova.billed_chars == 0
    for secret in (TOKEN, ADMIN_TOKEN, AUTH_TOKEN):
        assert secret.encode() not in proxy.requests


async def test_an_untrusted_certificate(kova, tls):
    async with behind_proxy(kova, tls) as proxy:
        assert "is not trusted: self" in (await checkup(**proxy.settings)).problem


async def test_https_to_a_server_without_tls(kova):
    found = await checkup(bridge_public_url=kova.url.replace("http", "https"))
    assert "does not speak TLS" in found.problem


async def test_nothing_listening(kova):
    await kova.stop()
    found = await checkup(bridge_public_url=kova.url.replace("http", "https"))
    assert "Nothing answers" in found.problem


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (200, b"<h1>\xff</h1>", "not as a bridge"),
        (502, b"", "(HTTP 502), but not as a bridge"),
        (302, b"", "redirects"),
        (503, b'{"status":"draining"}', "is draining"),
        (200, b'{"status":"ready"}', "refuses a WebSocket"),
    ],
)
async def test_some_other_server(status, body, cause):
    async def answer(request):
        return web.Response(status=status, body=body)

    async with serving(answer) as url:
        plain_http, problem = (await checkup(bridge_public_url=url)).problems
    assert "BRIDGE_PUBLIC_URL is http://" in plain_http
    assert cause in problem


@pytest.mark.parametrize(
    ("difference", "cause"),
    [
        ({"bridge_data_dir": "elsewhere"}, "is not this bridge"),
        ({"bridge_admin_token": "an-older-one"}, "Restart it if BRIDGE_ADMIN_TOKEN"),
        ({"twilio_auth_token": "an-older-one"}, "was refused (HTTP 403)"),
        ({"bridge_public_url": "https://127.0.0.1:9"}, "was refused (HTTP 403)"),
    ],
)
async def test_a_bridge_with_other_settings(kova, difference, cause):
    async with behind_proxy(kova, **difference) as proxy:
        assert cause in (await checkup(**proxy.settings)).problems[1]


@pytest.mark.parametrize(
    ("header", "cause"),
    [(b"Upgrade:", "refuses a WebSocket"), (b"x-twilio-signature:", "was refused (HTTP 403)")],
)
async def test_a_proxy_that_drops_a_header(kova, header, cause):
    async with behind_proxy(kova) as proxy:
        proxy.dropped_header = header
        assert cause in (await checkup(**proxy.settings)).problems[1]


async def test_plain_http_to_another_host_carries_no_secret(kova, monkeypatch):
    monkeypatch.setattr(configuration, "LOOPBACK", ())  # so the proxy counts as another host
    async with behind_proxy(kova) as proxy:
        url = proxy.url.replace("//", "//user:password@")
        found = await checkup(**proxy.settings | {"bridge_public_url": url})
    assert "not sent over plain http://" in found.text
    assert proxy.requests.startswith(b"GET /readyz ")
    assert proxy.requests.count(b"HTTP/1.1") == 1
    assert b"Authorization" not in proxy.requests


async def test_a_key_is_not_filled_while_a_bridge_outside_the_leases_may_use_it(kova):
    async with (
        Kova(speed=math.inf, first_audio_s=0) as own,
        behind_proxy(kova, bridge_data_dir="elsewhere") as proxy,
    ):
        found = await checkup(own, BRIEF, **proxy.settings)
    assert "may be using the key" in found.text
    assert own.peak_slots[own.key] <= 2
