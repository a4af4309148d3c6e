import asyncio
import json
import wave
from contextlib import aclosing
from pathlib import Path

import pytest

from bridge.audio.formats import PHONE, Encoding, Format
from bridge.cli.prompts import render
from bridge.engines.base import Word
from bridge.errors import SetupError
from bridge.prompts.folder import Folder
from bridge.prompts.lists import Prompt, read_prompts
from bridge.speech.service import open_speech
from bridge.store.opening import open_store
from tests.cli.process import bridge
from tests.harness import environment, running_bridge, settings_for
from tests.standins import tones
from tests.standins.vendor import Fault

OUT = Path("out")
TEXTS = {"welcome": "Hello there. Please hold.", "digits/1": "One. Please hold."}


async def run(kova, texts=TEXTS, formats=("wav",), *, links=False, overwrite=False, **given):
    listed = [Prompt(name, text) for name, text in texts.items()]
    folder = Folder(OUT, overwrite=overwrite)
    return await render(settings_for(kova, **given), listed, None, folder, formats, links)


def heard(file, encoding="wav", rate=8000):
    return " ".join(tones.hear((OUT / file).read_bytes(), encoding, rate, " ".join(TEXTS.values())))


def sheet(text):
    Path("p.csv").write_text("name,text\n" + text)


async def test_500_prompts_fit_in_one_key_and_are_rendered_once(kova):
    kova.first_audio_s = 0.02
    sheet("".join(f"p{number},{number}\n" for number in range(500)))
    first = await bridge("prompts", "p.csv", "-o", "out", env=environment(kova))
    assert (first.code, first.err) == (0, "out: 500 written, 0 unchanged, 0 failed\n")
    assert (len(kova.syntheses), kova.count_429, kova.violations) == (500, 0, [])
    assert kova.peak_active > 1
    assert len(list(OUT.glob("*.wav"))) == 500

    second = await bridge("prompts", "p.csv", "-o", "out", env=environment(kova))
    assert second.err == "out: 0 written, 500 unchanged, 0 failed\n"
    assert len(kova.syntheses) == 500


async def test_every_format_comes_from_one_take_even_when_added_later(kova):
    await run(kova, formats=["wav", "ulaw", "alaw"])
    await run(kova, formats=["sln16", "mp3"])
    assert sorted(kova.texts) == ["Hello there.", "One.", "Please hold."]
    kinds = {"wav": "wav", "ulaw": "mulaw", "alaw": "alaw", "mp3": "mp3"}
    for extension, encoding in kinds.items():
        assert heard(f"welcome.{extension}", encoding) == "hello there please hold"
    assert heard("digits/1.sln16", "pcm", 16_000) == "one please hold"
    with wave.open("out/welcome.wav") as file:
        assert (file.getframerate(), file.getnframes()) == (8000, 9600)


@pytest.mark.parametrize(("format", "tag"), [("ulaw-wav", 7), ("alaw-wav", 6)])
async def test_g711_in_a_wav(kova, format, tag):
    await run(kova, {"a": 'One. <break time="1s"/> Please hold.'}, [format])
    assert (OUT / "a.wav").read_bytes()[20] == tag
    assert heard("a.wav") == "one please hold"
    manifest = json.loads((OUT / "manifest.json").read_text())
    made = manifest["files"]["a.wav"]
    assert (manifest["version"], made["voice"], made["seconds"]) == (1, "kova:cal", 1.9)


async def test_a_flows_files_are_the_takes_that_calls_play(kova):
    Path("flows").mkdir()
    Path("flows/shop.yaml").write_text("steps:\n  hello:\n    say: Hello there.\n")
    await run(
        kova, {each.name: each.text for each in read_prompts(Path("flows/shop.yaml"))}, ["ulaw"]
    )
    async with running_bridge(kova, bridge_flows="flows") as running:
        speech = running.services.speech
        narration = speech.narrate("Hello there.", speech.voices.resolve(), PHONE, "call")
        played = b"".join([chunk async for chunk in narration.clip()])
    assert played == (OUT / "hello.ulaw").read_bytes()
    assert kova.texts == ["Hello there."]


async def test_only_what_changed_is_rendered(kova):
    await run(kova, formats=["wav", "ulaw"])
    untouched = (OUT / "digits/1.wav").stat().st_ino
    report = await run(kova, TEXTS | {"welcome": "Hello there. Hold."})
    assert kova.texts[3:] == ["Hold."]
    assert heard("welcome.wav") == "hello there hold"
    assert (OUT / "digits/1.wav").stat().st_ino == untouched
    assert (report.written, report.unchanged, report.outdated) == (1, 1, ["welcome.ulaw"])


async def test_another_voice_or_lexicon_is_a_change(kova):
    await run(kova)
    assert (await run(kova, config={"lexicon": {"Hello": "Hullo"}})).written == 1
    kova.gain = 0.5
    assert (await run(kova, bridge_voice="mira")).written == 2


async def test_deleted_and_altered_files_come_back_with_the_engine_down(kova):
    await run(kova)
    before = {path: path.read_bytes() for path in OUT.rglob("*.*")}
    (OUT / "welcome.wav").unlink()
    (OUT / "digits/1.wav").write_bytes(before[OUT / "digits/1.wav"][:-1] + b"x")
    await kova.stop()
    assert (await run(kova)).written == 2
    assert {path: path.read_bytes() for path in OUT.rglob("*.*")} == before


async def test_a_take_that_broke_off_is_not_kept(kova):
    kova.fail("cut", after_s=0.75)
    await run(kova, {"a": "Hello there please hold."})
    assert heard("a.wav") == "hello there please hold"
    assert kova.texts[-1] == "Hello there please hold."


async def test_a_failure_loses_no_other_prompt(kova):
    kova.choose_fault = lambda asked: Fault("error") if asked.text == "Bad." else None
    hours = '<break time="10s"/> One. ' * 300
    sheet(
        f'a,Hello there.\nbad,Bad.\nmute,<p></p>\nlong,"{hours.replace(chr(34), chr(39))}"\nz,One.'
    )
    result = await bridge("prompts", "p.csv", "-o", "out", "-f", "ulaw,WAV", env=environment(kova))
    assert result.code == 1
    assert "bad: " in result.err
    assert "mute: The text has nothing to say" in result.err
    assert "long: The audio would be over the limit" in result.err
    files = {"a.ulaw", "a.wav", "z.ulaw", "z.wav"}
    assert {path.name for path in OUT.iterdir()} == {*files, "manifest.json"}
    assert set(json.loads((OUT / "manifest.json").read_text())["files"]) == files


async def test_an_engine_that_is_down_is_not_asked_for_every_prompt(kova):
    kova.fail("error", times=None)
    report = await run(kova, {f"p{number}": f"{number}" for number in range(200)})
    assert len(report.failures) == 200
    assert len(set(kova.texts)) < 50


async def test_an_interrupted_run_keeps_what_it_finished(kova):
    kova.choose_fault = lambda asked: Fault("stall") if asked.text == "One." else None
    running = asyncio.create_task(run(kova))
    while not (OUT / "welcome.wav").exists():
        await asyncio.sleep(0.01)
    running.cancel()
    await asyncio.wait([running])
    kova.heal()
    report = await run(kova)
    assert (report.written, report.unchanged) == (1, 1)


async def test_links_in_the_folder_lead_nothing_out_of_it(kova):
    Path("elsewhere").mkdir()
    Path("precious").write_text("mine")
    OUT.mkdir()
    (OUT / "digits").symlink_to("../elsewhere")
    (OUT / "welcome.wav").symlink_to("../precious")
    report = await run(kova, overwrite=True)
    assert "leads outside the output folder" in report.failures["digits/1"]
    assert not list(Path("elsewhere").iterdir())
    assert Path("precious").read_text() == "mine"
    assert heard("welcome.wav") == "hello there please hold"


async def test_somebody_elses_file_is_not_replaced(kova):
    OUT.mkdir()
    (OUT / "welcome.wav").write_text("a studio recording")
    assert "pass --overwrite" in (await run(kova)).failures["welcome"]
    assert (OUT / "welcome.wav").read_text() == "a studio recording"


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [('{"version": 2}', "newer bridge"), ('{"name": "app"}', "not a manifest")],
)
def test_a_manifest_that_is_not_understood_is_left_alone(manifest, cause):
    Path("manifest.json").write_text(manifest)
    with pytest.raises(SetupError, match=cause):
        Folder(Path())
    assert Path("manifest.json").read_text() == manifest


async def test_two_formats_cannot_share_a_file():
    sheet("a,Hello.")
    result = await bridge("prompts", "p.csv", "-o", "out", "-f", "wav", "-f", "ulaw-wav", env={})
    assert "same extension" in result.err


async def test_a_link_is_served_to_anyone_and_new_audio_gets_a_new_one(kova):
    sheet("a,Hello there.")
    env = environment(kova, bridge_public_url="https://bridge.example")
    result = await bridge("prompts", "p.csv", "-o", "out", "--links", env=env)
    path = result.out.strip().removeprefix("a\thttps://bridge.example")
    assert (await run(kova, {"a": "Hello there."}, links=True)).links["a"] in path
    assert (await run(kova, {"a": "Hello."}, links=True)).links["a"] not in path
    elsewhere = await run(kova, {"a": "Hello there."}, links=True, bridge_data_dir="other")
    assert elsewhere.links["a"] not in path

    async with running_bridge(kova) as running:
        async with running.http.get(path) as got:
            wav = await got.read()
        assert tones.hear(wav, "wav", None, "Hello there") == ["hello", "there"]
        assert got.content_type == "audio/wav"
        assert "immutable" in got.headers["cache-control"]
        async with running.http.head(path) as head:
            assert (head.status, head.content_length) == (200, len(wav))
        for held, status in (f'"x", W/{got.headers["etag"]}', 304), ('"x"', 200):
            async with running.http.get(path, headers={"if-none-match": held}) as again:
                assert (again.status, again.headers["etag"]) == (status, got.headers["etag"])
        for name in "0" * 32, "links", "%00":
            async with running.http.get(f"/prompts/{name}.wav") as missing:
                assert missing.status == 404


async def test_a_prompt_stored_in_format_1_still_opens(kova):
    key = "fd049f2bc63d277561dd26e3c704a220464551a5408311a9b1f22a3c57a754b1"
    samples, word = (
        b"\xc4\x04\x01\x00\x02\x00",
        b"\x93\xa3Hi.\xcb" + bytes(8) + b"\xcb?\xd0" + bytes(6),
    )
    value = b"\x82\xa5audio" + samples + b"\xa5words\x91" + word
    settings = settings_for(kova)
    async with aclosing(await open_store(settings)) as store:
        await store.put("prompts", key, value)
    async with open_speech(settings) as speech:
        take = await speech.prompts.get(
            "Hi.", speech.voices.find("cal"), Format(Encoding.PCM, 16_000)
        )
    assert (take.chunks, take.words) == ([b"\1\0\2\0"], [Word("Hi.", 0, 0.25)])
    assert not kova.syntheses


@pytest.mark.parametrize(
    "source",
    [
        "name,text,notes\na,Hello, world",
        "name,text,notes\na,Hello , world",
        "name,text,notes\na,Hello,\xa0world",
        "name,text,notes\na,We open at 9, 10:30",
        'name,text,notes\na,Hello, "Hello"',
        "name;text;notes\na;Hello; world",
        "name, text, notes\na, This is Acme Inc., how can we help?",
    ],
)
def test_a_typed_separator_never_moves_the_end_of_a_text_into_the_notes(source):
    Path("p.csv").write_text(source)
    with pytest.raises(SetupError, match="seems to cut the text short"):
        read_prompts(Path("p.csv"))


def test_real_notes_are_no_cut():
    Path("p.csv").write_text('name,text,notes\na,"Hi, ""you""", new\nb,Bye,old')
    assert read_prompts(Path("p.csv")) == [Prompt("a", 'Hi, "you"'), Prompt("b", "Bye")]
