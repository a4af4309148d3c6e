import asyncio
from contextlib import aclosing

import pytest

from bridge.audio.formats import PHONE, Encoding, Format
from bridge.engines.base import Audio, EngineError
from bridge.tasks import now
from tests.harness import passage, sentence
from tests.scripted import Engine, Studio
from tests.standins import tones
from tests.virtual_time import virtual_time

TEXT = sentence(8)
AUDIO = tones.speak(TEXT, *PHONE)


@virtual_time
async def test_a_repeated_sentence_comes_at_once_and_free():
    async with Studio() as studio:
        await studio.speak(f"{TEXT} Goodbye.")
        began = now()
        assert await studio.speak(TEXT) == AUDIO
        assert now() == began
    assert studio.main.texts == [TEXT, "Goodbye."]
    assert studio.metric("bridge_characters_saved_total", engine="main") == len(TEXT)
    assert studio.metric("bridge_characters_billed_total", engine="main") == len(TEXT) + 8


@virtual_time
async def test_a_listener_that_joins_late_streams_live_and_outlasts_the_first():
    async with Studio() as studio:
        first = asyncio.create_task(studio.speak(TEXT))
        await asyncio.sleep(0.2)
        began = now()
        async with aclosing(studio.narrate(TEXT).audio()) as chunks:
            opening = await anext(chunks)
            assert now() == began
            first.cancel()
            assert opening + b"".join([chunk async for chunk in chunks]) == AUDIO
    assert studio.main.texts == [TEXT]


@virtual_time
async def test_an_abandoned_sentence_is_kept_if_paid_for_and_dropped_if_not():
    async with Studio(fallback=False, main=Engine("main", seats=1)) as studio:
        listeners = [asyncio.create_task(studio.speak(text)) for text in (TEXT, "Never sent.")]
        await asyncio.sleep(0.3)
        for listener in listeners:
            listener.cancel()
        await asyncio.sleep(5)
        assert await studio.speak(TEXT) == AUDIO
    assert studio.main.texts == [TEXT]
    assert studio.speech.problem("main") is None


@virtual_time
async def test_a_prefetched_sentence_is_not_counted_as_saved():
    async with Studio() as studio:
        studio.speech.prefetch(passage(3), studio.speech.voices.resolve(), PHONE, now())
        await asyncio.sleep(3)
        assert len(studio.main.texts) == 1
        await studio.speak(passage(3))
    assert len(studio.main.texts) == 3
    assert studio.metric("bridge_characters_saved_total", engine="main") == 0


@virtual_time
async def test_whatever_changes_the_sound_misses_the_cache():
    async with Studio() as studio:
        speaker = studio.speech.voices.resolve()
        warmer = speaker._replace(voice=speaker.voice._replace(temperature=2.0))
        for who, format in [
            (speaker, PHONE),
            (warmer, PHONE),
            (speaker, Format(Encoding.PCM, 8000)),
        ]:
            async for _ in studio.speech.narrate(TEXT, who, format, "test").audio():
                pass
    assert len(studio.main.texts) == 3


@pytest.mark.parametrize("failures", [1, 2], ids=["resumed", "finished by the fallback"])
@virtual_time
async def test_spliced_audio_is_not_kept(failures):
    async with Studio() as studio:
        studio.main.scripts = [[slice(0, 0.5), EngineError("cut")]] * failures
        assert await studio.speak(TEXT) != AUDIO
        await asyncio.sleep(5)
        assert await studio.speak(TEXT) == AUDIO


@virtual_time
async def test_the_cache_is_bounded_in_age():
    async with Studio() as studio:
        for wait_s in (3500, 200, 0):
            await studio.speak(TEXT)
            await asyncio.sleep(wait_s)
    assert len(studio.main.texts) == 2


@virtual_time
async def test_the_least_recently_used_sentence_makes_room():
    async with Studio(bridge_cache_mb="1") as studio:
        studio.main.always = [b"\x55" * 400_000]
        for text in ("Ann.", "Bob.", "Ann.", "Cy.", "Ann.", "Bob."):
            await studio.speak(text)
    assert studio.main.texts == ["Ann.", "Bob.", "Cy.", "Bob."]


@virtual_time
async def test_whoever_is_closest_to_running_dry_goes_first():
    async with Studio(fallback=False, main=Engine("main", seats=1)) as studio:
        dues = {"Busy.": 0, "Later.": 30, "Idle.": float("inf"), "Soon.": 2, "Joined.": 60}
        waiting = [
            asyncio.create_task(studio.speak(text, due=now() + due)) for text, due in dues.items()
        ]
        await asyncio.sleep(0.01)
        await asyncio.gather(studio.speak("Joined."), *waiting)
    assert studio.main.texts == ["Busy.", "Joined.", "Soon.", "Later.", "Idle."]


@virtual_time
async def test_odd_chunks_leak_no_byte_into_the_next_sentence():
    pcm = Format(Encoding.PCM, 8000)
    audio = bytes(range(256)) * 23
    async with Studio() as studio:
        cuts = [audio[:4063], audio[4063:5760], audio[5760:5761]]
        studio.main.scripts = [[Audio(cut, pcm) for cut in cuts], [Audio(b"\1\2" * 80, pcm)]]
        chunks = [chunk async for chunk in studio.narrate("One. Two.", pcm).audio()]
    assert b"".join(chunks) == audio[:5760] + b"\1\2" * 80
    assert all(len(chunk) % 2 == 0 for chunk in chunks)


@virtual_time
async def test_word_times_are_on_the_written_tokens_and_count_pauses():
    async with Studio() as studio:
        narration = studio.narrate('Pay **$5** now.<break time="1s"/>Thanks.')
        async for _ in narration.audio():
            pass
    assert [(word.text, round(word.start_s, 1)) for word in narration.words()] == [
        ("Pay", 0.0),
        ("$5", 0.3),
        ("now.", 0.9),
        ("Thanks.", 2.2),
    ]
