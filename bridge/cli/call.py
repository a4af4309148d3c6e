from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from bridge.twilio.phone import Phone, Recording

LONGEST_S = 600


@click.command()
@click.argument("text", required=False)
@click.option("--flow", help="Call this flow.")
@click.option("--app", help="Call this app.")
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
    voice: str | None,
    keys: str,
    url: str | None,
    output: Path | None,
) -> None:
    """Dial a running bridge as Twilio does, and report what a caller would hear."""
    import asyncio

    from bridge.settings import Settings, origin
    from bridge.twilio.phone import Phone

    query = {name: value for name, value in (("say", text), ("flow", flow), ("app", app)) if value}
    if len(query) != 1:
        raise click.UsageError("Give exactly one of TEXT, --flow and --app.")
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
    if recording.gaps or recording.rejected or recording.ending in ("apology", "refused"):
        raise SystemExit(1)


async def dial(phone: "Phone", query: dict[str, str], keys: str) -> "Recording":
    import aiohttp

    recording = await phone.call(query, keys, longest_s=LONGEST_S)
    if recording.ending == "refused" and not recording.streams:
        hint = "" if "HTTP" in recording.detail else ". Is `bridge serve` running?"
        raise click.ClickException(f"The call was not answered: {recording.detail}{hint}")
    async with (
        aiohttp.ClientSession(headers={"authorization": f"Bearer {phone.admin_token}"}) as session,
        session.get(f"{phone.base_url}/v1/calls/{recording.sid}") as response,
    ):
        timeline = (await response.json())["timeline"] if response.ok else []
    for event in timeline:
        match event:
            case {"event": "said"}:
                cut = " [interrupted]" if event.get("interrupted") else ""
                click.echo(f"bridge: {event.get('heard', '[secret]')}{cut}")
            case {"event": "played"}:
                click.echo("bridge: [a recording]")
            case {"event": "key"}:
                click.echo(f"caller: {event.get('key', '[secret]')}")
            case {"event": "error" | "failover"}:
                click.echo(f"[{event['event']}: {event.get('detail')}]")
    return recording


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
