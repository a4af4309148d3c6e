import re
import stat
from pathlib import Path

import pytest

from bridge.errors import SetupError
from bridge.settings import Settings

EXAMPLE = Path(__file__).parents[1] / ".env.example"
TOKENS = {"BRIDGE_TOKEN": "one", "BRIDGE_ADMIN_TOKEN": "another"}


def load(dotenv="", toml="", encoding="utf-8"):
    Path(".env").write_bytes(dotenv.encode(encoding))
    Path("bridge.toml").write_bytes(toml.encode(encoding))
    return Settings.load()


def parse(**given):
    return Settings.parse({"BRIDGE_DATA_DIR": "data"} | given)


@pytest.mark.parametrize(
    "text",
    [
        "BRIDGE_VOICE=kova:cal\nPORT=9000\n",
        "\ufeffBRIDGE_VOICE=kova:cal\r\nPORT=9000",
        "BRIDGE_VOICE=kova:cal\rPORT=9000\r",
        "# Ours\n\n  export bridge_voice = 'kova:cal'  # warm\n\nPort=\"9000\" \n",
    ],
)
def test_dotenv_as_people_save_it(text):
    settings = load(text)
    assert (settings.voice, settings.port) == ("kova:cal", 9000)


def test_the_environment_wins_over_dotenv(monkeypatch):
    monkeypatch.setenv("PORT", "7000")
    assert load("PORT=9000").port == 7000


def test_a_folder_named_dotenv_is_not_settings():
    Path(".env").mkdir()
    assert Settings.load().port == 8000


def test_every_line_of_the_example_is_a_setting(caplog):
    settings = load(re.sub(r"^#(?=[A-Z])", "", EXAMPLE.read_text(), flags=re.MULTILINE))
    assert (settings.voice, settings.max_calls, settings.drain_s) == ("kova:cal", 800, 25)
    assert not caplog.records


@pytest.mark.parametrize(
    "line",
    [
        "KOVA_API_KEY: hunter2",
        "KOVA_API_KEY:hunter2",
        "KOVA_API_KEY hunter2",
        "set KOVA_API_KEY=hunter2",
        "$env:KOVA_API_KEY=hunter2",
        "\u200bKOVA_API_KEY=hunter2",
        'KOVA_API_KEY="hunter2',
        "hunter2",
    ],
)
def test_a_line_that_is_no_assignment_is_named_but_not_quoted(line):
    with pytest.raises(SetupError, match=r"\.env, line 3: expected NAME=value") as caught:
        load(f"PORT=9000\n\n{line}\n")
    assert "hunter2" not in str(caught.value)


def test_a_quote_left_open_does_not_swallow_the_next_setting():
    with pytest.raises(SetupError, match="BRIDGE_VOICE runs over several lines"):
        load('BRIDGE_VOICE="kova:cal\nBRIDGE_FLOWS=flows"\n')


def test_another_encoding_is_named():
    with pytest.raises(SetupError, match=r"\.env: save it as UTF-8"):
        load("PORT=9000", encoding="utf-16")


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("BRIDGE_VOCIE", "BRIDGE_VOICE"),
        ("BRIGDE_TOKEN", "BRIDGE_TOKEN"),
        ("BRIDGE_MAXCALLS", "BRIDGE_MAX_CALLS"),
        ("BRIDGE_KOVA_API_KEY", "KOVA_API_KEY"),
        ("KOVA_APIKEY", "KOVA_API_KEY"),
        ("TWILIO_ACCOUNT_ID", "TWILIO_ACCOUNT_SID"),
        ("KOVA_API_KEYS", "KOVA_API_KEY"),
        ("BRIDGE_VOISE", "BRIDGE_VOICE"),
        ("bridge_flows", "BRIDGE_FLOWS"),
    ],
)
def test_a_misspelt_setting_is_refused(monkeypatch, name, meant):
    monkeypatch.setenv(name, "1")
    with pytest.raises(SetupError, match=f"{name} is not a setting. Did you mean {meant}"):
        Settings.load()


@pytest.mark.parametrize(
    "name",
    [
        "TWILIO_TEST_AUTH_TOKEN",
        "TWILIO_TEST_ACCOUNT_SID",
        "TWILIO_SUBACCOUNT_SID",
        "OLD_TWILIO_AUTH_TOKEN",
        "TWILIO_AUTH_TOKEN_2",
        "KOVA_API_KEY2",
        "MY_KOVA_API_KEY",
        "SORT",
    ],
)
def test_a_name_that_only_resembles_a_setting_is_left_alone(caplog, name):
    load(f"{name}=1")
    assert not caplog.records


@pytest.mark.parametrize(
    "name", ["BRIDGE_COLOUR", "BRIDGE_PORT", "BRIDGE_TOKEN_OLD", "REDIS_URI", "NOVA_API_KEY"]
)
def test_a_name_that_may_be_another_programs_is_only_reported(caplog, name):
    assert load(f"{name}=tcp://10.0.0.1:80").port == 8000
    assert f"{name} is not a setting" in caplog.text


def test_a_secret_that_bridge_toml_names_is_no_misspelling(caplog):
    load("BRIDGE_TOKENS=x", '[apps.a]\nurl = "ws://localhost"\nsecret_env = "BRIDGE_TOKENS"')
    assert not caplog.records


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PORT", "70000"),
        ("BRIDGE_MAX_CALLS", "1,000"),
        ("BRIDGE_DRAIN_S", "25s"),
        ("BRIDGE_DRAIN_S", "inf"),
        ("BRIDGE_PUBLIC_URL", "bridge.example.com"),
        ("BRIDGE_PUBLIC_URL", "https://[bridge"),
        ("BRIDGE_PUBLIC_URL", "https://bridge.example.com:port"),
        ("BRIDGE_PUBLIC_URL", "https://bridge.example.com # ours"),
        ("BRIDGE_TOKEN", '"hunter2"'),
        ("BRIDGE_TOKEN", "“hunter2”"),
        ("BRIDGE_TOKEN", "hunter2é"),
        ("BRIDGE_TOKEN", "${SECRET}"),
        ("BRIDGE_DATA_DIR", "$HOME/bridge"),
    ],
)
def test_a_bad_value_is_refused_by_name(name, value):
    with pytest.raises(SetupError, match=f"^{name}") as caught:
        parse(**{name: value})
    assert "hunter2" not in str(caught.value)


def test_an_origin_is_tidied():
    assert parse(BRIDGE_PUBLIC_URL=" HTTPS://example.com/ ").public_url == "https://example.com"


@pytest.mark.parametrize("base", ["https://x.example", "https://v1:8443/phones"])
@pytest.mark.parametrize(
    "route",
    ["/twilio/voice", "/twilio/voice/?flow=shop", "/v1/tts/integrations/vapi", "/v1/", "/healthz"],
)
def test_a_public_url_with_a_route_on_the_end_is_refused_with_what_to_write(base, route):
    with pytest.raises(SetupError, match=f"^BRIDGE_PUBLIC_URL .*: write {base}$"):
        parse(BRIDGE_PUBLIC_URL=base + route)


@pytest.mark.parametrize("prefix", ["/phones", "/twilio-bridge", "/v1/phones"])
def test_a_public_url_may_have_a_proxys_prefix(prefix):
    assert parse(BRIDGE_PUBLIC_URL=f"https://x.example{prefix}").public_url.endswith(prefix)


@pytest.mark.parametrize("name", TOKENS)
def test_a_short_token_is_accepted_with_a_warning_that_does_not_quote_it(caplog, name):
    parse(**{name: "hunter2"}).with_tokens()
    (warning,) = caplog.messages
    assert warning.startswith(f"{name} is short")
    assert "hunter2" not in warning


def test_bridge_toml_as_windows_saves_it():
    config = load(toml='\ufeff[lexicon]\r\nSQL = "sequel"\r\n').config
    assert config.lexicon == {"SQL": "sequel"}


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ('[voices.a]\nvoice = "kova:cal"\nsped = 1', "unknown field `sped`"),
        ("[lexicon]\nSQL = sequel", "line 2"),
        ('[apps.a]\nurl = "ws://localhost"\nsecret_env = "UNSET"', "UNSET, which is not set"),
    ],
)
def test_a_fault_in_bridge_toml_is_named(toml, cause):
    with pytest.raises(SetupError, match=rf"bridge\.toml.*{cause}"):
        load(toml=toml)


def test_generated_tokens_are_private_different_and_kept():
    first, second = parse().with_tokens(), parse().with_tokens()
    assert first.token == second.token != first.admin_token == second.admin_token
    assert stat.S_IMODE(Path("data/admin-token").stat().st_mode) == 0o600
    assert first.token not in repr(first)


def test_a_token_that_cannot_be_read_is_named():
    Path("data/token").mkdir(parents=True)
    with pytest.raises(SetupError, match="data/token: Is a directory"):
        parse().with_tokens()


def test_the_speech_token_is_never_the_admin_token():
    for token, admin_token in [("same", "same"), (parse().with_tokens().admin_token, "")]:
        with pytest.raises(SetupError, match="must differ"):
            parse(BRIDGE_TOKEN=token, BRIDGE_ADMIN_TOKEN=admin_token).with_tokens()


@pytest.mark.parametrize("name", ["REDIS_URL", "DYNO", "K_SERVICE", "KUBERNETES_SERVICE_HOST"])
def test_no_token_is_generated_where_it_would_be_useless(name):
    with pytest.raises(SetupError, match=f"Set BRIDGE_ADMIN_TOKEN: .*{name}"):
        parse(**{name: "x", "BRIDGE_TOKEN": "one"}).with_tokens(exposed=True)
    assert parse(**{name: "x"}, **TOKENS).with_tokens(exposed=True).token == "one"


def test_a_workspace_in_a_pod_needs_no_tokens():
    assert parse(KUBERNETES_SERVICE_HOST="x").with_tokens().token
