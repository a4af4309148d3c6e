from datetime import datetime
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bridge import limits
from bridge.calls.flows.checks import check_environment, check_voices
from bridge.calls.flows.loader import load_flow, load_flows
from bridge.calls.flows.mermaid import draw
from bridge.calls.flows.model import Collect, Menu
from bridge.calls.flows.problems import FlowError
from bridge.errors import InputError

SHOP = """\
voice: kova:cal
start: menu
steps:
  menu:
    say: Thanks for calling. For our hours, press 1. For an order, press 2. For a person, press 0.
    keys: {1: hours, 2: order, 0: person}
    retries: 2            # on silence or another key
    otherwise: goodbye
  hours:
    say: We are open from 9am to 5:30pm.
    next: menu
  order:
    say: Enter your order number, then press pound.
    collect: {into: number, min: 4, max: 8, finish: "#"}     # secret: true for a PIN
    next: lookup
  lookup:
    request: {url: "https://shop.example/orders/{number}", into: order}
    next: status
    otherwise: person
  status:
    say: Order {number:digits} is {order.status}.
    next: menu
  person:
    say: One moment.
    transfer: "+15550100"
  goodbye:
    say: Goodbye.         # a step with nowhere to go hangs up, once it has been heard
"""


def load(source):
    Path("f.yaml").write_bytes(source if isinstance(source, bytes) else source.encode())
    return load_flow(Path("f.yaml"))


def problems(source):
    with pytest.raises(FlowError) as caught:
        load(source)
    return caught.value.problems


def one_step(*lines):
    """Step `a` starts on line 2, so the first of `lines` is line 3."""
    return "steps:\n  a:\n" + "".join(f"    {line}\n" for line in lines)


def step(*lines):
    return load(one_step(*lines)).steps["a"]


def test_the_shop_line_loads():
    flow = load(SHOP)
    assert (flow.name, flow.voice, flow.start) == ("f", "kova:cal", "menu")
    assert flow.steps["menu"].action == Menu({"1": "hours", "2": "order", "0": "person"})
    assert flow.steps["order"].action == Collect("number", min=4, max=8, finish="#")
    assert flow.steps["lookup"].action.url.url({"number": "1"}) == "https://shop.example/orders/1"
    assert flow.steps["person"].action.to({}) == "+15550100"
    assert flow.steps["goodbye"].say.text({}) == "Goodbye."
    assert flow.steps["goodbye"].exits == []


@pytest.mark.parametrize(
    ("clean", "loose"),
    [
        ("voice", "\ufeffvoice"),
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("\n", " \t\n"),
        ("  ", "\t"),
        ("  ", "\xa0\xa0"),
        ("say:", "SAY:"),
        ("next: menu", "Next: Menu"),
        ('"+15550100"', "+15550100"),
        ('"+15550100"', "+1 (555) 0100"),
        ('"#"', "“#”"),
        ('"#"', "pound"),
        ("One moment.", "“One moment.”"),
        ("start: menu", "# The first step is the start."),
    ],
)
def test_a_loosely_typed_file_equals_the_clean_one(clean, loose):
    assert load(SHOP.replace(clean, loose)) == load(SHOP)


@pytest.mark.parametrize("said", ["no", "on", "007", "9:30", "1.10", "null", "{caller}", "C# 1"])
def test_scalars_mean_what_they_look_like(said):
    assert step(f"say: {said}").say.text({"caller": "{caller}"}) == said


@pytest.mark.parametrize("line", ["Hi.  # note", "Hi. # note", "Hi   # note", '"Hi" # note'])
def test_a_comment_set_apart_is_a_comment(line):
    assert step(f"say: {line}").say.text({}).rstrip(".") == "Hi"


@pytest.mark.parametrize(
    ("lines", "line", "cause"),
    [
        (["say: Press # now"], 3, "would drop `# now`"),
        (["say: Сәлем, нажмите # сейчас"], 3, "would drop `# сейчас`"),
        (["say: Then press  #"], 3, "would drop `#`"),
        (["say: Hello. #1 in town."], 3, "would drop"),
        (["say: {caller} is calling"], 3, "starts with a brace"),
        (["say: {{caller}}"], 3, "quote it"),
        (["say: Note: closed"], 3, "holds a colon"),
        (["say: “Note: closed”"], 3, "curly quotes"),
        (["say: *Closed* today"], 3, "double quotes"),
        (["say: !Closed today"], 3, "can't start with `!`"),
        (["say: [pause] Hello"], 3, "starts with a bracket"),
        (['say: "Hello', "next: a"], 3, "quote is not closed"),
        (["say:Hello", "next: a"], 3, "space must follow"),
        (["say: Hello", "  next: a"], 4, "indentation"),
        (["say: Hello", "\tnext: a"], 4, "tabs and spaces"),
        (["say: A", "say: B"], 4, "given twice, here and on line 3"),
        (["say: A", "Say: B"], 4, "given twice, here and on line 3"),
        (["sya: Hello"], 3, "unknown key `sya`"),
        (["say: Hi {caller"], 3, "not a variable"),
        (["say: Hi {caller:loud}"], 3, "only form"),
        (["say: Hi {caler}"], 3, "did you mean `caller`?"),
        (["say: Hi {env.KEY}"], 3, "only in the headers"),
        (["say: Hi", "otherwise: a", "keys: {1: a}", "next: a"], 6, "no effect beside `keys`"),
        (["say: Hi", "retries: 1"], 4, "without `keys` or `collect`"),
        (["say: Hi", "next: a"], 2, "a loop with no wait"),
        (["play: gone.wav"], 3, "no recording `gone.wav`"),
        (["keys: {1: a, *: a}"], 3, 'write "*"'),
        (["keys: {1: a, #: a}", "retries: 1"], 3, 'write "#"'),
        (["keys:", "  1: a", "  #: a"], 5, 'write "#"'),
        (["keys:", "  *: a"], 4, 'write "*"'),
        (["keys: {1:a}"], 3, "space must follow"),
        (["keys: {10: a}"], 3, "not one key"),
        (['keys: {star: a, "*": a}'], 3, "given twice"),
        (["keys: {1: a}", "timeout: 5000"], 4, "at most 300 seconds"),
        (["keys: {1: a}", "transfer: +15550100"], 4, "already has `keys`"),
        (["collect:", "  into: n", "  finish: #"], 5, 'write "#"'),
        (["collect: {into: n, finish: #}"], 3, 'write "#"'),
        (["collect: {into: n, finish: #}", "next: a"], 3, 'write "#"'),
        (["collect: {into: n, finish: 0}"], 3, "clashes with the digits"),
        (["collect: {into: n, min: 5, max: 4}"], 3, "below `min`"),
        (["collect: {into: caller}"], 3, "built in"),
        (["collect: {max: 4}"], 3, "needs `into`"),
        (["collect: {into: n}", "timeout: 3"], 4, "move it inside `collect`"),
        (["transfer: 555 0100"], 3, "country code"),
        (["request: {url: https://a.example/{caller}}"], 3, "needs quotes"),
        (['request: {url: "https://{caller}.example/"}'], 3, "not in the host"),
        (['request: {url: "https://a.example{caller}"}'], 3, "not in the host"),
        (['request: {url: "{caller}"}'], 3, "not in the host"),
        (['request: {url: "file:///etc/hosts"}'], 3, "https://"),
        (['request: {url: "http://a.example", method: get, body: {a: b}}'], 3, "GET has no body"),
    ],
)
def test_a_mistake_gets_one_message_with_its_line_and_cause(lines, line, cause):
    [message] = problems(one_step(*lines))
    assert message.startswith(f"f.yaml:{line}: ")
    assert cause in message


def test_every_problem_is_reported_and_a_typo_causes_no_others():
    broken = SHOP.replace("collect:", "colect:").replace("next: status", "next: stauts")
    assert problems(broken + "  spare:\n    say: Hi.\n") == [
        "f.yaml:14: unknown key `colect`; did you mean `collect`?",
        "f.yaml:18: unknown step `stauts`; did you mean `status`?",
        "f.yaml:28: step `spare` is unreachable: no path leads to it from the start",
    ]


def test_a_variable_must_be_set_on_every_path():
    assert problems(SHOP.replace("otherwise: person", "otherwise: status")) == [
        "f.yaml:21: variable `order` is not set on every path to this step"
    ]
    assert load("variables: [name]\n" + one_step("say: Hi {name}")).variables == {"name"}


def test_a_loop_is_found_behind_a_menu():
    [message] = problems(SHOP.replace("5:30pm.\n    next: menu", "5:30pm.\n    next: hours"))
    assert "step `hours` leads back to `hours`" in message


@pytest.mark.parametrize(("written", "s"), [("5", 5), ("5s", 5), ("500ms", 0.5), ("1.5 Sec", 1.5)])
def test_durations(written, s):
    assert step("keys: {1: a}", f"timeout: {written}").action.timeout_s == s


def test_a_request_keeps_json_types_and_takes_its_secret_from_the_environment():
    flow = load(
        one_step(
            "request:",
            "  url: https://a.example/",
            "  headers:",
            "    Authorization: Bearer {env.SHOP_KEY}",
            "  body: {from: {caller}, price: 19.90, code: 007, n: '5', ok: true, tags: [no]}",
        )
    )
    request = flow.steps["a"].action
    assert request.method == "POST"
    assert request.payload({"caller": 'a"b'}) == (
        b'{"from":"a\\"b","price":19.90,"code":"007","n":"5","ok":true,"tags":["no"]}'
    )
    assert request.header_values({}, {"SHOP_KEY": "k"})["Authorization"] == "Bearer k"
    with pytest.raises(InputError, match="control character"):
        request.header_values({}, {"SHOP_KEY": "k\r\nHost: b"})
    check_environment(flow, {"SHOP_KEY": "k"})
    with pytest.raises(FlowError, match="SHOP_KEY, which is not set"):
        check_environment(flow, {})


def test_a_branch_matches_values_as_they_look():
    source = one_step("branch: {on: caller, cases: {Shipped: b, no: b, 007: b}}", "otherwise: b")
    branch = load(source + "  b: {say: Bye.}\n").steps["a"].action
    for value in "SHIPPED", False, "no", "007":
        assert branch.choose({"caller": value}) == "b"
    for value in 7, True, None, {}:
        assert branch.choose({"caller": value}) is None


def hours(times, zone="america/new york", holiday="2030-01-11"):
    lines = [f"zone: {zone}", f"holidays: [{holiday}]", "open: b", "closed: b", "times:"]
    lines += [f"  {line}" for line in times.split(";")]
    return one_step("hours:", *(f"  {line}" for line in lines)) + "  b: {say: Bye.}\n"


@pytest.mark.parametrize(
    ("times", "moment", "is_open"),
    [  # 2030-01-04 is a Friday
        ("mon-fri: 9:30-17:00", "2030-01-04T14:29Z", False),
        ("mon-fri: 9:30-17:00", "2030-01-04T14:30Z", True),
        ("Monday to Friday: 9am – 5 PM", "2030-01-04T21:59Z", True),
        ("weekdays: 9am-5pm", "2030-01-04T22:00Z", False),
        ("weekdays: 9am-5pm", "2030-07-05T13:00Z", True),
        ("weekdays: 9am-5pm", "2030-01-11T15:00Z", False),
        ("fri: 9-12, 13-17", "2030-01-04T17:30Z", False),
        ("fri: 9am-noon;sat, sun: closed", "2030-01-05T15:00Z", False),
        ("fri: 22:00-2:00", "2030-01-05T06:59Z", True),
        ("fri: 22:00-2:00", "2030-01-04T06:00Z", False),
        ("fri: 22:00-2:00", "2030-01-12T06:00Z", False),
        ("fri-mon: all day", "2030-01-06T05:00Z", True),
        ("daily: 6pm-midnight", "2030-01-05T04:59Z", True),
    ],
)
def test_opening_hours(times, moment, is_open):
    assert load(hours(times)).steps["a"].action.is_open(datetime.fromisoformat(moment)) is is_open


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        *((hours(f"mon: {t}"), "ambiguous") for t in ("9-5", "09:00-5:00", "1-5", "7-9pm")),
        (hours("mon: 9:00-25:00"), "not a time of day"),
        (hours("mon-fri: 9-17;wed: closed"), "`wednesday` is given twice"),
        (hours("mon: 9-17", zone="Asia/Almati"), "did you mean `Asia/Almaty`?"),
        (hours("mon: 9-17", zone="../x"), "unknown time zone"),
        (hours("mon: 9-17", holiday="01/02/2030"), "year-month-day"),
    ],
)
def test_unclear_hours_are_refused(source, cause):
    [message] = problems(source)
    assert cause in message


def test_anchors_share_settings():
    flow = load("steps:\n  a: &x {say: Hi., voice: v, keys: {1: b}}\n  b: {<<: *x, say: Bye.}\n")
    assert (flow.steps["b"].voice, flow.steps["b"].say.text({})) == ("v", "Bye.")


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(20))
REFUSED = {
    "larger than 1 MB": "#" * (limits.FLOW_BYTES + 1),
    "nested more than": "a: " + "[" * 500_000,
    "levels deep": "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(2000)),
    "counting aliases": LAUGHS,
    "aliases add more": f"a: &a {'x' * 100_000}\nb: [{'*a,' * 1000}]",
    "no anchor": "a: &a [*a]",
    "UTF-8": SHOP.encode("utf-16"),
    "control character": "steps: \x7f",
    "code fence": f"```yaml\n{SHOP}```",
    "is empty": "# nothing\n",
    "second document": SHOP + "---\n" + SHOP,
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_file_past_the_limits_is_refused(cause):
    [message] = problems(REFUSED[cause])
    assert cause in message


def test_a_long_chain_needs_no_recursion():
    chain = "".join(f"  s{n}: {{next: s{n + 1}}}\n" for n in range(5000))
    assert len(load(f"steps:\n{chain}  s5000: {{say: Bye.}}\n").steps) == 5001
    [message] = problems(f"steps:\n{chain}  s5000: {{next: s0}}\n")
    assert "loop with no wait" in message


def test_a_folder_reports_every_file(tmp_path):
    (tmp_path / "shop.YML").write_text(SHOP)
    (tmp_path / "._shop.yaml").write_bytes(b"\0")
    assert list(load_flows(tmp_path)) == ["shop"]
    (tmp_path / "a.yaml").touch()
    (tmp_path / "b.yaml").touch()
    with pytest.raises(FlowError, match=r"a.yaml:1: .*\n.*b.yaml:1: "):
        load_flows(tmp_path)


def test_a_recording_is_found_beside_its_flow(tmp_path):
    (tmp_path / "flows").mkdir()
    (tmp_path / "flows/hi.wav").write_bytes(b"RIFF")
    (tmp_path / "flows/a.yaml").write_text(one_step("play: hi.wav"))
    assert load_flow(Path("flows/a.yaml")).steps["a"].play == tmp_path / "flows/hi.wav"


def test_an_unknown_voice_is_reported_at_its_line():
    def resolve(name):
        if name != "kova:cal":
            raise InputError(f"no voice {name}")

    flow = load("voice: kova:cal\n" + one_step("say: Hi.", "voice: nobody"))
    with pytest.raises(FlowError, match=r"^f.yaml:5: voice: no voice nobody$"):
        check_voices(flow, resolve)


def test_a_drawing_keeps_labels_as_text():
    flow = load("""steps: {end: {say: 'A "b" <i>|', keys: {"#": end}}}""")
    assert draw(flow).splitlines() == [
        "flowchart TD",
        '  call_in(("f")) --> s0',
        '  s0{{"end<br>A #34;b#34; #60;i#62;#124;"}}',
        '  s0 -->|"#35;"| s0',
    ]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_a_damaged_flow_loads_or_is_refused_with_a_line(data):
    source = data.draw(st.sampled_from([SHOP, hours("mon-fri: 9am-5pm")]))
    at = data.draw(st.integers(0, len(source)))
    noise = data.draw(st.text(" \t\n:#*&!{}[],\"'-a1é", max_size=4))
    try:
        flow = load(source[:at] + noise + source[at + data.draw(st.integers(0, 9)) :])
    except FlowError as error:
        assert all(message.split(":")[1].isdigit() for message in error.problems)
    else:
        assert all(to in flow.steps for each in flow.steps.values() for _, to in each.exits)


def test_the_manual_s_flow_loads():
    manual = (Path(__file__).parents[2] / "docs/flows.md").read_text("utf-8")
    assert load(manual.split("```yaml\n")[1].split("```")[0]).start == "menu"
