import base64
import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.errors import InputError
from bridge.twilio import wire
from bridge.twilio.signatures import Signatures

KEYS = st.sampled_from(
    ["event", "start", "media", "payload", "dtmf", "digit", "mark", "name", "callSid"]
)
JSON = st.recursive(
    st.none() | st.integers() | st.text(), lambda inner: st.dictionaries(KEYS, inner)
)


@given(st.lists(st.text() | st.binary(min_size=160, max_size=160).map(lambda frame: frame * 2)))
def test_frames_and_marks_go_out_in_order_with_exactly_the_right_keys(items):
    expected = []
    for item in items:
        if isinstance(item, str):
            expected += [{"event": "mark", "streamSid": "MZ1", "mark": {"name": item}}]
        else:
            media = {"payload": base64.b64encode(item[:160]).decode()}
            expected += [{"event": "media", "streamSid": "MZ1", "media": media}] * 2
    assert list(map(json.loads, wire.Encoder("MZ1").messages(items))) == expected


@given(st.binary() | JSON.map(json.dumps))
def test_a_message_decodes_or_is_an_input_error(data):
    with suppress(InputError):
        assert isinstance(wire.decode(data).event, str)


def test_key_order_and_white_space_do_not_matter():
    assert (
        wire.decode('{ "dtmf" : {"digit": "#", "track": "x"},\n"event": "dtmf"}').dtmf.digit == "#"
    )


@pytest.mark.parametrize(
    "signature", ["XgJRWqRdeE7O/h9PV7R0LnbC+nE=", "sPzt9T+gnUx+I2ZOpEqJMyXOf7o="]
)
def test_a_handshake_may_be_signed_with_or_without_a_slash(signature):
    assert Signatures("12345").covers_handshake(signature, "wss://a.example/ws")
    assert not Signatures("12345").covers_handshake(signature, "wss://b.example/ws")
    assert not Signatures("").covers_handshake(signature, "wss://a.example/ws")


def test_blank_fields_count_in_a_signature():
    signature, form = "4BQxE7UqKdrleT0BPzv0L9j7oOI=", {"CallSid": "CA1", "From": "+15550100"}
    check = Signatures("12345").covers_webhook
    assert check(signature, "https://a.example/voice", form | {"FromCity": ""})
    assert not check(signature, "https://a.example/voice", form)
