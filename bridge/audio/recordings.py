"""Recordings that people bring, in whatever format they were saved."""

import io
from collections.abc import Iterator

import numpy as np

from bridge import limits
from bridge.audio.convert import Converter, from_samples
from bridge.audio.formats import Encoding, Format
from bridge.errors import InputError

# FFmpeg also reads playlists and scripts, which would open other files and URLs.
OPTIONS = {
    "format_whitelist": "wav,w64,aiff,au,caf,flac,mp3,aac,ogg,mov,matroska,asf,amr",
    "protocol_whitelist": "none",
}
KINDS = "WAV, MP3, M4A, AAC, FLAC, Ogg, WebM, AIFF, CAF, AU, WMA or AMR"
MP3_TAGS = (b"ID3", b"TAG", b"APETAGEX")  # left among the frames when files are joined
RATES = range(4_000, 384_001)


def decode(data: bytes, target: Format) -> bytes:
    """The first audio track, mixed down to mono. Blocks."""
    import av

    if len(data) > limits.RECORDING_BYTES:
        raise InputError(f"The recording is larger than {limits.RECORDING_BYTES // limits.MB} MB")
    audio = bytearray()
    converter = Converter(target, target)
    try:
        for pcm, format in read(data):
            if format != converter.source:  # files that were joined may change rate midway
                audio += converter.flush()
                converter = Converter(format, target)
            audio += converter.feed(pcm)
            if target.seconds(len(audio)) > limits.RECORDING_S:
                break
    except av.FFmpegError as error:
        raise InputError(f"The recording is damaged, or not {KINDS}: {error.strerror}") from None
    audio += converter.flush()
    if target.seconds(len(audio)) > limits.RECORDING_S:
        raise InputError(f"The recording is longer than {limits.RECORDING_S} s")
    if not audio:
        raise InputError("The recording holds no audio")
    return bytes(audio)


def read(data: bytes) -> Iterator[tuple[bytes, Format]]:
    import av

    with av.open(
        io.BytesIO(data), "r", container_options=OPTIONS, metadata_errors="ignore"
    ) as file:
        if not file.streams.audio:
            raise InputError("The recording has no audio track")
        packets = file.demux(file.streams.audio[0])
        if file.format.name == "mp3":
            packets = (packet for packet in packets if not bytes(packet).startswith(MP3_TAGS))
        for frame in (frame for packet in packets for frame in packet.decode()):
            if frame.sample_rate not in RATES:
                raise InputError(f"The recording claims a rate of {frame.sample_rate} Hz")
            # Interleaved, because PyAV can't safely list the planes of 8 channels or more.
            (mixed,) = av.AudioResampler("flt").resample(frame)
            channels = mixed.to_ndarray().reshape(frame.samples, -1)
            samples = np.nan_to_num(channels).clip(-1, 1).mean(axis=1) * 32768
            yield from_samples(samples, Encoding.PCM), Format(Encoding.PCM, frame.sample_rate)
