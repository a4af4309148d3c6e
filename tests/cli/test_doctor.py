import math
from pathlib import Path

import pytest
from aiohttp import web

from bridge.audio import wav
from bridge.audio.formats import Encoding, Format
from bridge.cli.checkup import configuration
from tests.cli.process import bridge
from tests.cli.test_doctor_support import BRIEF, SID, checkup
from tests.engines.scripted import serving
from tests.harness import ADMIN_TOKEN, TOKEN, environment
from tests.standins.kova import Kova

WAV = wav.header(Format(Encoding.PCM, 24_000), 600) + bytes(600)


@pytest.fixture
async def kova():
    async with Kova(speed=math.inf, first_audio_s=0, keys=("kova_sk_one", "kova_sk_two")) as kova:
        yield kova


async def test_a_sound_setup_passes_and_spends_nothing(kova):
    result = await bridge("doctor", env=environment(kova))
    assert (result.code, result.err) == (0, "")
    assert "Kova key 2 is accepted" in result.out
    assert "0 problems" in result.out
    assert (kova.billed_chars, kova.sockets_opened) == (0, 0)


async def test_a_problem_is_a_failing_exit_and_no_secret_is_printed(kova):
    kova.revoked.add("kova_sk_one")
    env = environment(kova, bridge_voice=TOKEN, bridge_fallback_voice="kova_sk_another")
    result = await bridge("doctor", env=env | {"BRIDGE_COLOUR": "red"})
    assert (result.code, result.err) == (1, "")
    assert "Kova key 1 is rejected" in result.out
    assert "Kova key 2 is accepted" in result.out
    assert "BRIDGE_VOICE: Unknown voice '***'" in result.out
    assert "BRIDGE_COLOUR is not a setting" in result.out
    for secret in (*kova.keys, "kova_sk_another", TOKEN, ADMIN_TOKEN):
        assert secret not in result.out


async def test_live_names_its_price_and_spends_only_with_leave(kova):
    declined = await bridge("doctor", "--live", env=environment(kova), stdin=b"n\n")
    assert "Kova key 1 is accepted" in declined.out
    assert kova.billed_chars == 0

    agreed = await bridge("doctor", "--live", "--yes", "--idle-s", "1", env=environment(kova))
    assert agreed.code == 0, agreed
    assert 0 < kova.billed_chars <= 2974
    assert "2,974 at Kova" in declined.out
    assert agreed.out.index("2,974 at Kova") < agreed.out.index("Kova key 1 speaks")
    assert not kova.violations


async def test_every_wrong_setting_is_listed_and_the_rest_goes_on(kova):
    found = await checkup(kova, bridge_lead_ms="5", port="http", bridge_public_url="example")
    assert [each.split(":")[0].split()[0] for each in found.problems] == [
        "PORT",
        "BRIDGE_PUBLIC_URL",
        "BRIDGE_LEAD_MS",
    ]
    assert "Kova key 1 is accepted" in found.text


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        (".env", "KOVA_API_KEY 'x", ".env, line 1"),
        (".env", "GEKO_APIKEY=x", "Did you mean GEKO_API_KEY?"),
        (".env", "REDIS_URL=${ELSEWHERE}", "REDIS_URL names another variable"),
        ("bridge.toml", "[voices", "bridge.toml"),
    ],
)
async def test_it_stops_where_going_on_would_examine_another_bridge(kova, file, content, cause):
    Path(file).write_text(content)
    found = await checkup(kova)
    assert cause in found.problem
    assert "Kova key" not in found.text


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"twilio_account_sid": SID}, "TWILIO_AUTH_TOKEN is not"),
        ({"twilio_auth_token": "auth-token"}, "without a valid BRIDGE_PUBLIC_URL"),
        ({"twilio_account_sid": "SK12", "twilio_auth_token": "auth-token"}, "should be AC"),
        ({"bridge_admin_token": TOKEN}, "must differ"),
        ({"bridge_voice": "piper:amy"}, "Expected a Piper voice"),
        ({"bridge_voice": "geko:Aigerim"}, "GEKO_API_KEY is not set"),
        ({"bridge_flows": "nowhere"}, "can't read the folder of flows"),
    ],
)
async def test_settings_that_do_not_fit_together(given, cause):
    assert cause in (await checkup(**given)).problems[0]


@pytest.mark.parametrize(
    ("status", "verdict"),
    [(200, "ok Twilio accepts"), (401, "problem Twilio rejects"), (503, "warning Twilio's cred")],
)
async def test_twilio_is_asked_about_its_credentials(status, verdict):
    asked = []

    async def answer(request):
        asked.append((request.path, request.headers["authorization"][:6]))
        return web.Response(status=status)

    async with serving(answer) as url:
        found = await checkup(
            twilio_account_sid=SID, twilio_auth_token="t0ken", twilio_base_url=url
        )
    assert verdict in found.text
    assert asked == [(f"/2010-04-01/Accounts/{SID}.json", "Basic ")]


async def test_an_unreachable_kova_is_a_problem_and_no_voice_is_vouched_for(kova):
    await kova.stop()
    found = await checkup(kova, bridge_voice="kova:cal")
    assert ["Check KOVA_BASE_URL" in problem for problem in found.problems] == [True, True]
    assert "kova:cal can't be looked up" in found.text


async def test_only_live_finds_a_key_without_credit(kova):
    kova.out_of_credit.update(kova.keys)
    assert not (await checkup(kova)).problems
    assert "Kova key 2 is out of credit" in (await checkup(kova, BRIEF)).problems[1]


async def test_no_key_crosses_a_network_unencrypted(kova, monkeypatch):
    monkeypatch.setattr(configuration, "LOOPBACK", ())  # so the stand-in counts as another host
    found = await checkup(kova, BRIEF)
    assert "KOVA_BASE_URL is plain http://" in found.text
    assert not kova.peak_slots


async def test_geko_keys_are_proven_only_by_speaking():
    spoken_with = []

    async def answer(request):
        if request.method == "GET":
            return web.json_response({"data": [{"name": "m", "lang": "kk", "voices": ["Arman"]}]})
        spoken_with.append(key := request.headers["authorization"].removeprefix("Bearer "))
        status = {"good": 200, "wrong": 401, "broke": 429}[key]
        return web.Response(body=len(WAV).to_bytes(4, "big") + WAV, status=status)

    async with serving(answer) as url:
        given = {"geko_api_key": "good,wrong,broke", "geko_base_url": url}
        free = await checkup(**given)
        assert "Geko key 2 is not proven" in free.text
        assert not (free.problems or spoken_with)
        live = await checkup(trial=BRIEF, **given)
    assert "ok Geko key 1 speaks" in live.text
    assert "problem Geko key 2 is rejected" in live.text
    assert "problem Geko key 3 is out of credits" in live.text


@pytest.mark.parametrize(("status", "verdict"), [(200, "speaks"), (401, "is rejected")])
async def test_an_openai_compatible_server_is_proven_by_speaking(status, verdict):
    async def answer(request):
        return web.Response(body=WAV, status=status)

    async with serving(answer) as url:
        Path("bridge.toml").write_text(f'[engines.own]\nurl="{url}"\nmodel="m"\nvoices=["v"]')
        assert f"engines.own {verdict}" in (await checkup(trial=BRIEF)).text


async def test_the_embedded_voice_is_looked_for_but_not_fetched(kova, monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    found = await checkup(kova, bridge_fallback_voice="")
    assert "kova:cal (the default) falls back on piper:en_US-ljspeech-medium" in found.text
    assert "warning piper:en_US-ljspeech-medium is not downloaded" in found.text

    repository = tmp_path / "models--rhasspy--piper-voices"
    (folder := repository / "snapshots/main/en/en_US/ljspeech/medium").mkdir(parents=True)
    for suffix in ("onnx", "onnx.json"):
        (folder / f"en_US-ljspeech-medium.{suffix}").touch()
    assert "medium is downloaded" in (await checkup(kova, bridge_fallback_voice="")).text


async def test_a_voice_without_a_fallback_is_a_warning(kova):
    assert "warning kova:cal (the default) has no fallback" in (await checkup(kova)).text


async def test_each_flow_is_judged_on_its_own(kova):
    Path("flows").mkdir()
    Path("flows/a.yaml").write_text("steps:\n  hi: {say: Hi., next: nowhere}")
    Path("flows/b.yaml").write_text("voice: kova:nobody\nsteps:\n  hi: {say: Hi.}")
    Path("flows/c.yaml").write_text("steps:\n  hi: {say: Hi.}")
    found = await checkup(kova, bridge_flows="flows")
    assert [problem.split()[0] for problem in found.problems] == [
        "flows/a.yaml:2:",
        "flows/b.yaml:1:",
    ]
    assert "ok flows/c.yaml: 1 step." in found.text
    assert kova.billed_chars == 0


async def test_without_a_store_no_slot_is_taken_and_the_rest_goes_on(kova):
    found = await checkup(kova, redis_url="redis://:hunter22@127.0.0.1:9")
    assert "can't use REDIS_URL" in found.problem
    assert "hunter22" not in found.text
    assert "Public URL" in found.text
    assert not kova.peak_slots
