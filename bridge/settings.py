"""Settings: the environment or `.env` for plain values, `bridge.toml` for those with structure."""

import contextlib
import os
import secrets
import tempfile
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar
from urllib.parse import urlsplit

import dotenv
import msgspec
import platformdirs
from msgspec import Meta, Struct

from bridge.errors import SetupError

T = TypeVar("T")
EMBEDDED_VOICE = "piper:en_US-ljspeech-medium"

Locale = Annotated[str, Meta(pattern=r"^[A-Za-z]{2,3}([-_][A-Za-z]{2})?$")]
Temperature = Annotated[float, Meta(ge=0.5, le=3)]
Positive = Annotated[int, Meta(gt=0)]


class Table(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A misspelt key is an error, never a setting that silently does nothing."""


class NamedVoice(Table, frozen=True):
    voice: str
    locale: Locale | None = None
    temperature: Temperature | None = None
    speed: Annotated[float, Meta(ge=0.5, le=2)] | None = None
    fallback: str | None = None


class App(Table, frozen=True):
    url: Annotated[str, Meta(pattern=r"^wss?://")]
    secret_env: str | None = None  # the setting that holds its secret
    voice: str | None = None
    fallback: Annotated[str, Meta(pattern=r"^\+\d{3,15}$")] | None = None


class OpenAIServer(Table, frozen=True):
    url: Annotated[str, Meta(pattern=r"^https?://")]  # what comes before `/audio/speech`
    model: str
    voices: Annotated[list[str], Meta(min_length=1)]
    locale: Locale = "en-US"
    key_env: str | None = None  # the setting that holds its key
    slots: Positive = 8


class Config(Table, frozen=True):
    """`bridge.toml`."""

    voices: dict[str, NamedVoice] = {}
    lexicon: dict[str, str] = {}
    apps: dict[str, App] = {}
    engines: dict[str, OpenAIServer] = {}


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
    lead_ms: Annotated[int, Meta(ge=200, le=2000)] = 400
    cache_mb: Positive = 64
    max_calls: Positive = 800
    drain_s: Annotated[float, Meta(ge=0)] = 25

    config: Config = Config()
    environ: dict[str, str] = {}  # for the secrets that flows and `bridge.toml` refer to by name

    def __repr__(self) -> str:
        return "Settings(...)"

    @classmethod
    def load(cls) -> Self:
        saved = dotenv.dotenv_values(".env", encoding="utf-8-sig", interpolate=False)
        given = {name.upper(): value or "" for name, value in saved.items()} | dict(os.environ)
        return cls.parse(given, read_config(Path("bridge.toml")))

    @classmethod
    def parse(cls, given: Mapping[str, str], config: Config | None = None) -> Self:
        config = config or Config()
        check_named_secrets(config, given)
        values: dict[str, Any] = {"config": config, "environ": dict(given)}
        for field in msgspec.structs.fields(cls):
            name = variable(field.name)
            if field.name not in values and (value := given.get(name, "").strip()):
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

    def with_tokens(self) -> Self:
        """Fill in each unset token with the one kept in the data folder, made on first use."""
        return msgspec.structs.replace(
            self,
            token=self.token or kept_token(self.data_path / "token"),
            admin_token=self.admin_token or kept_token(self.data_path / "admin-token"),
        )


ORIGINS = ("_BASE_URL", "_PUBLIC_URL")


def variable(field: str) -> str:
    foreign = field.startswith(("kova_", "geko_", "twilio_", "redis_", "port"))
    return field.upper() if foreign else f"BRIDGE_{field.upper()}"


def split_keys(keys: str) -> list[str]:
    return list(dict.fromkeys(keys.replace(",", " ").split()))


def origin(name: str, url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.query:
        raise SetupError(f"{name} must be an origin such as https://example.com")
    return url.rstrip("/")


def convert(value: object, kind: type[T], source: str) -> T:
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise SetupError(f"{source}: {error}") from None


def read_config(path: Path) -> Config:
    if not path.exists():
        return Config()
    try:
        return convert(tomllib.loads(path.read_text("utf-8-sig")), Config, str(path))
    except (OSError, ValueError) as error:
        raise SetupError(f"{path}: {error}") from None


def check_named_secrets(config: Config, given: Mapping[str, str]) -> None:
    names = [app.secret_env for app in config.apps.values()]
    names += [server.key_env for server in config.engines.values()]
    if missing := [name for name in names if name and not given.get(name)]:
        raise SetupError(f"bridge.toml refers to {missing[0]}, which is not set")


def kept_token(path: Path) -> str:
    if not path.exists():
        # Linking a finished file is atomic, so processes that start together agree on one token.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(secrets.token_urlsafe(24))
            draft.flush()
            with contextlib.suppress(FileExistsError):
                os.link(draft.name, path)
    if not (token := path.read_text().strip()):
        raise SetupError(f"{path} is empty: delete it, and a new token will be made")
    return token
