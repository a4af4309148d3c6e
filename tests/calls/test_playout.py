import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge import limits
from bridge.calls.plan import Ending, Outcome
from bridge.calls.playout.ledger import Ledger
from bridge.engines.base import Refused
from bridge.errors import InputError
from bridge.tasks import now
from tests.harness import passage, sentence
from tests.scripted import HANG, Studio
from tests.standins import tones
from tests.virtual_time import stall, virtual_time


@given(
    st.lists(
        st.lists(st.binary(min_size=1, max_size=900), min_size=1, max_size=4),
        min_size=1,
        max_size=5,
    )
)
def test_any_chunking_gives_the_same_frames_with_each_mark_after_its_audio(sentences):
    playout, ends = Ledger(0.4), []
    for chunks in sentences:
        for chunk in chunks:
            playout.add(chunk)
        playout.mark()
        ends.append(playout.queued)
    playout.end()

    sent, marks_at = b"", []
    for tick in range(1, 40):
        for item in playout.release(tick / 10):
            if isinstance(item, str):
                marks_at.append(len(sent))
            else:
                sent += item
    audio = b"".join(chunk for chunks in sentences for chunk in chunks)
    assert sent == audio + b"\xff" * (-len(audio) % 160)
    assert marks_at == [end + -end % 160 for end in ends]


@virtual_time
async def test_slow_sends_do_not_drift():
    async with Studio() as studio, studio.call(on_send=lambda: stall(0.003)) as (call, line):
        await call.play(b"\x55" * 240_000).finished()
    assert len(line.audio) == 240_000
    assert line.silences == []
    assert 0.44 < line.most_ahead_s <= 0.4601
    assert line.writes <= 301  # a few frames at a time


@pytest.mark.parametrize("at_s", [0.5 + n * 0.013 for n in range(9)])
@virtual_time
async def test_the_lead_rides_out_a_stalled_loop(at_s):
    text = sentence(12)
    async with Studio() as studio, studio.call() as (call, line):
        utterance = call.say(text)
        await asyncio.sleep(at_s)
        stall(0.25)
        await utterance.finished()
    assert line.silences == []
    assert line.heard(text) == tones.words(text)
    assert studio.main.texts == [text]


@virtual_time
async def test_a_long_stall_is_counted_and_not_caught_up_beyond_the_lead():
    async with Studio() as studio, studio.call() as (call, line):
        utterance = call.play(b"\x55" * 40_000)
        await asyncio.sleep(1)
        stall(2)
        await utterance.finished()
    assert len(line.silences) == studio.metric("bridge_gaps_total") == 1
    assert line.most_ahead_s <= 0.4601
    assert len(line.audio) == 40_000


@virtual_time
async def test_speech_waits_for_a_cushion_but_not_for_a_tick():
    async with Studio() as studio, studio.call() as (call, line):
        studio.main.scripts = [[0.1, slice(0, 0.04), 0.213, slice(0.04, None)]]
        began = now()
        await call.say(sentence(5)).finished()
    assert line.first_at - began == pytest.approx(0.313)
    assert line.silences == []


@virtual_time
async def test_sentences_join_with_no_gap_or_padding():
    async with Studio() as studio, studio.call() as (call, line):
        studio.main.scripts = [[0.185, bytes([n]) * 4001] for n in (1, 2, 3)]
        await call.say(passage(3)).finished()
    assert line.audio == b"\1" * 4001 + b"\2" * 4001 + b"\3" * 4001 + b"\xff" * 157
    assert line.silences == []


@virtual_time
async def test_synthesis_stays_about_a_sentence_ahead_and_stops_at_a_key():
    text = passage(10, words=10)
    async with Studio() as studio, studio.call() as (call, line):
        utterance = call.say(text)
        await asyncio.sleep(0.185 + 3 + 1.0)
        call.on_key("5")
        assert line.cleared_at == [now()]
        played = line.audio
        await asyncio.sleep(10)
    assert line.audio == played
    assert len(studio.main.texts) == 3
    assert utterance.heard.words == text.split()[:13]
    assert line.heard(text) == tones.words(text)[:13]
    assert (utterance.heard.certainty, utterance.heard.interrupted) == ("estimated", True)


@virtual_time
async def test_a_key_clears_audio_that_is_all_sent_but_not_yet_played():
    async with Studio() as studio, studio.call() as (call, line):
        call.play(b"\x55" * 8000)
        await asyncio.sleep(0.85)
        assert len(line.audio) == 8000
        call.on_key("1")
        assert len(line.cleared_at) == 1


@virtual_time
async def test_marks_echoed_by_clear_count_for_nothing():
    async with Studio() as studio, studio.call(echo_s=0.2) as (call, _):
        first, second = call.play(b"\1" * 1280), call.play(b"\2" * 1280)
        await asyncio.sleep(0.05)
        call.clear()
        third = call.play(b"\3" * 8000)
        await asyncio.sleep(0.5)
        assert third.heard is None
        assert (await third.finished()).certainty == "confirmed"
    assert [each.heard.interrupted for each in (first, second)] == [True, True]
    assert [round(each.heard.seconds, 2) for each in (first, second)] == [0.05, 0]


@pytest.mark.parametrize(
    ("echo", "certainty", "waited_s"), [(True, "confirmed", 0.03), (False, "estimated", 2)]
)
@virtual_time
async def test_hanging_up_waits_for_the_last_bytes_but_not_for_ever(echo, certainty, waited_s):
    async with Studio() as studio, studio.call(echo=echo) as (call, line):
        goodbye = call.play(b"\x55" * 24_050)
        call.finish(Ending(Outcome.HANGUP))
        assert await line.running == Ending(Outcome.HANGUP)
        assert waited_s - 1e-6 <= now() - line.dry_at <= waited_s + 0.11
    assert line.audio == b"\x55" * 24_050 + b"\xff" * 110
    assert goodbye.heard.certainty == certainty


@virtual_time
async def test_the_stream_stopping_does_not_undo_a_transfer():
    async with Studio() as studio, studio.call() as (call, line):
        call.finish(Ending(Outcome.TRANSFER, "+15550100"))
        call.drop(Outcome.LEFT)
        assert await line.running == Ending(Outcome.TRANSFER, "+15550100")


@pytest.mark.parametrize("press_at_s", [0.6, 1.2, 1.6, 2.2])
@virtual_time
async def test_a_notice_is_heard_whole_whenever_a_key_comes(press_at_s):
    greeting, notice = sentence(4, "hello"), sentence(4, "legal")
    async with Studio() as studio, studio.call() as (call, line):
        call.say(greeting)
        utterance = call.say(notice, interruptible=False)
        await asyncio.sleep(press_at_s)
        call.on_key("7")
        await utterance.finished()
        assert await call.keypad.key(0) == "7"
    assert line.heard(greeting + " " + notice)[-4:] == tones.words(notice)
    assert not utterance.heard.interrupted


@virtual_time
async def test_streamed_text_is_spoken_as_each_sentence_ends():
    async with Studio() as studio, studio.call() as (call, line):
        utterance = call.say(None)
        for token in ("For sales", ", press ", "1. "):
            utterance.narration.script.write(token)
        await asyncio.sleep(5)
        assert line.heard("For sales press one") == ["for", "sales", "press", "one"]
        assert utterance.heard is None
        utterance.narration.script.write("Thanks")
        utterance.narration.script.end()
        assert (await utterance.finished()).words == ["For", "sales,", "press", "1.", "Thanks"]
    assert studio.metric("bridge_gaps_total") == 0


@virtual_time
async def test_text_with_nothing_to_say_ends_at_once():
    async with Studio() as studio, studio.call() as (call, line):
        began = now()
        assert (await call.say(" ... ").finished()).words == []
        assert now() - began < 0.2
    assert (line.audio, studio.main.texts) == (b"", [])


@virtual_time
async def test_speech_that_cannot_be_made_fails_the_call_after_what_came_has_played():
    text = sentence(6)
    async with Studio(fallback=False) as studio, studio.call() as (call, line):
        studio.main.scripts = [[slice(0, 0.9), Refused("out of credit")]]
        call.say(text)
        assert await line.running == Ending(Outcome.FAILED)
    assert line.heard(text) == tones.words(text)[:3]


@virtual_time
async def test_queued_speech_is_bounded():
    async with Studio() as studio, studio.call() as (call, _):
        studio.main.always = [HANG]
        call.say("a" * limits.TEXT_CHARS)
        call.say("b" * limits.TEXT_CHARS)
        with pytest.raises(InputError, match="Too much speech"):
            call.say("One more.")


@virtual_time
async def test_a_call_has_a_longest_length():
    async with Studio() as studio, studio.call() as (_, line):
        began = now()
        assert await line.running == Ending(Outcome.HANGUP)
        assert now() - began == pytest.approx(limits.CALL_S)


@virtual_time
async def test_lasting_lateness_is_overload_and_one_stall_is_not():
    async with Studio() as studio, studio.call() as (call, _):
        call.play(b"\x55" * 160_000)
        await asyncio.sleep(1)
        stall(1)
        await asyncio.sleep(0.2)
        assert not studio.exchange.clock.overloaded
        for _ in range(30):
            stall(0.12)
            await asyncio.sleep(0.001)
        assert studio.exchange.clock.overloaded
        await asyncio.sleep(2)
        assert not studio.exchange.clock.overloaded
