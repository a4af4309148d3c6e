"""Sounds to feed in, and ways to measure what comes out."""

from itertools import pairwise

import numpy as np


def tone(rate, seconds=0.5, hz=440, peak=10_000):
    times = np.arange(round(rate * seconds)) / rate
    return (peak * np.sin(2 * np.pi * hz * times)).round().astype("<i2").tobytes()


def samples(pcm):
    return np.frombuffer(pcm, "<i2").astype(float)


def pitch(pcm, rate):
    wave = samples(pcm)
    return np.abs(np.fft.rfft(wave)).argmax() * rate / len(wave)


def pieces(data, cuts):
    places = [0, *sorted(cut % (len(data) + 1) for cut in cuts), len(data)]
    return [data[start:end] for start, end in pairwise(places)]
