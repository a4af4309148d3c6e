import msgspec
import pytest

from bridge.engines.base import UnknownVoice
from bridge.errors import SetupError
from bridge.settings import Config, Settings
from bridge.speech.service import open_speech
from bridge.speech.voices import Voices
from tests.harness import settings_for
from tests.scripted import Engine
from tests.standins.kova import Kova

CATALOGS = {
    "kova": {"cal": "en-US", "mira": "en-US"},
    "geko": {"Aigerim": "kk"},
    "piper": {"en_US-ljspeech-medium": "en-US"},
}
EMBEDDED = "piper:en_US-ljspeech-medium"


def voices(catalogs=CATALOGS, named=None, **given):
    engines = {name: Engine(name) for name in catalogs}
    for name, engine in engines.items():
        engine.catalog = catalogs[name]
    config = msgspec.convert({"voices": named or {}}, Config)
    return Voices(Settings.parse(given, config), engines, {})


@pytest.mark.parametrize(
    ("name", "voice", "fallback"),
    [
        (None, "kova:cal", EMBEDDED),
        ("mira", "kova:mira", EMBEDDED),
        ("Kova:CAL", "kova:cal", EMBEDDED),
        ("aigerim", "geko:Aigerim", "None"),
        (EMBEDDED, EMBEDDED, "None"),
    ],
)
def test_names_and_their_default_fallbacks(name, voice, fallback):
    assert tuple(map(str, voices().resolve(name))) == (voice, fallback)


def test_with_no_key_the_default_is_the_embedded_voice():
    assert str(voices({"piper": CATALOGS["piper"]}).resolve().voice) == EMBEDDED


def test_a_named_voice_has_its_own_options():
    named = {"uk": {"voice": "mira", "locale": "en_GB", "temperature": 0.8, "fallback": "none"}}
    voice, fallback = voices(named=named).resolve("uk")
    assert (voice.name, voice.locale, voice.temperature, fallback) == ("mira", "en-GB", 0.8, None)


def test_an_unknown_voice_lists_the_valid_ones_and_names_a_missing_key():
    with pytest.raises(UnknownVoice, match=r"GEKO_API_KEY is not set.*cal, mira"):
        voices({"kova": CATALOGS["kova"]}).resolve("geko:Aigerim")


async def test_a_wrong_voice_in_the_settings_stops_start_up():
    async with Kova() as kova:
        with pytest.raises(SetupError, match=r"BRIDGE_VOICE: Unknown voice 'kova:carl'.*cal"):
            async with open_speech(settings_for(kova, bridge_voice="kova:carl")):
                pass


async def test_the_catalog_is_remembered_for_a_start_with_kova_down():
    async with Kova(voices=("tess", "cal")) as kova:
        async with open_speech(settings_for(kova)):
            await kova.stop()
        async with open_speech(settings_for(kova)) as speech:
            assert str(speech.voices.resolve().voice) == "kova:tess"
            with pytest.raises(UnknownVoice):
                speech.voices.resolve("kova:nobody")
