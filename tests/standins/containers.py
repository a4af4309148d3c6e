"""Audio files as vendors write them."""

import io
import struct

import numpy as np

WAV_HEADERS = ("44", "58", "LIST")


def wav(pcm, rate, header="44", *, endless=False):
    """`endless` leaves the sizes open, as a server must that streams what it has yet to make."""
    layout = struct.pack("<HHIIHH", 1, 1, rate, rate * 2, 2, 16)
    before = {
        "44": riff(b"fmt ", layout),
        "58": riff(b"fmt ", layout + b"\0\0") + riff(b"fact", struct.pack("<I", len(pcm) // 2)),
        "LIST": riff(b"fmt ", layout) + riff(b"LIST", b"INFO" + riff(b"ISFT", b"Lavf61.7.100\0")),
    }[header]
    return riff(b"RIFF", b"WAVE" + before + riff(b"data", pcm, endless), endless)


def riff(name, body, endless=False):
    size = 0xFFFFFFFF if endless else len(body)
    return name + struct.pack("<I", size) + body + b"\0" * (len(body) % 2)


def compress(pcm, rate, encoding, kbps, *, id3=False):
    """MP3, or Opus in Ogg."""
    import av

    file = io.BytesIO()
    if encoding == "mp3":
        kind, codec = "mp3", "libmp3lame"
        options = {} if id3 else {"id3v2_version": "0", "write_xing": "0"}
    else:
        kind, codec, options = "ogg", "libopus", {}
    frame = av.AudioFrame.from_ndarray(np.frombuffer(pcm, "<i2")[None], "s16", "mono")
    frame.sample_rate = rate
    with av.open(file, "w", kind, options=options) as container:
        nearest = min(av.Codec(codec, "w").audio_rates, key=lambda legal: abs(legal - rate))
        stream = container.add_stream(codec, nearest, layout="mono", bit_rate=kbps * 1000)
        container.mux(stream.encode(frame) + stream.encode(None))
    return file.getvalue()
