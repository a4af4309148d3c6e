from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from bridge.twilio.phone import Phone, Recording

LONGEST_S = 600
FAILURES = ("apology", "refused")


@click.command()
@click.argument("text", required=False)
@click.option("--flow", help="Call this flow.")
@click.option("--app", help="Call this app.")
@click.option(
    "--var", "variables", multiple=True, metavar="NAME=VALUE", help="For the flow or the app."
)
@click.option("--voice", help="Default: the bridge's own.")
@click.option("--keys", default="", help='Keys to press, a group after each prompt: "2,1234#".')
@click.option("--url", help="The bridge. Default: http://127.0.0.1:PORT.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Save what the caller heard, as a WAV.",
)
def call(
    text: str | None,
    flow: str | None,
    app: str | None,
    variables: tuple[str, ...],
    voice: str | None,
    keys: str,
    url: str | None,
    output: Path | None,
) -> None:
    """Dial a running bridge as Twilio does, and report what a caller would hear."""
    import asyncio

    from bridge.settings import Settings
    from bridge.settings.reading import origin
    from bridge.twilio.phone import Phone

    query = {name: value for name, value in (("say", text), ("flow", flow), ("app", app)) if value}
    if len(query) != 1:
        raise click.UsageError("Give exactly one of TEXT, --flow and --app.")
    for variable in variables:
        name, equals, value = variable.partition("=")
        if not equals or name in query:
            raise click.UsageError("--var takes NAME=VALUE, with each name once.")
        query[name] = value
    if set(keys) - set("0123456789*#ABCD, "):
        raise click.UsageError("--keys takes digits, * and #, with commas between prompts.")
    settings = Settings.load().with_tokens()
    phone = Phone(
        origin("--url", url or f"http://127.0.0.1:{settings.port}"),
        admin_token=settings.admin_token,
        auth_token=settings.twilio_auth_token if settings.public_url else None,
        public_url=settings.public_url or None,
    )
    recording = asyncio.run(dial(phone, query | ({"voice": voice} if voice else {}), keys))
    if output:
        save(recording, output)
    report(recording)
    is_mute = not recording.audio and recording.ending != "transfer"
    if recording.gaps or recording.rejected or is_mute or recording.ending in FAILURES:
        raise SystemExit(1)


async def dial(phone: "Phone", query: dict[str, str], keys: str) -> "Recording":
    recording = await phone.call(query, keys, longest_s=LONGEST_S)
    if recording.ending == "refused" and not recording.streams:
        hint = ". Is `bridge serve` running?" if recording.detail.startswith("no TwiML") else ""
        raise click.ClickException(f"The call was not answered: {recording.detail}{hint}")
    for event in await timeline(phone, recording.sid):
        match event:
            case {"event": "said"}:
                cut = " [interrupted]" if event.get("interrupted") else ""
                guess = " [estimated]" if event.get("certainty") == "estimated" else ""
                heard = "[secret]" if event.get("heard") is None else event["heard"]
                click.echo(f"bridge: {heard}{cut}{guess}")
            case {"event": "played"}:
                click.echo("bridge: [a recording]")
            case {"event": "key"}:
                click.echo(f"caller: {event.get('key') or '[secret]'}")
            case {"event": "error" | "failover"}:
                click.echo(f"[{event['event']}: {event.get('detail')}]")
    return recording


async def timeline(phone: "Phone", sid: str) -> list[dict[str, object]]:
    import aiohttp

    try:
        async with aiohttp.request(
            "GET",
            f"{phone.base_url}/v1/calls/{sid}",
            headers={"authorization": f"Bearer {phone.admin_token}"},
            timeout=aiohttp.ClientTimeout(total=10),
            raise_for_status=True,
        ) as response:
            return list((await response.json())["timeline"])
    except (aiohttp.ClientError, OSError) as error:
        cause = getattr(error, "status", type(error).__name__)
        click.echo(f"The bridge did not give its record of the call ({cause}).", err=True)
        return []


def save(recording: "Recording", path: Path) -> None:
    from bridge.audio import wav
    from bridge.audio.convert import convert
    from bridge.audio.formats import PHONE, Encoding, Format

    linear = Format(Encoding.PCM, PHONE.rate)
    audio = convert(bytes(recording.audio), PHONE, linear)
    try:
        path.write_bytes(wav.header(linear, len(audio)) + audio)
    except OSError as error:
        raise click.FileError(str(path), error.strerror) from None


def report(recording: "Recording") -> None:
    first_s, gaps = recording.first_audio_s, recording.gaps
    lines = {
        "First audio": "none" if first_s is None else f"{first_s * 1000:.0f} ms",
        "Heard": f"{len(recording.audio) / 8000:.1f} s",
        "Gaps": f"{len(gaps)}, the longest {max(gaps) * 1000:.0f} ms" if gaps else "none",
        "Rejected": "; ".join(dict.fromkeys(recording.rejected)) or "nothing",
        "Ending": f"{recording.ending} {recording.detail}".strip(),
    }
    click.echo("\n" + "\n".join(f"{name + ':':13}{value}" for name, value in lines.items()))
