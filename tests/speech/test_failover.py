import asyncio
from itertools import pairwise

import pytest

from bridge.audio.convert import convert
from bridge.audio.formats import PHONE, Encoding, Format
from bridge.audio.loudness import rms
from bridge.engines.base import EngineError, Refused, UnknownVoice
from bridge.tasks import now
from tests.harness import loses_no_word, passage, sentence
from tests.scripted import HANG, Engine, Studio, paced
from tests.standins import tones
from tests.virtual_time import stall, virtual_time

TEXT = sentence(10)
CUT = EngineError("cut")


@pytest.mark.parametrize("fault", [CUT, HANG], ids=["cut", "stall"])
@pytest.mark.parametrize("lasting", [False, True], ids=["once", "outage"])
@pytest.mark.parametrize("chunks", [1, 2, 5])
@pytest.mark.parametrize("sentence_number", [0, 1])
@virtual_time
async def test_a_caller_loses_no_word_and_less_than_a_second(
    fault, lasting, chunks, sentence_number
):
    text = passage(3, words=10)
    async with Studio() as studio, studio.call() as (call, line):
        studio.main.scripts = [paced(3)] * sentence_number + [[*paced(3)[: 2 * chunks], fault]]
        studio.main.always = [fault] if lasting else None
        heard = await call.say(text).finished()
    assert loses_no_word(line.heard(text), text)
    assert heard.words == text.split()
    assert sum(line.silences) < 1
    assert bool(studio.spare.texts) is lasting


@pytest.mark.parametrize(("timed", "resumed_at"), [(True, 3), (False, 0)])
@virtual_time
async def test_speech_resumes_after_the_last_whole_word_if_times_are_known(timed, resumed_at):
    async with Studio(main=Engine("main", timed=timed)) as studio:
        studio.main.scripts = [[slice(0, 1.1), CUT]]
        audio = await studio.speak(TEXT)
    assert studio.main.texts[1].split() == TEXT.split()[resumed_at:]
    words = tones.words(TEXT)
    assert tones.hear(audio, *PHONE, TEXT) == words[:3] + words[resumed_at:]


@virtual_time
async def test_audio_that_breaks_off_fades_instead_of_clicking():
    async with Studio() as studio:
        studio.main.scripts = [[b"\x80" * 800, CUT], [b"\xff" * 800]]
        pcm = convert(await studio.speak(TEXT), PHONE, Format(Encoding.PCM, 8000))
    samples = memoryview(pcm).cast("h")
    assert max(abs(a - b) for a, b in pairwise(samples)) <= 1024


@virtual_time
async def test_a_trickling_engine_is_given_up():
    async with Studio() as studio, studio.call() as (call, line):
        studio.main.always = paced(3, chunk_s=0.05, speed=0.2)
        began = now()
        await call.say(TEXT).finished()
        assert now() - began < 3 + 3
    assert loses_no_word(line.heard(TEXT), TEXT)


@pytest.mark.parametrize("script", [[0.1], [slice(0, 0.9)]], ids=["no audio", "too little"])
@virtual_time
async def test_a_clean_end_without_the_audio_is_a_failure(script):
    async with Studio() as studio:
        studio.main.scripts = [script]
        assert loses_no_word(tones.hear(await studio.speak(TEXT), *PHONE, TEXT), TEXT)


@pytest.mark.parametrize("chunk_s", [0.02, 1.5])
@virtual_time
async def test_an_engine_that_keeps_up_is_left_alone_whatever_its_chunks(chunk_s):
    async with Studio() as studio:
        studio.main.always = paced(3, chunk_s=chunk_s, speed=1.05)
        await studio.speak(TEXT)
    assert (studio.main.texts, studio.spare.texts) == ([TEXT], [])


@virtual_time
async def test_our_own_stall_is_not_held_against_the_engine():
    async with Studio() as studio:
        studio.main.scripts = [[0.3, slice(0, None)]]
        speaking = asyncio.create_task(studio.speak(TEXT))
        await asyncio.sleep(0.1)
        stall(2)
        await speaking
    assert studio.main.texts == [TEXT]


@virtual_time
async def test_a_failing_engine_is_set_aside_and_probed_until_it_is_back():
    async with Studio() as studio:
        studio.main.always = [HANG]
        await studio.speak("First.")
        assert studio.speech.problem("main") == "main gave no audio in time"

        began = now()
        await studio.speak("Second.")
        assert now() - began == pytest.approx(0.185)

        studio.main.always = None
        await asyncio.sleep(20)
        assert studio.speech.problem("main") is None
        await studio.speak("Second.")
    assert studio.spare.texts == ["First.", "Second."]
    assert studio.main.texts[-1] == "Second."


@virtual_time
async def test_one_bad_sentence_does_not_set_aside_an_engine_that_serves_others():
    async with Studio() as studio:
        studio.main.scripts = [[HANG], paced(3), [HANG]]
        await asyncio.gather(studio.speak("Poison."), studio.speak(TEXT))
        assert studio.speech.problem("main") is None
    assert studio.spare.texts == ["Poison."]


@virtual_time
async def test_overflow_goes_to_the_fallback_and_the_engine_stays_in_use():
    async with Studio(main=Engine("main", seats=2)) as studio:
        await asyncio.gather(*(studio.speak(sentence(10, stem)) for stem in "abcde"))
        assert studio.speech.problem("main") is None
    assert (len(studio.main.texts), len(studio.spare.texts)) == (2, 3)


@virtual_time
async def test_with_no_fallback_the_wait_for_a_slot_is_one_that_a_caller_can_bear():
    async with Studio(fallback=False, main=Engine("main", seats=0)) as studio:
        began = now()
        with pytest.raises(EngineError, match="no free slot"):
            await studio.speak(TEXT)
        assert now() - began == pytest.approx(10, abs=0.1)


@virtual_time
async def test_callers_share_the_fallback_too():
    async with Studio() as studio:
        studio.main.always = [Refused("out of credit")]
        for _ in range(2):
            await asyncio.gather(*(studio.speak(TEXT) for _ in range(10)))
    assert studio.spare.texts == [TEXT]


@pytest.mark.parametrize("gain", [0.4, 3])
@virtual_time
async def test_the_fallback_is_about_as_loud(gain):
    async with Studio(spare=Engine("spare", gain=gain)) as studio:
        usual = await studio.speak(TEXT)
        studio.main.always = [CUT]
        other = await studio.speak(sentence(10, "other"))
    assert rms(other, PHONE) == pytest.approx(rms(usual, PHONE), rel=0.15)


@virtual_time
async def test_an_unknown_voice_is_no_reason_to_fall_back():
    async with Studio() as studio:
        studio.main.always = [UnknownVoice("main-voice", ["other"])]
        with pytest.raises(UnknownVoice):
            await studio.speak(TEXT)
    assert (studio.main.texts, studio.spare.texts) == ([TEXT], [])


@virtual_time
async def test_with_no_fallback_retries_are_bounded_and_the_error_says_why():
    async with Studio(fallback=False) as studio:
        studio.main.always = [HANG]
        began = now()
        with pytest.raises(EngineError, match="no audio in time"):
            await studio.speak(TEXT)
        assert now() - began < 8
    assert len(studio.main.texts) == 3


@pytest.mark.parametrize("fallback", [True, False])
@virtual_time
async def test_a_cold_start_is_waited_for_only_where_no_fallback_exists(fallback):
    async with Studio(fallback=fallback) as studio:
        studio.main.reroutes, studio.main.patience_s = False, 60
        studio.main.always = [40, slice(0, None)]
        await studio.speak(TEXT)
    assert studio.main.texts.count(TEXT) == 1
    assert studio.spare.texts == ([TEXT] if fallback else [])


@virtual_time
async def test_endless_audio_is_cut_off():
    async with Studio(fallback=False, main=Engine("main", timed=False)) as studio:
        studio.main.always = [bytes(400_000)] * 100
        with pytest.raises(EngineError, match="too much audio"):
            await studio.speak(TEXT)
