import io
import struct
import wave

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bridge.audio import wav
from bridge.audio.convert import convert
from bridge.audio.formats import PHONE, Encoding, Format
from bridge.audio.recordings import decode
from tests.audio.signals import pieces, tone

PCM_8K = Format(Encoding.PCM, 8_000)
SOUND = tone(8_000, 0.01)


def chunk(name, body, size=None):
    size = len(body) if size is None else size
    return name + struct.pack("<I", size) + body + b"\0" * (len(body) % 2)


def fmt(tag=1, channels=1, rate=8_000, bits=16, extra=b""):
    return chunk(b"fmt ", struct.pack("<HHIIHH", tag, channels, rate, 0, 0, bits) + extra)


def riff(*chunks, size=None):
    return chunk(b"RIFF", b"WAVE" + b"".join(chunks), size)


def read(*parts):
    reader = wav.Reader()
    audio = b"".join(map(reader.feed, parts))
    reader.finish()
    return audio, reader.format


DATA, LIST = chunk(b"data", SOUND), chunk(b"LIST", b"INFOdata RIFF")
FILES = {
    "44-byte header": riff(fmt(), DATA),
    "58-byte header": riff(fmt(extra=b"\0\0"), chunk(b"fact", bytes(4)), DATA),
    "odd chunks all round": riff(LIST, fmt(), LIST, DATA, LIST),
    "extensible": riff(fmt(0xFFFE, extra=bytes(8) + b"\1\0" + bytes(14)), DATA),
    "stream of size -1": riff(fmt(), chunk(b"data", SOUND, 2**32 - 1), size=2**32 - 1),
    "stream of 2 GB": riff(fmt(), chunk(b"data", SOUND, 0x7FFFF000), size=0x7FFFF024),
    "stream of size 0": riff(fmt(), chunk(b"data", SOUND, 0), size=36),
    "two files": riff(fmt(), chunk(b"data", SOUND[:20])) + riff(fmt(), chunk(b"data", SOUND[20:])),
}


@pytest.mark.parametrize("kind", FILES)
@given(cuts=st.lists(st.integers(0, 300), max_size=8))
@example(cuts=[10])
@example(cuts=range(300))
def test_only_the_audio_comes_out(kind, cuts):
    assert read(*pieces(FILES[kind], cuts)) == (SOUND, PCM_8K)


def test_a_chunk_after_empty_audio_is_not_played():
    assert read(riff(fmt(), chunk(b"data", b""), LIST)) == (b"", PCM_8K)


def test_padding_is_not_played():
    assert read(riff(fmt(7, bits=8), chunk(b"data", b"\xff" * 3), LIST)) == (b"\xff" * 3, PHONE)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"detail": "secret"}', "expected a WAV"),
        (b"{}", "expected a WAV"),
        (b"RIFF\0\0\0\0AVI secret", "another kind"),
        (b"", "before its audio"),
        (riff(fmt(), DATA)[:30], "before its audio"),
        (riff(fmt(), DATA) + riff(fmt(), DATA)[:30], "before its audio"),
        (riff(fmt(), DATA) + b"RIFF\0", "middle of a header"),
        (riff(fmt(), DATA)[:-2], "2 bytes early"),
        (riff(fmt(), chunk(b"data", b"odd")), "middle of a sample"),
        (riff(fmt(), chunk(b"data", SOUND, 20)), "no chunk"),
        (riff(DATA), "no format"),
        (riff(chunk(b"fmt ", b"", 2**31)), "format chunk"),
        (riff(fmt(channels=2), DATA), "2 channel"),
        (riff(fmt(3, bits=32), DATA), "32-bit"),
        (riff(fmt(rate=0), DATA), "at 0 Hz"),
        (riff(fmt(), DATA) + riff(fmt(rate=16_000), DATA), "changes its format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_anything_else_is_refused(body, cause):
    with pytest.raises(wav.BadWav, match=cause) as caught:
        read(body)
    assert "secret" not in str(caught.value)


def test_the_standard_library_reads_our_header():
    with wave.open(io.BytesIO(wav.header(PCM_8K, len(SOUND)) + SOUND)) as file:
        assert file.getparams()[:4] == (1, 2, 8_000, 80)
        assert file.readframes(80) == SOUND


@pytest.mark.parametrize("encoding", Encoding)
@pytest.mark.parametrize("streamed", [False, True])
def test_ffmpeg_and_our_reader_agree_on_our_header(encoding, streamed):
    format = Format(encoding, 8_000)
    audio = convert(SOUND, PCM_8K, format)
    file = wav.header(format, None if streamed else len(audio)) + audio
    assert read(file) == (audio, format)
    assert decode(file, PCM_8K) == convert(audio, format, PCM_8K)
