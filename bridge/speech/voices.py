from collections.abc import Mapping
from typing import NamedTuple

from bridge.engines.base import Engine, UnknownVoice, Voice
from bridge.settings import EMBEDDED_VOICE, Settings

Catalog = Mapping[str, str]


class Speaker(NamedTuple):
    """A voice, and the one that steps in when it can't speak."""

    voice: Voice
    fallback: Voice | None = None


class Voices:
    """Turns the names that people give into voices."""

    def __init__(
        self, settings: Settings, engines: Mapping[str, Engine], remembered: Mapping[str, Catalog]
    ) -> None:
        self._settings = settings
        self._named = settings.config.voices
        self._engines = engines
        self._remembered = remembered  # stands in for a catalog that can't be read just now
        self._default = settings.voice

    def resolve(self, name: str | None = None) -> Speaker:
        """`name` is from `bridge.toml`, `engine:voice`, a bare voice, or None for the default."""
        name = name or self._default_name()
        voice = self.find(name)
        named = self._named.get(name)
        wanted = (named and named.fallback) or self._settings.fallback_voice
        if wanted.lower() == "none":
            return Speaker(voice)
        if not wanted and (voice.engine == "piper" or not voice.locale.lower().startswith("en")):
            return Speaker(voice)
        fallback = self.find(wanted or EMBEDDED_VOICE)
        return Speaker(voice, fallback if str(fallback) != str(voice) else None)

    def listing(self) -> dict[str, Voice]:
        """Every voice, under the shortest name that finds it."""
        found = {name: self.find(name) for name in self._named}
        for engine in self._engines:
            for name in self._catalog(engine) or ():
                short = name not in found
                found[name if short else f"{engine}:{name}"] = self._in_catalogs(f"{engine}:{name}")
        return found

    def _default_name(self) -> str:
        # Once chosen it stays, so that a reordered catalog doesn't change the voice on a line.
        if not self._default and "kova" in self._engines and (catalog := self._catalog("kova")):
            self._default = f"kova:{next(iter(catalog))}"
        return self._default or EMBEDDED_VOICE

    def _catalog(self, engine: str) -> Catalog | None:
        return self._engines[engine].catalog or self._remembered.get(engine)

    def find(self, name: str) -> Voice:
        if (named := self._named.get(name)) is None:
            return self._in_catalogs(name)
        voice = self._in_catalogs(named.voice)
        locale = (named.locale or voice.locale).replace("_", "-")
        return voice._replace(locale=locale, temperature=named.temperature, speed=named.speed)

    def _in_catalogs(self, name: str) -> Voice:
        prefix, _, bare = name.strip().rpartition(":")
        engines = [engine for engine in self._engines if prefix.lower() in ("", engine.lower())]
        for engine in engines:
            for listed, locale in (self._catalog(engine) or {}).items():
                if listed.casefold() == bare.casefold():
                    return self._voice(engine, listed, locale)
        # With its catalog unread, only the engine itself can say that a voice is unknown.
        for engine in engines:
            if self._catalog(engine) is None and bare.isprintable():
                return self._voice(engine, bare, self._engines[engine].locale)
        listed_names = (each for engine in self._engines for each in self._catalog(engine) or ())
        keyless = not engines and prefix.lower() in ("kova", "geko")
        hint = f"{prefix.upper()}_API_KEY is not set" if keyless else ""
        raise UnknownVoice(name, {*self._named, *listed_names}, hint)

    def _voice(self, engine: str, name: str, locale: str) -> Voice:
        server = self._settings.config.engines.get(engine)
        return Voice(engine, name, locale, model=server.model if server else None)
