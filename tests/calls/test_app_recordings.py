import asyncio
from contextlib import aclosing

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from bridge.calls.app import recordings
from bridge.engines.http import open_session
from bridge.errors import InputError
from tests.harness import eventually
from tests.standins import containers, tones


class Source:
    """A server with one word at every URL, and the bridge's recordings that come from it."""

    def __init__(self):
        self.word, self.headers, self.status = "one", {}, 200
        self.requests = self.bodies = self.hang_ups = 0
        self.open = asyncio.Event()
        self.open.set()

    async def answer(self, request):
        self.requests += 1
        try:
            await self.open.wait()
        except asyncio.CancelledError:
            self.hang_ups += 1
            raise
        for ours, theirs in (("ETag", "If-None-Match"), ("Last-Modified", "If-Modified-Since")):
            if ours in self.headers and self.headers[ours] == request.headers.get(theirs):
                return web.Response(status=304)
        self.bodies += 1
        body = containers.wav(tones.speak(self.word, "pcm", 16000), 16000)
        return web.Response(body=body, status=self.status, headers=self.headers)

    async def play(self, path="/music"):
        audio = await self.recordings.fetch(str(self.server.make_url(path)))
        return " ".join(tones.hear(audio, "mulaw", 8000, "one two"))

    async def hold(self, calls):
        self.open.clear()
        plays = [asyncio.create_task(self.play()) for _ in range(calls)]
        await eventually(lambda: self.requests)
        return plays


@pytest.fixture
async def source():
    source = Source()
    async with (
        RawTestServer(source.answer) as source.server,
        open_session() as session,
        aclosing(recordings.Recordings(session)) as source.recordings,
    ):
        yield source


async def test_many_calls_load_a_recording_once(source):
    assert await asyncio.gather(*(source.play() for _ in range(20))) == ["one"] * 20
    assert await source.play() == "one"
    assert source.requests == 1


async def test_the_first_caller_leaving_does_not_harm_the_next(source):
    first, second = await source.hold(2)
    first.cancel()
    await asyncio.wait([first])
    source.open.set()
    assert (await second, source.requests) == ("one", 1)


async def test_a_load_stops_when_every_caller_has_left(source):
    for play in await source.hold(2):
        play.cancel()
    await eventually(lambda: source.hang_ups)
    source.open.set()
    assert await source.play() == "one"


async def test_a_failure_reaches_all_who_wait_and_is_not_kept(source):
    source.status = 503
    errors = await asyncio.gather(source.play(), source.play(), return_exceptions=True)
    assert all(isinstance(error, InputError) and "503" in str(error) for error in errors)
    source.status = 200
    assert (await source.play(), source.requests) == ("one", 2)


@pytest.mark.parametrize(
    ("headers", "heard"),
    [
        ({"Cache-Control": "public, max-age=300", "ETag": '"1"'}, "one"),
        ({"Cache-Control": "max-age=300", "Age": "300"}, "two"),
        ({"Cache-Control": "max-age=300, No-Cache"}, "two"),
        ({"Cache-Control": "max-age=0"}, "two"),
        ({"Cache-Control": "max-age=soon"}, "two"),
        ({"Cache-Control": "no-store"}, "two"),
        ({"Expires": "0"}, "two"),
    ],
)
async def test_the_source_says_whether_a_copy_will_do(source, headers, heard):
    source.headers = headers
    await source.play()
    source.word, source.headers = "two", {}
    assert await source.play() == heard


@pytest.mark.parametrize("validator", ["ETag", "Last-Modified"])
async def test_a_file_is_loaded_again_only_once_it_has_changed(source, validator):
    source.headers = {validator: "1"}
    assert [await source.play() for _ in range(3)] == ["one"] * 3
    source.word, source.headers = "two", {validator: "2"}
    assert (await source.play(), source.bodies) == ("two", 2)


@pytest.mark.parametrize("directive", ["no-store", "private"])
async def test_a_private_recording_is_not_shared(source, directive):
    source.headers = {"Cache-Control": f"{directive}, max-age=300"}
    await asyncio.gather(*(source.play() for _ in range(3)))
    await source.play()
    assert source.bodies == 4


@pytest.mark.parametrize(
    ("age", "headers"), [("UNLABELLED_S", {}), ("KEEP_S", {"Cache-Control": "max-age=31536000"})]
)
async def test_a_copy_expires(source, monkeypatch, age, headers):
    monkeypatch.setattr(recordings, age, 0.01)
    source.headers = headers
    await source.play()
    source.word = "two"
    await asyncio.sleep(0.03)
    assert await source.play() == "two"


async def test_the_least_recently_played_makes_room(source, monkeypatch):
    monkeypatch.setattr(recordings, "CACHE_BYTES", 8000)  # two of them
    async with (
        open_session() as session,
        aclosing(recordings.Recordings(session)) as source.recordings,
    ):
        for path in ("/a", "/b", "/a", "/c", "/a"):
            await source.play(path)
        assert source.requests == 3
        await source.play("/b")
        assert source.requests == 4
