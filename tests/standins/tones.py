"""Speech that tests can read back.

A word is eight tones in the telephone band: an opening tone, six that spell a hash of the word,
and a closing tone. `hear` reports a word only if all eight are there, in pitch and on time.
"""

import audioop
import functools
import hashlib
import io
import itertools
import re
from typing import NamedTuple

import numpy as np
import soxr

WORD_S = 0.3  # from one word's start to the next
TONE_S = 0.032
DIGITS = 6
VOICED_S = (DIGITS + 2) * TONE_S
AMPLITUDE = 6000

# A tone is named by its bin in a 16 ms Fourier transform at 8 kHz.
WINDOW, HOP, BIN_HZ = 128, 16, 62.5
OPEN, CLOSE = 8, 44
DIGIT_TONES = range(10, 42)
SILENCE, NOISE = -1, -2
HOP_S = HOP / 8000
SLACK_S = 0.007
BLUR_HOPS = 10  # between two tones, where a window holds some of each


class Word(NamedTuple):
    token: str
    start_s: float
    end_s: float


class Run(NamedTuple):
    tone: int
    start: int  # in hops
    end: int


def words(text):
    """What `hear` returns for this text when all of it is heard."""
    return [word for token in text.split() if (word := bare(token))]


def bare(token):
    match = re.search(r"[^\W_](.*[^\W_])?", token.lower())
    return match[0] if match else ""


def speak(text, encoding="pcm", rate=8000, gain=1.0):
    """Headerless "pcm", "mulaw" or "alaw", exactly `WORD_S` for each word."""
    pieces = palette(encoding, rate, gain)
    return b"".join([pieces[tone] for word in words(text) for tone in (*melody(word), SILENCE)])


def timings(text):
    """When `speak` says each token. One that is only punctuation takes no time."""
    timed, at_s = [], 0.0
    for token in text.split():
        voiced = bool(bare(token))
        timed.append(Word(token, round(at_s, 3), round(at_s + voiced * VOICED_S, 3)))
        at_s += voiced * WORD_S
    return timed


def hear(audio, encoding, rate, vocabulary):
    """The whole words in `audio`, as `words` spells them, with "?" for unknown words and noise.

    For a container ("wav", "linear16", "mp3", "opus") the rate comes from the file.
    """
    known = {}
    for word in words(vocabulary):
        assert known.setdefault(melody(word), word) == word, f"{word!r} collides with another word"
    labels = label(decode(audio, encoding, rate))
    runs = [run for run in runs_of(labels) if run.tone >= 0 and run.end - run.start >= 3]
    heard = []
    for index in range(len(runs)):
        if is_whole(phrase := runs[index : index + DIGITS + 2]):
            heard.append((phrase[0].start, known.get(tuple(run.tone for run in phrase), "?")))
            labels[phrase[0].start : phrase[-1].end] = SILENCE
    for loud, start, end in runs_of(labels != SILENCE):
        if loud and is_noise(labels[start:end]):
            heard.append((start, "?"))
    return [word for _, word in sorted(heard)]


@functools.lru_cache(maxsize=50_000)
def melody(word):
    digest = hashlib.blake2b(word.encode(errors="surrogatepass"), digest_size=8).digest()
    number, at, digits = int.from_bytes(digest), 0, []
    for _ in range(DIGITS):  # 31 ** 6 melodies: a tone never repeats, so each has audible edges
        number, step = divmod(number, len(DIGIT_TONES) - 1)
        at = (at + step + 1) % len(DIGIT_TONES)
        digits.append(DIGIT_TONES[at])
    return (OPEN, *digits, CLOSE)


@functools.lru_cache(maxsize=64)
def palette(encoding, rate, gain):
    at_s = np.arange(round(rate * TONE_S)) / rate
    envelope = AMPLITUDE * gain * np.clip(np.minimum(at_s, TONE_S - at_s) / 0.002, 0, 1)
    waves = {
        tone: envelope * np.sin(2 * np.pi * tone * BIN_HZ * at_s)
        for tone in (OPEN, *DIGIT_TONES, CLOSE)
    }
    waves[SILENCE] = np.zeros(round(rate * WORD_S) - (DIGITS + 2) * len(at_s))
    return {tone: encode(wave, encoding) for tone, wave in waves.items()}


def encode(samples, encoding):
    pcm = np.clip(samples, -32768, 32767).astype("<i2").tobytes()
    if encoding == "pcm":
        return pcm
    return {"mulaw": audioop.lin2ulaw, "alaw": audioop.lin2alaw}[encoding](pcm, 2)


def decode(audio, encoding, rate):
    """Samples at 8 kHz."""
    if encoding in ("mulaw", "alaw"):
        audio = (audioop.ulaw2lin if encoding == "mulaw" else audioop.alaw2lin)(audio, 2)
    elif encoding != "pcm":
        audio, rate = unpack(audio)
    samples = np.frombuffer(audio, "<i2", len(audio) // 2).astype(np.float32)
    return samples if rate == 8000 else soxr.resample(samples, rate, 8000)


def unpack(file):
    import av

    with av.open(io.BytesIO(file)) as container:
        rate = container.streams.audio[0].rate
        to_pcm = av.AudioResampler("s16", "mono", rate)
        frames = [out for frame in container.decode(audio=0) for out in to_pcm.resample(frame)]
    return b"".join(frame.to_ndarray().tobytes() for frame in frames), rate


def label(samples):
    """For each hop: the one tone that sounds, or SILENCE, or NOISE."""
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(samples, WINDOW), WINDOW)[::HOP]
    labels = []
    for start in range(0, len(windows), 4096):
        block = windows[start : start + 4096]
        power = np.abs(np.fft.rfft(block)) ** 2
        tones = np.where(power.max(axis=1) > 0.65 * power.sum(axis=1), power.argmax(axis=1), NOISE)
        labels.append(np.where((block**2).mean(axis=1) < 30**2, SILENCE, tones))
    return np.concatenate(labels)


def runs_of(labels):
    edges = [0, *(np.flatnonzero(labels[1:] != labels[:-1]) + 1).tolist(), len(labels)]
    return [Run(int(labels[start]), start, end) for start, end in itertools.pairwise(edges)]


def is_whole(phrase):
    if len(phrase) < DIGITS + 2 or (phrase[0].tone, phrase[-1].tone) != (OPEN, CLOSE):
        return False
    if not all(run.tone in DIGIT_TONES for run in phrase[1:-1]):
        return False
    if any(after.start - before.end > BLUR_HOPS for before, after in itertools.pairwise(phrase)):
        return False
    steps = [after.start - before.start for before, after in itertools.pairwise(phrase[1:])]
    # A splice can lengthen the outer tones, so those only have to be long enough.
    outer = min(run.end - run.start for run in (phrase[0], phrase[-1]))
    on_time = all(abs(step * HOP_S - TONE_S) < SLACK_S for step in steps)
    return on_time and outer * HOP_S >= TONE_S / 2


def is_noise(sound):
    """Whether a sound that holds no whole word is something other than a piece of one."""
    seconds = len(sound) * HOP_S
    if seconds > 0.1 and np.isin(sound, (OPEN, *DIGIT_TONES, CLOSE)).mean() < 0.5:
        return True
    return seconds > VOICED_S - TONE_S and not np.isin(sound, (OPEN, CLOSE)).any()
