import base64
import json
import math
from contextlib import suppress
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.engines.base import EngineError
from bridge.engines.kova import wire
from bridge.engines.kova.throughput import Throughput

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: (
        st.lists(inner) | st.dictionaries(st.sampled_from(wire.Frame.__struct_fields__), inner)
    ),
    max_leaves=6,
)


@given(
    st.lists(st.binary(min_size=1)), st.lists(st.integers(0, 500)), st.sampled_from(["\n", "\r\n"])
)
def test_any_chunking_of_the_http_stream_gives_the_same_records(chunks, cuts, newline):
    records = ({"type": "audio", "audio_chunk": base64.b64encode(each).decode()} for each in chunks)
    body = "".join(f"data: {json.dumps(record)}{newline * 2}" for record in records).encode()
    edges, reader = [0, *sorted(cuts), None], wire.RecordReader()
    read = [each for a, b in pairwise(edges) for each in reader.feed(body[a:b])]
    reader.finish()
    assert [record.audio_chunk for record in read] == chunks


@given(st.binary() | JSON.map(lambda value: json.dumps(value).encode()))
def test_a_frame_decodes_or_is_an_engine_error(data):
    with suppress(EngineError):
        assert isinstance(wire.decode(wire.FRAMES, data), wire.Frame)


def test_an_error_never_repeats_what_kova_quoted():
    assert "PIN" not in str(wire.frame_error("invalid frame: input_value='Your PIN is 1234'"))


def run(throughput, contexts, speed, since_s=0):
    """Three seconds of chunks on one socket."""
    for step in range(1, math.ceil(3 * speed / 0.39) + 1):
        for _ in range(contexts):
            throughput.observe(0.39, 0.39 / speed, contexts, since_s + step * 0.39 / speed)
    return throughput.contexts_per_socket


@pytest.mark.parametrize(
    ("contexts", "speed", "limit"),
    [(50, 2, math.inf), (1, 0.5, math.inf), (10, 0.2, 2), (2, 1, 2), (20, 0.4, 8)],
)
def test_the_limit_is_what_a_socket_is_seen_to_carry(contexts, speed, limit):
    assert run(Throughput(), contexts, speed) == limit


def test_a_slow_spell_is_forgotten_once_contexts_run_fast():
    throughput = Throughput()
    assert run(throughput, 4, 0.1) == 1
    limits = [run(throughput, throughput.contexts_per_socket, 2, 10 * n) for n in range(1, 6)]
    assert limits == [2, 4, 8, 16, 32]
