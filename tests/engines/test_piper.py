import asyncio
import os
import signal
import sys
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from bridge.audio.formats import PHONE
from bridge.audio.loudness import rms
from bridge.engines.base import EngineError, Sent
from bridge.engines.piper import Piper, download
from bridge.engines.piper.clauses import clauses
from bridge.errors import SetupError
from tests.engines.listening import chunks, listen, request, until
from tests.engines.scripted import serving

NAME = "en_US-ljspeech-medium"
LONG = "Your order left our warehouse this morning, and it should reach you by tomorrow afternoon."
needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


async def seconds(piper, text, **options):
    return PHONE.seconds(len(await listen(piper, text, **options)))


def children(parent="self"):
    """The Piper processes that `parent` started."""
    found = set()
    for listing in Path(f"/proc/{parent}/task").glob("*/children"):
        with suppress(OSError):  # threads and processes come and go
            pids = listing.read_text().split()
            found |= {int(pid) for pid in pids if b"piper/launch.py" in proc(pid, "cmdline")}
    return found


def proc(pid, file):
    return Path(f"/proc/{pid}/{file}").read_bytes()


@asynccontextmanager
async def hub(monkeypatch, handler):
    async with serving(handler) as url:
        monkeypatch.setenv("HF_ENDPOINT", url)
        yield


@pytest.fixture(scope="module")
async def piper():
    with pytest.MonkeyPatch.context() as patch:
        for name in ("KOVA_API_KEY", "BRIDGE_TOKEN", "HF_TOKEN", "ANYTHING_ELSE"):
            patch.setenv(name, "hunter2")
        async with aclosing(Piper([NAME])) as piper:
            await piper.warm(NAME, progress=False)
            patch.undo()
            yield piper


async def test_the_catalog_is_the_names_given_and_starting_loads_nothing():
    before = children()
    async with aclosing(Piper([NAME, "kk_KZ-iseke-x_low"])) as piper:
        await piper.start()
        assert piper.catalog == {NAME: "en-US", "kk_KZ-iseke-x_low": "kk-KZ"}
        assert children() == before


@pytest.mark.parametrize("name", ["", "ljspeech", "en_US-../x-low", f"{NAME}.onnx", f"{NAME}\n"])
def test_a_malformed_name_is_a_setup_error(name):
    with pytest.raises(SetupError, match="such as en_US"):
        Piper([name])


async def test_only_a_listener_in_a_hurry_gets_a_short_first_clause(piper):
    first, second = await chunks(piper, LONG)
    assert 0.6 < rms(*first) / rms(*second) < 1.7
    assert len(await chunks(piper, LONG, due=float("inf"))) == 1


async def test_speed_is_honoured(piper):
    text = "Thanks for calling us today."
    assert await seconds(piper, text, speed=0.5) > 1.5 * await seconds(piper, text, speed=2)


async def test_double_brackets_are_not_phonemes(piper):
    assert await seconds(piper, "[[7777777]]") > 2  # seven million, seven hundred...


async def test_odd_characters_are_harmless(piper):
    assert await seconds(piper, "Hello\0 there\ud800,\n\x01 friend.") > 0.5


async def test_an_abandoned_order_is_never_given_to_the_next_listener(piper):
    events = piper.synthesize(request(piper, LONG, due=float("inf")))
    assert isinstance(await anext(events), Sent)
    waiting = asyncio.ensure_future(anext(events))
    await asyncio.sleep(0)
    waiting.cancel()
    await asyncio.wait([waiting])
    assert await seconds(piper, "Hi.") < 1.5


async def test_a_long_sentence_lets_a_hungry_listener_in(piper):
    long = asyncio.create_task(listen(piper, LONG))
    await asyncio.sleep(0)
    await listen(piper, "Hi.")
    assert not long.done()
    await long


@needs_proc
async def test_the_child_is_meek_and_knows_no_secret(piper):
    (pid,) = children()
    assert os.getpriority(os.PRIO_PROCESS, pid) == 19
    assert b"hunter2" not in proc(pid, "environ")
    assert [os.readlink(f"/proc/{pid}/fd/{fd}") for fd in (1, 2)] == [os.devnull] * 2


@needs_proc
async def test_the_child_speaks_on_while_its_parent_drains(piper):
    (pid,) = children()
    os.kill(pid, signal.SIGINT)
    os.kill(pid, signal.SIGTERM)
    assert await listen(piper, "Goodbye.")
    assert children() == {pid}


@needs_proc
async def test_a_dead_child_comes_back_unasked_and_with_no_download(piper, monkeypatch):
    asked = []

    async def note(request):
        asked.append(request.path)
        return web.Response(status=404)

    (pid,) = children()
    async with hub(monkeypatch, note), aclosing(piper.synthesize(request(piper, LONG))) as events:
        await anext(events)
        os.kill(pid, signal.SIGKILL)
        with pytest.raises(EngineError, match="died"):
            await anext(events)
        await until(lambda: children() - {pid})
        assert await listen(piper, "Hello again.")
    assert asked == []


async def test_a_voice_that_the_hub_lacks_is_named(monkeypatch, tmp_path):
    async def missing(request):
        return web.Response(status=404, headers={"X-Error-Code": "EntryNotFound"})

    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    async with hub(monkeypatch, missing), aclosing(Piper([NAME])) as piper:
        with pytest.raises(SetupError, match=f"no Piper voice {NAME}"):
            await piper.warm(NAME, progress=False)
        with pytest.raises(EngineError, match=f"no Piper voice {NAME}"):
            await listen(piper, "Hello.")


@needs_proc
async def test_the_child_ends_with_its_parent_even_during_a_download(monkeypatch, tmp_path):
    asked, over = asyncio.Event(), asyncio.Event()

    async def hang(request):
        asked.set()
        await over.wait()
        return web.Response(status=404)

    def is_gone(pid):
        try:
            return proc(pid, "cmdline") == b""
        except OSError:
            return True

    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    program = "import asyncio; from bridge.engines.piper import Piper; "
    program += f"asyncio.run(Piper([{NAME!r}]).warm({NAME!r}, progress=False))"
    async with hub(monkeypatch, hang):
        parent = await asyncio.create_subprocess_exec(sys.executable, "-c", program)
        await asked.wait()
        (pid,) = children(parent.pid)
        parent.kill()
        await parent.wait()
        await until(lambda: is_gone(pid))
        over.set()


async def test_download_gives_the_files_that_the_engine_uses(piper):
    model, config = download(NAME)
    assert model.stat().st_size > 10_000_000
    assert b"phoneme_id_map" in config.read_bytes()


@given(st.lists(st.sampled_from(["a", "to", "five", "well,", "\n", "x" * 90]), max_size=200))
def test_clauses_are_short_and_lose_nothing(words):
    def letters(parts):
        return "".join(filter(str.isalpha, "".join(parts)))

    parts = list(clauses(" ".join(words), hurried=True))
    assert letters(parts) == letters(words)
    assert all(0 < len(part) < 260 for part in parts)


@pytest.mark.parametrize("padding", range(12))
def test_an_amount_is_said_in_one_breath(padding):
    amount = "one thousand two hundred thirty-four dollars and fifty-six cents"
    text = f"We {'really ' * padding}owe you {amount} as things stand at the moment."
    assert any(amount in part for part in clauses(text, hurried=True))
