import io

import av
import pytest

from bridge.audio.containers import Encoder
from bridge.audio.formats import Encoding, Format
from bridge.audio.recordings import decode
from tests.audio.signals import pieces, pitch, tone

PCM_16K = Format(Encoding.PCM, 16_000)


@pytest.mark.parametrize(
    ("container", "asked", "given"),
    [
        ("mp3", (44_100, 128), (44_100, 128)),
        ("mp3", (8_000, 320), (8_000, 64)),
        ("mp3", (23_000, 100), (22_050, 96)),
        ("mp3", (48_000, 8), (48_000, 32)),
        ("opus", (8_000, 1), (8_000, 6)),
        ("opus", (44_100, 510), (48_000, 256)),
    ],
)
def test_the_sound_survives_at_the_nearest_valid_rates(container, asked, given):
    encoder = Encoder(container, *asked)
    assert (encoder.rate, encoder.bitrate_kbps) == given
    parts = pieces(tone(encoder.rate, 1), [1, 1, 4063, 5760])
    file = b"".join(map(encoder.feed, parts)) + encoder.flush()
    heard = decode(file, PCM_16K)
    assert pitch(heard, 16_000) == pytest.approx(440, abs=2)
    assert 0.999 <= PCM_16K.seconds(len(heard)) < 1.25  # MP3 pads both ends


def test_mp3_is_bare_frames_at_the_stated_bit_rate():
    encoder = Encoder("mp3", 24_000, 48)
    file = encoder.feed(tone(24_000)) + encoder.flush()
    assert file[:2] == b"\xff\xf3"
    with av.open(io.BytesIO(file)) as opened:
        assert opened.streams.audio[0].bit_rate == 48_000


@pytest.mark.parametrize("container", ["mp3", "opus"])
def test_most_of_the_sound_is_out_before_the_end(container):
    early = Encoder(container, 24_000, 64).feed(tone(24_000, 0.4))
    assert PCM_16K.seconds(len(decode(early, PCM_16K))) > 0.25


@pytest.mark.parametrize("container", ["mp3", "opus"])
def test_a_stream_may_be_empty(container):
    assert len(Encoder(container, 24_000, 64).flush()) < 1_000
