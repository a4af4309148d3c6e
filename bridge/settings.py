"""Settings: the environment or `.env` for plain values, `bridge.toml` for those with structure."""

import contextlib
import difflib
import io
import logging
import os
import re
import secrets
import tempfile
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar
from urllib.parse import urlsplit

import msgspec
import platformdirs
from dotenv.parser import parse_stream
from msgspec import Meta, Struct

from bridge import limits
from bridge.errors import SetupError

T = TypeVar("T")
EMBEDDED_VOICE = "piper:en_US-ljspeech-medium"

Locale = Annotated[str, Meta(pattern=r"^[A-Za-z]{2,3}([-_][A-Za-z]{2})?$")]
Temperature = Annotated[float, Meta(ge=0.5, le=3)]
Positive = Annotated[int, Meta(gt=0)]

# Set by Heroku, Cloud Run, Fly, Render, Railway and ECS, whose disks don't outlast a deploy.
PLATFORMS = (
    *("DYNO", "K_SERVICE", "FLY_APP_NAME", "RENDER"),
    *("RAILWAY_SERVICE_ID", "ECS_CONTAINER_METADATA_URI_V4"),
)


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

    def secret_names(self) -> list[str]:
        names = [app.secret_env for app in self.apps.values()]
        names += [server.key_env for server in self.engines.values()]
        return [name for name in names if name]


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
        if unset and (reason := self._why_no_token_can_be_kept(exposed)):
            raise SetupError(
                f"Set {' and '.join(unset)}: {reason}. To make a token:"
                ' python3 -c "import secrets; print(secrets.token_urlsafe(24))"'
            )
        token = self.token or kept_token(self.data_path / "token")
        admin_token = self.admin_token or kept_token(self.data_path / "admin-token")
        if token == admin_token:
            raise SetupError(
                "BRIDGE_TOKEN and BRIDGE_ADMIN_TOKEN must differ, or whoever may ask for speech"
                " could also place and steer calls"
            )
        return msgspec.structs.replace(self, token=token, admin_token=admin_token)

    def _why_no_token_can_be_kept(self, exposed: bool) -> str | None:
        if self.redis_url:
            return "instances that share REDIS_URL need the same tokens"
        # A pod that listens only on loopback is someone's workspace, not a deployment.
        for name in (*PLATFORMS, "KUBERNETES_SERVICE_HOST") if exposed else PLATFORMS:
            if self.environ.get(name):
                return f"on this platform ({name} is set) a generated token is lost at each deploy"
        return None


ORIGINS = ("_BASE_URL", "_PUBLIC_URL")
STRUCTURED = frozenset({"BRIDGE_CONFIG", "BRIDGE_ENVIRON"})  # fields that are no variable


def variable(field: str) -> str:
    foreign = field.startswith(("kova_", "geko_", "twilio_", "redis_", "port"))
    return field.upper() if foreign else f"BRIDGE_{field.upper()}"


def split_keys(keys: str) -> list[str]:
    return list(dict.fromkeys(keys.replace(",", " ").split()))


def origin(name: str, url: str) -> str:
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        if whole and not re.search(r"[\s?#]", url):
            return parts.geturl().rstrip("/")
    raise SetupError(f"{name} must be an origin such as https://example.com")


def check_literal(name: str, value: str) -> None:
    """Docker's and Kubernetes' env files keep quotes, and only a shell expands variables."""
    if value[0] in "\"'`“”„‘’«":
        raise SetupError(f"{name} begins with a quotation mark: write the value without any")
    if name.endswith(("_TOKEN", "_KEY")) and not value.isascii():
        raise SetupError(f"{name} has a character that is not ASCII, which no header can carry")
    if "\n" in value and "=" in value:
        raise SetupError(f"{name} runs over several lines: close its quotes")
    if re.search(r"\$\{\w+\}|^\$[A-Z_]+\b", value):
        raise SetupError(f"{name} names another variable, which is not expanded: write its value")


def check_spelling(given: Mapping[str, str], config: Config) -> None:
    """Refuse a near miss of a setting that is unset. Other names may be other programs'."""
    known = {variable(name) for name in Settings.__struct_fields__} - STRUCTURED
    for name in sorted(given.keys() - known - set(config.secret_names())):
        plain = name.upper().removeprefix("BRIDGE_")
        close = difflib.get_close_matches(name.upper(), known, 1, 0.87)
        meant = plain if plain in known else close[0] if close else None
        if meant and meant not in ("PORT", "REDIS_URL") and not given.get(meant):
            raise SetupError(f"{name} is not a setting. Did you mean {meant}?")
        if name.startswith("BRIDGE_") or meant == "REDIS_URL":
            hint = f" Did you mean {meant}?" if meant else ""
            logging.getLogger(__name__).warning("%s is not a setting.%s", name, hint)


def convert(value: object, kind: type[T], source: str) -> T:
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise SetupError(f"{source}: {error}") from None


def read_dotenv(path: Path) -> dict[str, str]:
    if not path.exists() or path.is_dir():  # a virtual environment may have this name
        return {}
    values = {}
    for key, value, (text, line), broken in parse_stream(io.StringIO(read_text(path))):
        if key and value is not None and re.fullmatch(r"[\w.-]+", key, re.ASCII):
            values[key.upper()] = value
        elif key or broken:
            line += text.removesuffix(text.lstrip()).count("\n")  # blank lines before it
            raise SetupError(f"{path}, line {line}: expected NAME=value, with any quote closed")
    return values


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise SetupError(f"{path}: save it as UTF-8") from None
    except OSError as error:
        raise SetupError(f"{path}: {error.strerror}") from None


def read_config(path: Path) -> Config:
    if not path.exists():
        return Config()
    try:
        return convert(tomllib.loads(read_text(path)), Config, str(path))
    except tomllib.TOMLDecodeError as error:
        raise SetupError(f"{path}: {error}") from None


def kept_token(path: Path) -> str:
    try:
        if not path.exists():
            # Linking a finished file is atomic, so processes that start together agree on a token.
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
                draft.write(secrets.token_urlsafe(24))
                draft.flush()
                with contextlib.suppress(FileExistsError):
                    os.link(draft.name, path)
    except OSError as error:
        raise SetupError(f"BRIDGE_DATA_DIR: can't create {path}: {error.strerror}") from None
    if not (token := read_text(path).strip()):
        raise SetupError(f"{path} is empty: delete it, and a new token will be made")
    return token
