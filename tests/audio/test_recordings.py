import io

import av
import numpy as np
import pytest

from bridge import limits
from bridge.audio import wav
from bridge.audio.formats import PHONE, Encoding, Format
from bridge.audio.loudness import rms
from bridge.audio.recordings import decode
from bridge.errors import InputError
from tests.audio.signals import pitch, tone

PCM_8K = Format(Encoding.PCM, 8_000)


def record(muxer, codec, rate=48_000, layout="stereo", **options):
    """A second of a tone on the last channel alone."""
    channels = np.zeros((rate, av.AudioLayout(layout).nb_channels), np.int16)
    channels[:, -1] = np.frombuffer(tone(rate, 1), np.int16)
    frame = av.AudioFrame.from_ndarray(channels.reshape(1, -1), "s16", layout)
    frame.sample_rate, frame.pts = rate, 0
    saved = io.BytesIO()
    with av.open(saved, "w", muxer, options) as file:
        stream = file.add_stream(codec, rate, layout=layout, bit_rate=64_000)
        file.mux(stream.encode(frame) + stream.encode(None))
    return saved.getvalue()


@pytest.mark.parametrize(
    ("muxer", "codec"),
    [
        *(("wav", f"pcm_{kind}") for kind in ("s16le", "s24le", "f32le", "u8", "mulaw")),
        ("mp3", "libmp3lame"),
        ("ipod", "aac"),
        ("adts", "aac"),
        ("flac", "flac"),
        ("ogg", "libopus"),
        ("webm", "libopus"),
        ("aiff", "pcm_s16be"),
        ("caf", "pcm_s16le"),
        ("au", "pcm_mulaw"),
        ("asf", "wmav2"),
    ],
)
def test_common_formats_are_mixed_down_and_resampled(muxer, codec):
    heard = decode(record(muxer, codec), PCM_8K)
    assert PCM_8K.seconds(len(heard)) == pytest.approx(1, abs=0.06)
    assert pitch(heard, 8_000) == pytest.approx(440, abs=2)
    assert rms(heard, PCM_8K) == pytest.approx(rms(tone(8_000), PCM_8K) / 2, rel=0.1)


def test_eight_channels_are_mixed_down():
    assert pitch(decode(record("wav", "pcm_s16le", layout="7.1"), PCM_8K), 8_000) == 440


def test_a_recording_made_for_phones_is_unchanged():
    audio = bytes(range(128, 256)) * 10
    assert decode(wav.header(PHONE, len(audio)) + audio, PHONE) == audio


@pytest.mark.parametrize("rate", [48_000, 32_000])
def test_mp3_files_joined_end_to_end_are_heard_whole(rate):
    heard = decode(record("mp3", "libmp3lame") + record("mp3", "libmp3lame", rate), PCM_8K)
    assert PCM_8K.seconds(len(heard)) == pytest.approx(2, abs=0.15)
    assert pitch(heard[-8_000:], 8_000) == pytest.approx(440, abs=4)


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile other.wav\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.wav\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_is_not_followed(playlist, tmp_path):
    (tmp_path / "other.wav").write_bytes(record("wav", "pcm_s16le"))
    with pytest.raises(InputError, match="not WAV, MP3"):
        decode(playlist.encode(), PHONE)


@pytest.mark.parametrize("data", [b"", b'{"detail": "no"}', b"RIFF", wav.header(PHONE, 0)])
def test_what_is_not_a_recording_is_refused(data):
    with pytest.raises(InputError, match="The recording"):
        decode(data, PHONE)


def test_limits(monkeypatch):
    monkeypatch.setattr(limits, "RECORDING_S", 1)
    assert len(decode(wav.header(PHONE, None) + bytes(8_000), PHONE)) == 8_000
    with pytest.raises(InputError, match="longer than 1 s"):
        decode(wav.header(PHONE, None) + bytes(8_001), PHONE)
    with pytest.raises(InputError, match="larger than 50 MB"):
        decode(bytes(limits.RECORDING_BYTES + 1), PHONE)
