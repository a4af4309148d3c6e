"""The settings that are plain values, from the environment or `.env`."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec
import platformdirs
from msgspec import Meta, Struct

from bridge import limits
from bridge.errors import SetupError
from bridge.settings.config import Config, Positive, read_config
from bridge.settings.reading import check_literal, check_no_route, convert, origin, read_dotenv
from bridge.settings.spelling import doubt_about
from bridge.settings.tokens import HOW_TO_MAKE, kept_token, warn_if_short, why_none_can_be_kept

EMBEDDED_VOICE = "piper:en_US-ljspeech-medium"
ORIGINS = ("_BASE_URL", "_PUBLIC_URL")
STRUCTURED = frozenset({"BRIDGE_CONFIG", "BRIDGE_ENVIRON"})  # fields that are no variable


class Settings(Struct, frozen=True, kw_only=True):
    """Each field is the variable of that name, with `BRIDGE_` before those that are our own."""

    kova_api_key: str = ""
    kova_base_url: str = "https://api.kova.ai"
    geko_api_key: str = ""
    geko_base_url: str = "https://geko--tokay-serve-web.modal.run"
    geko_keep_warm: bool = False
    twilio_account_sid: str = ""
    twilio_auth_token: str = ""
    twilio_base_url: str = "https://api.twilio.com"
    redis_url: str = ""
    port: Annotated[int, Meta(ge=0, le=65535)] = 8000

    voice: str = ""
    fallback_voice: str = ""
    token: str = ""
    admin_token: str = ""
    public_url: str = ""
    flows: str = ""
    data_dir: str = platformdirs.user_data_dir("telephony-bridge")
    first_audio_ms: Annotated[int, Meta(ge=200)] = 700
    lead_ms: Annotated[int, Meta(ge=260, le=2000)] = 460
    cache_mb: Positive = 64
    max_calls: Positive = 800
    record_days: Annotated[float, Meta(ge=0.25, le=3650)] = 7  # no shorter than the longest call
    drain_s: Annotated[float, Meta(ge=0, le=limits.CALL_S)] = 25

    config: Config = Config()
    environ: dict[str, str] = {}  # for the secrets that flows and `bridge.toml` refer to by name

    def __repr__(self) -> str:
        return "Settings(...)"

    @classmethod
    def load(cls) -> Self:
        given = read_dotenv(Path(".env")) | dict(os.environ)
        config = read_config(Path("bridge.toml"))
        check_spelling(given, config)
        return cls.parse(given, config)

    @classmethod
    def parse(cls, given: Mapping[str, str], config: Config | None = None) -> Self:
        config = config or Config()
        if missing := [name for name in config.secret_names() if not given.get(name)]:
            raise SetupError(f"bridge.toml refers to {missing[0]}, which is not set")
        values: dict[str, Any] = {"config": config, "environ": dict(given)}
        for field in msgspec.structs.fields(cls):
            name = variable(field.name)
            if field.name not in values and (value := given.get(name, "").strip()):
                check_literal(name, value)
                if field.name == "public_url":
                    check_no_route(name, value)
                value = origin(name, value) if name.endswith(ORIGINS) else value
                values[field.name] = convert(value, field.type, name)
        return cls(**values)

    @property
    def flows_path(self) -> Path:
        return Path(self.flows).expanduser()

    @property
    def data_path(self) -> Path:
        path = Path(self.data_dir).expanduser()
        try:
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise SetupError(f"BRIDGE_DATA_DIR: can't create {path}: {error.strerror}") from None
        return path

    def with_tokens(self, *, exposed: bool = False) -> Self:
        """Fill in each unset token with the one kept in the data folder, made on first use."""
        unset = [variable(name) for name in ("token", "admin_token") if not getattr(self, name)]
        if unset and (reason := why_none_can_be_kept(self.environ, exposed=exposed)):
            raise SetupError(f"Set {' and '.join(unset)}: {reason}. {HOW_TO_MAKE}")
        token = self.token or kept_token(self.data_path / "token")
        admin_token = self.admin_token or kept_token(self.data_path / "admin-token")
        if token == admin_token:
            raise SetupError(
                "BRIDGE_TOKEN and BRIDGE_ADMIN_TOKEN must differ, or whoever may ask for speech"
                " could also place and steer calls"
            )
        warn_if_short("BRIDGE_TOKEN", token, "have speech made at your cost")
        warn_if_short("BRIDGE_ADMIN_TOKEN", admin_token, "place calls and decrypt the store")
        return msgspec.structs.replace(self, token=token, admin_token=admin_token)


def variable(field: str) -> str:
    foreign = field.startswith(("kova_", "geko_", "twilio_", "redis_", "port"))
    return field.upper() if foreign else f"BRIDGE_{field.upper()}"


def check_spelling(given: Mapping[str, str], config: Config) -> None:
    known = {variable(name) for name in Settings.__struct_fields__} - STRUCTURED
    for name in sorted(given.keys() - known - set(config.secret_names())):
        if doubt := doubt_about(name, known, given):
            logging.getLogger(__name__).warning(doubt)
