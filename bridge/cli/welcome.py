"""What `bridge serve` prints once it is ready."""

import json
import shlex
import socket
import sys
from pathlib import Path

from bridge.settings import Settings
from bridge.web import twilio, vapi
from bridge.web.console.sessions import LINK_S, sign_in_link
from bridge.web.services import Services

GREETING = "Thanks for calling."
REQUEST = json.dumps({"message": {"type": "voice-request", "text": GREETING, "sampleRate": 24000}})


def welcome(services: Services, listener: socket.socket) -> str:
    settings = services.settings
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    local = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    public = settings.public_url or "https://<your BRIDGE_PUBLIC_URL>"
    bridge = shlex.quote(str(Path(sys.executable).with_name("bridge")))
    authorization = f'-H "Authorization: Bearer {token_to_paste(settings)}"'
    return f"""
The bridge is ready at {local}, speaking as {services.speech.voices.resolve().voice}.

{way_in(settings, local)}

Hear it (raw PCM, 16-bit mono, 24 kHz):
  curl {local}{vapi.PATH} {authorization} -d '{REQUEST}' -o hello.pcm

Call it as Twilio would:
  {bridge} call "{GREETING}" --url {local} -o hello.wav

Vapi's custom voice:  {public}{vapi.PATH}
Twilio's webhook:     {public}{twilio.VOICE_PATH}?say=Hello
"""


def way_in(settings: Settings, local: str) -> str:
    """Anything but a terminal is a log, so there the text only says where the secrets are."""
    chosen = settings.environ.get("BRIDGE_ADMIN_TOKEN", "").strip()
    place = "BRIDGE_ADMIN_TOKEN" if chosen else settings.data_path.resolve() / "admin-token"
    if not sys.stdout.isatty():
        return f"The console is at {local}/ and the admin token is in {place}"
    admin_token = f"in {place}" if chosen else settings.admin_token
    return (
        f"Open the console (the link works once, within {LINK_S // 60} minutes):\n"
        f"  {sign_in_link(local, settings.admin_token)}\n"
        f"  or sign in with the admin token {admin_token}"
    )


def token_to_paste(settings: Settings) -> str:
    if sys.stdout.isatty():
        return settings.token
    if settings.environ.get("BRIDGE_TOKEN", "").strip():
        return "$BRIDGE_TOKEN"
    return f"$(cat {shlex.quote(str(settings.data_path.resolve() / 'token'))})"
