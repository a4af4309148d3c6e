import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bridge.audio.convert import Converter, convert
from bridge.audio.formats import PHONE, Encoding, Format
from bridge.audio.loudness import amplify, rms
from bridge.audio.seams import Seams
from tests.audio.signals import pieces, pitch, samples, tone

PCM_8K, PCM_24K = Format(Encoding.PCM, 8_000), Format(Encoding.PCM, 24_000)
EXTREMES = np.array([0, 32767, -32768], "<i2").tobytes()

rates = st.sampled_from([8_000, 16_000, 22_050, 24_000, 44_100, 48_000]) | st.integers(8000, 48000)
formats = st.builds(Format, st.sampled_from(Encoding), rates)
cuts = st.lists(st.integers(0, 10_000), max_size=20)


def test_g711_has_the_standard_values():
    assert convert(EXTREMES, PCM_8K, PHONE) == b"\xff\x80\x00"
    assert convert(EXTREMES, PCM_8K, Format(Encoding.ALAW, 8_000)) == b"\xd5\xaa\x2a"
    assert list(samples(convert(b"\xff\x80\x00", PHONE, PCM_8K))) == [0, 32124, -32124]


@given(formats, formats, cuts)
@example(PCM_24K, PHONE, [4063, 5760, 5761])
@example(PCM_24K, PCM_24K, [4063, 5760, 5761])
def test_any_chunking_gives_the_same_whole_samples(source, target, cuts):
    data = np.random.default_rng(0).bytes(10_000)
    converter = Converter(source, target)
    chunks = [*map(converter.feed, pieces(data, cuts)), converter.flush()]
    assert b"".join(chunks) == convert(data, source, target)
    assert all(len(chunk) % target.sample_bytes == 0 for chunk in chunks)


@given(formats, formats, st.integers(0, 5_000))
def test_the_length_is_kept(source, target, count):
    out = convert(bytes(count * source.sample_bytes), source, target)
    assert abs(len(out) / target.sample_bytes - count * target.rate / source.rate) <= 1


@given(rates, rates)
def test_pitch_and_loudness_are_kept(source_rate, target_rate):
    source, target = Format(Encoding.PCM, source_rate), Format(Encoding.PCM, target_rate)
    out = convert(tone(source_rate), source, target)
    assert pitch(out, target_rate) == pytest.approx(440, abs=2)
    assert rms(out, target) == pytest.approx(10_000 / 32768 / 2**0.5, rel=0.01)


@pytest.mark.parametrize("target", [PCM_24K, PHONE])
def test_nothing_leaks_into_the_next_utterance(target):
    converter = Converter(PCM_24K, target)
    converter.feed(tone(24_000, hz=900) + b"\x7f")
    converter.flush()
    data = tone(24_000)
    assert converter.feed(data) + converter.flush() == convert(data, PCM_24K, target)


def test_silence_stays_silent():
    assert convert(PCM_24K.silence(1), PCM_24K, PHONE) == b"\xff" * 8_000


def test_what_a_phone_cannot_carry_does_not_fold_back_as_a_whistle():
    assert rms(convert(tone(24_000, hz=6_000), PCM_24K, PCM_8K)[400:-400], PCM_8K) < 1e-4


def test_overshoot_does_not_wrap_around():
    step = np.repeat(np.array([-32768, 32767], "<i2"), 2_400).tobytes()
    out = samples(convert(step, PCM_24K, PCM_8K))
    assert out[:799].max() < 0 < out[801:].min()


@pytest.mark.parametrize("encoding", Encoding)
def test_gain_scales_loudness(encoding):
    format = Format(encoding, 8_000)
    data = convert(tone(8_000), PCM_8K, format)
    assert rms(amplify(data, format, 2), format) == pytest.approx(2 * rms(data, format), rel=0.02)


def test_gain_clips_peaks():
    assert amplify(EXTREMES, PCM_8K, 4) == EXTREMES


def test_no_sound_has_no_loudness():
    assert rms(b"", PHONE) == rms(PHONE.silence(1), PHONE) == rms(b"\x7f", PCM_8K) == 0


@given(st.lists(st.integers(0, 120), max_size=10))
def test_a_seam_is_blended_however_it_arrives(cuts):
    high, low = (np.full(200, level, "<i2").tobytes() for level in (12_000, -12_000))
    seams = Seams()
    seams.start_clip()
    out = seams.feed(high)
    seams.start_clip()
    out += b"".join(map(seams.feed, pieces(low, cuts)))
    assert list(samples(out)) == [12_000] * 200 + [*range(11_500, -12_000, -500)] + [-12_000] * 153
