import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from bridge.speech.encoding import Output

AHEAD = 3  # sentences
DUE_S = 5  # nobody is listening yet, so the chosen voice gets this long before its fallback


@click.command()
@click.argument("text")
@click.option(
    "-o",
    "--output",
    "path",
    type=click.Path(dir_okay=False, path_type=Path),
    default="out.wav",
    show_default=True,
    help="A .wav, .mp3, .opus, .pcm, .ulaw, .alaw, .sln or .sln16 file.",
)
@click.option("--voice", help="Default: BRIDGE_VOICE.")
@click.option("--rate", type=click.IntRange(8_000, 48_000), help="In Hz. Default: 24000.")
@click.option("--dry-run", is_flag=True, help="Print what the engine would get, and stop.")
def say(text: str, path: Path, voice: str | None, rate: int | None, dry_run: bool) -> None:
    """Speak TEXT into a file. With - as TEXT, read standard input."""
    import asyncio
    import logging

    from bridge import limits, logs
    from bridge.speech.script import check_length

    logs.configure(logging.WARNING)
    if text == "-":
        try:
            text = click.open_file("-", encoding="utf-8-sig").read(limits.TEXT_CHARS + 1)
        except UnicodeDecodeError:
            raise click.ClickException("Standard input is not UTF-8 text.") from None
    check_length(len(text))
    if dry_run:
        asyncio.run(show(text, voice))
    else:
        asyncio.run(record(text, voice, output_for(path, rate), path.resolve()))


def output_for(path: Path, rate: int | None) -> "Output":
    from bridge.speech.encoding import Output
    from bridge.speech.files import HEADERLESS

    wanted = rate or 24_000
    outputs = {
        "wav": Output("wav", wanted),
        "mp3": Output("mp3", wanted, kbps=128),
        "opus": Output("opus", wanted, kbps=64),
        "pcm": Output("raw", wanted),
        **HEADERLESS,
    }
    if (output := outputs.get(path.suffix[1:].lower())) is None:
        raise click.UsageError(f"The file's name must end in one of .{', .'.join(outputs)}.")
    if rate not in (None, output.format.rate):
        nearest = output.format.rate
        raise click.UsageError(
            f"A {path.suffix} file can't be {rate} Hz. The nearest is {nearest}."
        )
    return output


async def show(text: str, voice: str | None) -> None:
    from bridge.settings import Settings
    from bridge.speech.service import CATALOG_SLOTS, open_speech
    from bridge.text import Pause

    async with open_speech(Settings.load(), voices=[voice], slots=CATALOG_SLOTS) as speech:
        for segment in speech.segments(text, speech.voices.resolve(voice)):
            if isinstance(segment, Pause):
                click.echo(f"[pause {segment.seconds:g} s]")
            else:
                click.echo(segment.text)


async def record(text: str, voice: str | None, output: "Output", path: Path) -> None:
    from contextlib import aclosing

    from bridge.settings import Settings
    from bridge.speech.encoding import Encoders
    from bridge.speech.files import replacing
    from bridge.speech.service import open_speech, warm_up
    from bridge.tasks import now

    with replacing(path) as file:  # first, so that a bad path costs nothing
        async with (
            open_speech(Settings.load(), voices=[voice]) as speech,
            aclosing(Encoders()) as encoders,
        ):
            speaker = speech.voices.resolve(voice)
            await warm_up(speech, [speaker.voice], progress=sys.stderr.isatty())
            narration = speech.narrate(text, speaker, output.format, "command")
            await encoders.write(narration.clip(due=now() + DUE_S, ahead=AHEAD), output, file)
    if narration.fell_back:
        warning = (
            f"WARNING: {speaker.voice} failed, so {speaker.fallback} spoke some or all of this."
        )
        click.secho(warning, fg="red", bold=True, err=True)
    click.echo(f"Wrote {path}" + ("" if narration.fell_back else f", spoken by {speaker.voice}"))
