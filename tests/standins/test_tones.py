import audioop
import random

import numpy as np
import pytest
import soxr

from tests.standins import containers
from tests.standins.tones import VOICED_S, WORD_S, hear, melody, speak, timings, words

TEXT = "Hello, hello — your total is $19.99. Сәлеметсіз бе!"
WORDS = ["hello", "hello", "your", "total", "is", "19.99", "сәлеметсіз", "бе"]
MANY = " ".join(f"word{number}" for number in range(300))


@pytest.mark.parametrize(
    ("encoding", "rate"), [("mulaw", 8000), ("alaw", 8000), ("pcm", 11025), ("pcm", 48000)]
)
@pytest.mark.parametrize("gain", [0.05, 1, 6])
def test_words_are_read_back(encoding, rate, gain):
    assert hear(speak(TEXT, encoding, rate, gain), encoding, rate, TEXT) == words(TEXT) == WORDS


def test_words_survive_resampling_mulaw_and_leading_silence():
    pcm = soxr.resample(np.frombuffer(speak(MANY, "pcm", 22050), "<i2"), 22050, 8000)
    audio = b"\xff" * 1237 + audioop.lin2ulaw(pcm.tobytes(), 2)
    assert hear(audio, "mulaw", 8000, MANY) == words(MANY)


@pytest.mark.parametrize(("encoding", "kbps"), [("mp3", 32), ("opus", 64)])
def test_words_survive_compression(encoding, kbps):
    text = MANY[:500]
    file = containers.compress(speak(text, "pcm", 24000), 24000, encoding, kbps)
    assert hear(file, encoding, 24000, text) == words(text)


@pytest.mark.parametrize("lost_ms", range(14, 256, 11))
def test_a_cut_word_is_left_out(lost_ms):
    audio, text = speak("one two", "mulaw"), "one two three"
    tail_lost = audio[: round((WORD_S + VOICED_S) * 8000) - lost_ms * 8]
    assert hear(tail_lost, "mulaw", 8000, text) == ["one"]
    assert hear(tail_lost + speak("two three", "mulaw"), "mulaw", 8000, text) == words(text)
    assert hear(audio[lost_ms * 8 :], "mulaw", 8000, text) == ["two"]


@pytest.mark.parametrize("inside", range(200, 1900, 130))
def test_a_word_with_a_hole_or_a_lost_frame_is_not_heard(inside):
    audio = speak("one", "mulaw")
    for spoilt in (b"\xff" * 160 + audio[inside:], audio[inside + 160 :]):
        assert "one" not in hear(audio[:inside] + spoilt, "mulaw", 8000, "one")


@pytest.mark.parametrize("rate", [8000, 16000, 22050, 32000, 48000])
def test_a_wrong_pitch_is_not_understood(rate):
    assert set(hear(speak(MANY[:300], "pcm", 24000), "pcm", rate, MANY)) == {"?"}


def test_unknown_words_and_noise_are_question_marks():
    noise = random.Random(1).randbytes(2000) + b"\xff" * 400
    audio = speak("one stranger", "mulaw") + noise + speak("two", "mulaw")
    assert hear(audio, "mulaw", 8000, "one two") == ["one", "?", "?", "two"]
    assert hear(b"", "mulaw", 8000, "one") == hear(b"\xff" * 8000, "mulaw", 8000, "one") == []


def test_five_thousand_words_do_not_collide():
    assert len({melody(f"word{number}") for number in range(5000)}) == 5000


def test_timings_keep_the_tokens_as_written():
    assert timings("Hi — you.") == [("Hi", 0, 0.256), ("—", 0.3, 0.3), ("you.", 0.3, 0.556)]
