"""The settings, each alone and then together."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from bridge.cli.checkup.report import Report
from bridge.errors import SetupError
from bridge.settings import Config, Settings
from bridge.settings.config import read_config
from bridge.settings.reading import read_dotenv, split_keys
from bridge.settings.variables import check_spelling, variable

LOOPBACK = ("localhost", "127.0.0.1", "::1")
SECRETS = (
    "KOVA_API_KEY",
    "GEKO_API_KEY",
    "TWILIO_AUTH_TOKEN",
    "BRIDGE_TOKEN",
    "BRIDGE_ADMIN_TOKEN",
)
# The other checks can go on without these. Without any of the rest they would examine another
# bridge than was meant, and might send a key to the wrong host.
DISPENSABLE = (
    *("port", "first_audio_ms", "lead_ms", "cache_mb", "max_calls", "record_days", "drain_s"),
    *("geko_keep_warm", "public_url", "flows", "voice", "fallback_voice"),
)


def check_settings(report: Report) -> Settings | None:
    report.section("Settings")
    if (settings := read_settings(report)) is None:
        report.skip("Everything else depends on these settings. Put them right, and run it again.")
        return None
    with report.noting():
        settings = settings.with_tokens()
        report.hide([settings.token, settings.admin_token])
    check_twilio(settings, report)
    if settings.public_url.startswith("http://"):
        report.problem(
            "BRIDGE_PUBLIC_URL is http://. Twilio streams only over TLS, and tokens would travel"
            " in the clear.",
            "Put a TLS proxy or a tunnel in front of the bridge, and give its https:// address.",
        )
    if not report.problems:
        report.ok("The settings are valid.")
    return settings


def read_settings(report: Report) -> Settings | None:
    """As `Settings.load`, which stops at the first mistake."""
    try:
        given = read_dotenv(Path(".env")) | dict(os.environ)
    except SetupError as error:
        report.problem(str(error))
        return None
    report.hide(key for name in SECRETS for key in split_keys(given.get(name, "")))
    config = None
    with report.noting(), warnings_into(report):
        read = read_config(Path("bridge.toml"))
        report.hide(given.get(name, "") for name in read.secret_names())
        check_spelling(given, read)
        config = read
    usable = config is not None
    for field in Settings.__struct_fields__:
        name = variable(field)
        try:
            Settings.parse({name: given.get(name, "")}, Config())
        except SetupError as error:
            report.problem(str(error))
            del given[name]
            usable &= field in DISPENSABLE
    with report.noting():
        return Settings.parse(given, config) if usable else None
    return None


@contextmanager
def warnings_into(report: Report) -> Iterator[None]:
    def divert(record: logging.LogRecord) -> bool:
        report.warn(record.getMessage())
        return False

    logger = logging.getLogger(Settings.__module__)
    level = logger.level
    logger.setLevel(logging.WARNING)
    logger.addFilter(divert)
    try:
        yield
    finally:
        logger.removeFilter(divert)
        logger.setLevel(level)


def check_twilio(settings: Settings, report: Report) -> None:
    sid, token = settings.twilio_account_sid, settings.twilio_auth_token
    copy = "Copy it from Account Info in the Twilio console."
    if sid and not token:
        report.problem(
            "TWILIO_ACCOUNT_SID is set but TWILIO_AUTH_TOKEN is not, so every call from Twilio is"
            " refused.",
            copy,
        )
    if token and not sid:
        report.warn(
            "TWILIO_AUTH_TOKEN is set but TWILIO_ACCOUNT_SID is not, so the bridge can answer"
            " calls but not place them.",
            copy,
        )
    if sid and not re.fullmatch(r"AC[0-9a-fA-F]{32}", sid):
        report.problem("TWILIO_ACCOUNT_SID should be AC and 32 hexadecimal digits.", copy)
    if (sid or token) and not settings.public_url:
        report.problem(
            "Twilio is set up without a valid BRIDGE_PUBLIC_URL. Behind a proxy or a tunnel, its"
            " signature can't be checked without one.",
            "Set it to the https:// address at which Twilio reaches the bridge.",
        )


def is_exposed(url: str) -> bool:
    """Whether a secret sent there would cross a network unencrypted."""
    parts = urlsplit(url)
    return parts.scheme != "https" and parts.hostname not in LOOPBACK
