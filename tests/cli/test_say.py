import math
import wave
from pathlib import Path

import pytest

from tests.cli.process import bridge
from tests.harness import environment
from tests.standins import tones
from tests.standins.openai import OpenAI
from tests.standins.vendor import Fault

SAID = "It is five dollars. Goodbye."


def say(kova, *arguments, stdin=b"", **given):
    env = environment(kova, bridge_first_audio_ms=10_000, **given)
    return bridge("say", *arguments, env=env, stdin=stdin)


async def test_it_writes_a_wav_that_others_can_read(kova):
    result = await say(kova, "It is $5. Goodbye.", "--voice", "mira")
    assert result.code == 0
    assert "spoken by kova:mira" in result.out
    with wave.open("out.wav") as file:
        assert (file.getframerate(), file.getnframes()) == (24_000, 5 * 7_200)
        assert tones.hear(file.readframes(10**6), "pcm", 24_000, SAID) == tones.words(SAID)
    Path("plain").touch()
    assert Path("out.wav").stat().st_mode == Path("plain").stat().st_mode


@pytest.mark.parametrize(("name", "encoding"), [("a.MP3", "mp3"), ("a.ulaw", "mulaw")])
async def test_the_extension_chooses_the_format(kova, name, encoding):
    await say(kova, "-", "-o", name, stdin=SAID.encode("utf-8-sig"))
    assert tones.hear(Path(name).read_bytes(), encoding, 8000, SAID) == tones.words(SAID)


async def test_a_dry_run_shows_what_the_engine_would_get(kova):
    result = await say(kova, 'It is **$5**. <break time="1.5s"/> Goodbye.', "--dry-run")
    assert result.out.splitlines() == ["It is five dollars.", "[pause 1.5 s]", "Goodbye."]
    assert not kova.syntheses
    assert not Path("out.wav").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-o", "a.flac"], "must end in one of .wav"),
        (["-o", "a.ulaw", "--rate", "16000"], "The nearest is 8000"),
        (["-o", "nowhere/a.wav"], "No such file or directory"),
        (["--voice", "nobody"], "Unknown voice 'nobody'"),
    ],
)
async def test_a_mistake_is_named_and_costs_nothing(kova, arguments, cause):
    result = await say(kova, SAID, *arguments)
    assert result.code
    assert cause in result.err
    assert "Traceback" not in result.err
    assert not kova.syntheses


async def test_a_failure_leaves_the_old_file(kova):
    Path("out.wav").write_bytes(b"old")
    kova.choose_fault = lambda asked: Fault("error") if "Goodbye" in asked.text else None
    assert (await say(kova, SAID)).code == 1
    assert Path("out.wav").read_bytes() == b"old"
    assert not list(Path().glob(".*"))


async def test_it_says_so_when_the_fallback_voice_spoke(kova):
    kova.fail("error", times=None)
    async with OpenAI(speed=math.inf, first_audio_s=0) as spare:
        Path("bridge.toml").write_text(
            f'[engines.spare]\nurl = "{spare.url}/v1"\nmodel = "tts-1"\nvoices = ["alloy"]\n'
            'key_env = "SPARE_KEY"'
        )
        result = await say(kova, SAID, spare=spare, spare_key=spare.key)
    assert "WARNING: kova:cal failed, so spare:alloy spoke" in result.err
    assert tones.hear(Path("out.wav").read_bytes(), "wav", None, SAID) == tones.words(SAID)
