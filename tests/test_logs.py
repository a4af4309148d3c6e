"""Logging is set up once for a process, so these tests run it in one of their own."""

import json
import os
import pty
import re
import subprocess
import sys

import pytest

from bridge.logs import mask_numbers

PREAMBLE = """
import asyncio, logging, warnings, structlog
from bridge import errors, logs
logs.configure()
log, library, secret = structlog.get_logger(), logging.getLogger("library"), "swordfish"
"""
CALL = """
structlog.contextvars.bind_contextvars(call="CA1", request="ab12")
log.info("a call began", caller="+15550123456")
library.warning("The pool is full")
"""


def run(code, stderr=subprocess.PIPE):
    command = [sys.executable, "-c", PREAMBLE + code]
    return subprocess.run(command, stderr=stderr, check=True, text=True, timeout=60).stderr


def test_off_a_terminal_each_line_is_json_with_the_ids():
    ours, theirs = map(json.loads, run(CALL).splitlines())
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+Z", ours.pop("timestamp"))
    ids = {"call": "CA1", "request": "ab12"}
    assert ours == {"event": "a call began", "level": "info", "caller": "+***56", **ids}
    assert theirs.items() >= {"event": "The pool is full", "level": "warning", **ids}.items()


def test_on_a_terminal_it_is_for_people():
    screen, terminal = pty.openpty()
    try:
        run(CALL, terminal)
        shown = re.sub(r"\x1b\[\d+m", "", os.read(screen, 4096).decode())
    finally:
        os.close(screen)
        os.close(terminal)
    assert re.match(r"\d\d:\d\d:\d\d \[info *\] a call began +caller=\+\*\*\*56 ", shown)
    assert "call=CA1" in shown


def test_libraries_and_crashes_say_where_but_quote_nothing():
    written = run("""
async def fail():
    raise ValueError(secret)

async def main():
    asyncio.create_task(fail())
    asyncio.get_running_loop().call_soon(int, secret)
    await asyncio.sleep(0.01)

library.setLevel(logging.DEBUG)
library.info(secret)
library.warning("Retrying %s", secret)
library.warning(f"Can't reach https://shop.example/{secret}")
library.error(ValueError(secret))
warnings.warn(f"odd {secret}")
asyncio.run(main(), debug=False)
log.error("crashed", exc_info=ExceptionGroup(secret, [KeyError(secret)]))
log.error("failed", exc_info=errors.InputError("our own words"))
logging.getLogger("bridge.settings").warning("%s is not a setting.", "BRIDGE_X")
""")
    assert "swordfish" not in written
    lines = [json.loads(line) for line in written.splitlines()]
    assert [line["event"] for line in lines] == [
        "Retrying %s",
        "Can't reach https",
        "a library complained",
        "UserWarning",
        "Task exception was never retrieved",
        "Exception in callback int",
        "crashed",
        "failed",
        "BRIDGE_X is not a setting.",
    ]
    assert lines[0]["source"].startswith("library, <string>:")
    assert re.search(r"in fail\n.*ValueError$", lines[4]["exception"], re.DOTALL)
    assert lines[7]["exception"] == "InputError: our own words"


@pytest.mark.parametrize(
    ("field", "given", "shown"),
    [
        ("cause", "from +15550123456 to +442079460000.", "from +***56 to +***00."),
        ("cause", "+1 (555) 012-3456 is busy", "+***56 is busy"),
        ("cause", "+33 1 23 45 67 89", "+*** 89"),
        ("cause", "?From=%2B15550123456&To=%252b15550199", "?From=%2B***56&To=%252b***99"),
        ("cause", "sip:15550123456@pbx.example", "sip:***56@pbx.example"),
        ("cause", "sips:+15550123456@pbx.example", "sips:+***56@pbx.example"),
        ("cause", "sip%3A15550123456%40pbx", "sip%3A***56%40pbx"),
        ("cause", "tel:555-012-3456", "tel:***56"),
        ("caller", "05550123456", "***56"),
        ("caller", "whatsapp:+15550123456", "whatsapp:+***56"),
        ("cause", "HTTP 503 after 1500 ms, error 21211", "HTTP 503 after 1500 ms, error 21211"),
        ("call", "CA15550123456", "CA15550123456"),
    ],
)
def test_phone_numbers_keep_only_their_last_two_digits(field, given, shown):
    assert mask_numbers(None, "info", {field: given}) == {field: shown}
