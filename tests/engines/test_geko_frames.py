from contextlib import suppress

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bridge import limits
from bridge.audio import wav
from bridge.audio.formats import PHONE, Encoding, Format
from bridge.engines.base import EngineError
from bridge.engines.geko import Frames
from tests.audio.signals import pieces, samples

PCM_24K = Format(Encoding.PCM, 24_000)


def framed(body):
    return len(body).to_bytes(4, "big") + body


def clip(level, format=PCM_24K):
    """A frame of 100 samples that all have one value."""
    return framed(wav.header(format, 200) + np.full(100, level, "<i2").tobytes())


def decode(*parts):
    frames = Frames()
    audio = [chunk for chunk in map(frames.feed, parts) if chunk]
    frames.finish()
    assert {chunk.format for chunk in audio} == {PCM_24K}
    return b"".join(chunk.data for chunk in audio)


STREAM = clip(12_000) + clip(-12_000)


@given(st.lists(st.integers(0, len(STREAM)), max_size=10))
@example(range(len(STREAM)))
def test_any_chunking_gives_the_same_audio(cuts):
    assert decode(*pieces(STREAM, cuts)) == decode(STREAM)


def test_frames_join_with_no_click_and_no_change_of_length():
    wave = samples(decode(STREAM))
    assert (len(wave), wave[0], wave[-1]) == (200, 12_000, -12_000)
    assert np.abs(np.diff(wave)).max() <= 500


def test_audio_comes_out_before_its_frame_is_whole():
    assert len(Frames().feed(STREAM[:68]).data) == 20


def test_half_a_sample_does_not_spoil_the_next_frame():
    odd = framed(wav.header(PCM_24K, None) + bytes(21))
    assert samples(decode(odd + clip(1_000)))[-1] == 1_000


def test_a_stream_cut_anywhere_inside_a_frame_is_an_error():
    for size in set(range(1, len(STREAM))) - {len(STREAM) // 2}:
        with pytest.raises(EngineError, match="middle of a frame"):
            decode(STREAM[:size])


def test_a_huge_frame_is_refused_on_its_length_alone():
    with pytest.raises(EngineError, match="frame length"):
        Frames().feed((limits.ENGINE_FRAME_BYTES + 1).to_bytes(4, "big"))


@pytest.mark.parametrize(
    ("stream", "cause"),
    [
        (b"", "no audio"),
        (framed(b""), "frame length"),
        (b'{"detail": "no"}', "frame length"),
        (framed(b'{"detail": "no"}'), "expected a WAV"),
        (framed(clip(0)[4:-2]), "2 bytes early"),
        (clip(0, PHONE), "not all PCM"),
        (clip(0) + clip(0, Format(Encoding.PCM, 16_000)), "one rate"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_anything_else_is_an_error(stream, cause):
    with pytest.raises(EngineError, match=cause):
        decode(stream)


@given(st.dictionaries(st.integers(0, 48), st.integers(0, 255), max_size=3))
def test_a_damaged_header_gives_whole_samples_or_an_engine_error(damage):
    stream = bytes(damage.get(at, byte) for at, byte in enumerate(STREAM))
    with suppress(EngineError):
        audio = Frames().feed(stream)
        assert audio is None or len(audio.data) % 2 == 0
