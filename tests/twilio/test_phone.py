import base64
import json

import pytest

from bridge.twilio.phone.ear import Ear, Recording

FRAME = base64.b64encode(b"\x55" * 160).decode()
MEDIA = {"event": "media", "streamSid": "MZ1", "media": {"payload": FRAME}}
MARK = {"event": "mark", "streamSid": "MZ1", "mark": {"name": "a"}}
CLEAR = {"event": "clear", "streamSid": "MZ1"}


def listen(*timed_messages):
    recording = Recording("CA1")
    ear = Ear("MZ1", recording, 0.06, now=10)
    for at_s, *messages in timed_messages:
        for message in messages:
            ear.receive(json.dumps(message) if isinstance(message, dict) else message, 10 + at_s)
    return ear, recording


@pytest.mark.parametrize(
    "message",
    [
        MEDIA | {"sequenceNumber": "1"},
        MEDIA | {"streamSid": "MZ2"},
        MEDIA | {"event": "audio"},
        MEDIA | {"media": {"payload": FRAME, "track": "outbound"}},
        MEDIA | {"media": {"payload": "!" + FRAME}},
        MEDIA | {"media": {"payload": FRAME[:100]}},
        {"event": "media", "media": {"payload": FRAME}},
        MARK | {"mark": {"name": 1}},
        CLEAR | {"mark": {}},
        json.dumps(MEDIA).encode(),
        "{",
    ],
)
def test_it_rejects_what_twilio_would_drop(message):
    _, recording = listen((0, message))
    assert (len(recording.rejected), recording.audio, recording.clears) == (1, b"", 0)


@pytest.mark.parametrize(
    ("first", "next_at_s", "gaps", "pauses"),
    [([MEDIA], 0.079, 0, 0), ([MEDIA], 0.081, 1, 0), ([MEDIA, MARK], 0.5, 0, 1)],
)
def test_a_gap_is_the_buffer_running_dry_in_mid_sentence(first, next_at_s, gaps, pauses):
    _, recording = listen((0, *first), (next_at_s, MEDIA))
    assert (len(recording.gaps), len(recording.pauses)) == (gaps, pauses)


def test_a_mark_returns_when_its_audio_has_played():
    ear, _ = listen((0, *[MEDIA] * 10, MARK))
    assert (ear.due_marks(10.25), ear.due_marks(10.27)) == ([], ["a"])


def test_clear_drops_the_queue_and_echoes_its_marks():
    ear, recording = listen((0, *[MEDIA] * 10, MARK), (0.16, CLEAR))
    assert (len(recording.audio), ear.due_marks(10.16)) == (800, ["a"])
