"""The console in headless Chromium, against a real bridge."""

import audioop
import json
import os
import shutil
from base64 import b64encode
from pathlib import Path

import numpy as np
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from playwright.async_api import async_playwright, expect

from bridge.web.console.sessions import sign_in_link
from tests.harness import ADMIN_TOKEN, TOKEN, running_bridge
from tests.standins import tones

FLOWS = Path(__file__).parents[2] / "examples" / "flows"
PUBLIC_URL = "https://bridge.invalid"  # the phone must not go there
OFF_THE_NETWORK = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
TAP_AUDIO = """
    window.scheduled = [];
    const start = AudioBufferSourceNode.prototype.start;
    AudioBufferSourceNode.prototype.start = function (...when) {
        scheduled.push(this.buffer);
        start.apply(this, when);
    };
"""
RENDER_FRAMES = """async (payload) => {
    const { Earpiece, fromBase64 } = await import("/console/static/audio.js");
    const audio = fromBase64(payload);
    const context = new OfflineAudioContext(1, audio.length + 8000, 8000);
    const earpiece = new Earpiece(context);
    for (let at = 0; at < audio.length; at += 160) earpiece.play(audio.subarray(at, at + 160));
    return [...(await context.startRendering()).getChannelData(0)];
}"""

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
async def browser():
    if (path := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("the console's browser tests need `chromium` on the PATH")
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=path, args=OFF_THE_NETWORK) as browser,
    ):
        yield browser


@pytest.fixture
async def bridge(kova):
    given = {"bridge_flows": FLOWS, "bridge_public_url": PUBLIC_URL}
    async with running_bridge(kova, bridge_first_audio_ms=10_000, **given) as bridge:
        yield bridge


@pytest.fixture
async def page(browser, bridge):
    """Signed in by the start-up link. A script's crash or a breach of the policy fails the test."""
    faults = []
    permissions = ["clipboard-read", "clipboard-write"]
    async with await browser.new_context(permissions=permissions) as context:
        page = await context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        await page.add_init_script(TAP_AUDIO)
        await page.goto(sign_in_link(bridge.url, ADMIN_TOKEN))
        await expect(button(page, "Call")).to_be_visible()
        yield page
    assert faults == []


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


async def open_view(page, name):
    await page.get_by_role("navigation").get_by_role("link", name=name).click()


async def take_scheduled_words(page, vocabulary):
    rate, samples = await page.evaluate(
        "[scheduled[0].sampleRate, scheduled.splice(0).flatMap((b) => [...b.getChannelData(0)])]"
    )
    pcm = (np.array(samples) * 32767).astype("<i2").tobytes()
    return rate, tones.hear(pcm, "pcm", rate, vocabulary)


async def test_a_call_to_the_example_flow_is_heard_and_listed(page, bridge):
    assert page.url == f"{bridge.url}/"
    await button(page, "Call").click()
    await expect(page.locator(".speaking .heard").first).to_be_visible()
    await expect(page.get_by_role("log")).to_contain_text("Thanks for calling the Corner Shop.")
    await expect(page.locator(".speaking")).to_contain_text("For our hours")
    await button(page, "0").click()
    await expect(page.get_by_text("Transferred to +15550100")).to_be_visible()

    opening, closing = "thanks for calling the corner shop", "one moment please"
    rate, words = await take_scheduled_words(page, f"{opening} {closing}")
    assert (rate, words[:6], words[-3:]) == (8000, opening.split(), closing.split())

    await open_view(page, "Live")
    await page.locator("summary", has_text="transferred").click()
    await expect(page.locator(".timeline li")).to_contain_text(
        ["Connected", "First audio", "Corner Shop", "Pressed0", "One moment", "Transferred"]
    )
    await expect(page.locator(".chart circle").first).to_be_visible()
    (call,) = await bridge.services.switchboard.records.latest(9)
    said = [each for each in (await bridge.record(call.sid))["timeline"] if each["event"] == "said"]
    assert said[-1]["certainty"] == "confirmed"  # so the marks came back


async def test_hanging_up_ends_the_call_at_the_bridge(page):
    await button(page, "Call").click()
    await expect(page.locator(".speaking")).to_be_visible()
    await button(page, "Hang up").click()
    await expect(page.get_by_text("You hung up")).to_be_visible()
    await open_view(page, "Live")
    await page.locator("summary", has_text="completed").click()
    await expect(page.locator(".timeline")).to_contain_text("The caller hung up")


async def test_a_failed_call_shows_the_apology_and_text_stays_text(page, kova):
    text = "Is 1 < 2? <img src=x>"
    await page.get_by_label("Dial").select_option("Some text")
    await page.get_by_role("textbox").fill(text)
    kova.fail("refuse", times=None)
    await button(page, "Call").click()
    await expect(page.get_by_text("Twilio would now say: “Sorry")).to_be_visible()
    await open_view(page, "Live")
    await page.locator("summary", has_text="failed").click()
    await expect(page.locator(".timeline")).to_contain_text(text)


async def test_frames_join_without_a_click(page):
    audio = bytes(range(1, 256)) * 32  # every level, over 51 frames
    played = np.array(await page.evaluate(RENDER_FRAMES, b64encode(audio).decode())) * 32768
    expected = np.frombuffer(audioop.ulaw2lin(audio, 2), "<i2")
    start = np.flatnonzero(played)[0]
    np.testing.assert_allclose(played[start : start + len(expected)], expected, atol=1)


async def test_voices_are_read_and_played_and_the_token_is_only_copied(page):
    await open_view(page, "Voices")
    await page.get_by_label("Your text").fill("$5")
    await expect(page.locator(".sentences")).to_contain_text("five dollars")
    for quality in ("phone", "full"):
        await button(page, f"owen at {quality} quality").click()
        await expect(page.get_by_text("ready in")).to_be_visible()
        rate, words = await take_scheduled_words(page, "five dollars")
        assert (rate == 8000, words) == (quality == "phone", ["five", "dollars"])

    await open_view(page, "Connect")
    await expect(page.get_by_text(f"{PUBLIC_URL}/twilio/voice?flow=")).to_be_visible()
    await button(page, "Copy").first.click()
    await expect(button(page, "Copied")).to_be_visible()
    assert json.loads(await page.evaluate("navigator.clipboard.readText()"))["voice"]["server"] == {
        "url": f"{PUBLIC_URL}/v1/tts/integrations/vapi",
        "headers": {"x-api-key": TOKEN},
    }
    assert TOKEN not in await page.content()


async def test_a_page_on_another_port_cannot_use_the_session(page, bridge):
    webhook = f"{bridge.url}/twilio/voice?say=Hello"

    async def neighbour(request):
        return web.Response(text=f'<a href="{webhook}">Go</a>', content_type="text/html")

    async with RawTestServer(neighbour) as server:
        await page.goto(str(server.make_url("/")))
        async with page.expect_response(webhook) as answered:
            await page.get_by_role("link").click()
    response = await answered.value
    assert "bridge_session" in await response.request.header_value("cookie")  # despite SameSite
    assert response.status == 403


async def test_signing_out_and_in_again_by_the_form(page):
    await button(page, "Sign out").click()
    await page.get_by_label("Admin token").fill(TOKEN)
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("alert")).to_have_text("That is not the admin token")
    await page.get_by_label("Admin token").fill(ADMIN_TOKEN)
    await page.keyboard.press("Enter")
    await expect(button(page, "Call")).to_be_visible()
