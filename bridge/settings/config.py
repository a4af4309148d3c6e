"""`bridge.toml`: the settings that have structure."""

import tomllib
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from bridge.errors import SetupError
from bridge.settings.reading import convert, read_text
from bridge.values import PhoneNumber, Temperature

Locale = Annotated[str, Meta(pattern=r"^[A-Za-z]{2,3}([-_][A-Za-z]{2})?$")]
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
    fallback: PhoneNumber | None = None


class OpenAIServer(Table, frozen=True):
    url: Annotated[str, Meta(pattern=r"^https?://")]  # what comes before `/audio/speech`
    model: str
    voices: Annotated[list[str], Meta(min_length=1)]
    locale: Locale = "en-US"
    key_env: str | None = None  # the setting that holds its key
    slots: Positive = 8


class Config(Table, frozen=True):
    voices: dict[str, NamedVoice] = {}
    lexicon: dict[str, str] = {}
    apps: dict[str, App] = {}
    engines: dict[str, OpenAIServer] = {}

    def secret_names(self) -> list[str]:
        names = [app.secret_env for app in self.apps.values()]
        names += [server.key_env for server in self.engines.values()]
        return [name for name in names if name]


def read_config(path: Path) -> Config:
    if not path.exists():
        return Config()
    try:
        return convert(tomllib.loads(read_text(path)), Config, str(path))
    except tomllib.TOMLDecodeError as error:
        raise SetupError(f"{path}: {error}") from None
