import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from bridge.prompts.batch import Report
    from bridge.prompts.folder import Folder
    from bridge.prompts.lists import Prompt
    from bridge.settings import Settings

MOST_SHOWN = 10


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "-o", "--output", "path", type=click.Path(file_okay=False, path_type=Path), required=True
)
@click.option(
    "-f",
    "--format",
    "asked",
    multiple=True,
    default=["wav"],
    help="One or more of wav (8 kHz PCM, the default), 16k-wav, ulaw-wav, alaw-wav, mp3, ulaw,"
    " alaw, sln and sln16.",
)
@click.option("--voice", help="For prompts that name none. Default: BRIDGE_VOICE.")
@click.option("--links", is_flag=True, help="Publish each prompt for <Play>, and print its URL.")
@click.option("--overwrite", is_flag=True, help="Also replace files that were not made here.")
def prompts(
    file: Path, path: Path, asked: tuple[str, ...], voice: str | None, links: bool, overwrite: bool
) -> None:
    """Render a list of prompts to audio files.

    FILE is a CSV or YAML list of names and texts, or a flow.
    """
    import asyncio
    import logging

    from bridge import logs
    from bridge.prompts.folder import Folder
    from bridge.prompts.lists import read_prompts
    from bridge.settings import Settings

    logs.configure(logging.ERROR)
    formats, listed, settings = formats_in(asked), read_prompts(file), Settings.load()
    folder = Folder(path, overwrite=overwrite)
    report = asyncio.run(render(settings, listed, voice, folder, formats, links))
    show_links(report, listed, settings)
    show_outcome(report, path)
    if report.failures:
        raise SystemExit(1)


def formats_in(asked: tuple[str, ...]) -> list[str]:
    from bridge.prompts.batch import FORMATS, extension

    chosen: dict[str, str] = {}
    for word in ",".join(asked).lower().split(","):
        if (format := word.strip(" .")) not in FORMATS:
            raise click.UsageError(f"Unknown format {format!r}. Formats: {', '.join(FORMATS)}")
        if (other := chosen.setdefault(extension(format), format)) != format:
            raise click.UsageError(
                f"{other} and {format} have the same extension: render them to two folders,"
                " which costs no more."
            )
    return list(chosen.values())


async def render(
    settings: "Settings",
    listed: "list[Prompt]",
    voice: str | None,
    folder: "Folder",
    formats: list[str],
    links: bool,
) -> "Report":
    from contextlib import aclosing

    from bridge.engines.kova import SLOTS
    from bridge.prompts.batch import Batch
    from bridge.speech.encoding import Encoders
    from bridge.speech.links import Links
    from bridge.speech.service import open_speech, warm_up
    from bridge.store.opening import open_store

    names = {prompt: prompt.voice or voice for prompt in listed}
    async with (
        aclosing(await open_store(settings)) as store,
        open_speech(settings, voices=set(names.values()), slots=SLOTS, store=store) as speech,
        aclosing(Encoders()) as encoders,
    ):
        voices = {prompt: speech.voices.resolve(name).voice for prompt, name in names.items()}
        await warm_up(speech, voices.values(), progress=sys.stderr.isatty())
        batch = Batch(speech, encoders, folder, formats, Links(store) if links else None)
        with click.progressbar(
            length=len(listed), show_pos=True, file=sys.stderr, hidden=not sys.stderr.isatty()
        ) as bar:
            return await batch.run(voices, lambda: bar.update(1))


def show_links(report: "Report", listed: "list[Prompt]", settings: "Settings") -> None:
    from bridge.speech.links import PATH

    origin = settings.public_url or f"http://127.0.0.1:{settings.port}"
    for prompt in listed:
        if name := report.links.get(prompt.name):
            click.echo(f"{prompt.name}\t{origin}{PATH.format(name=name)}")
    if report.links and not settings.public_url:
        click.echo("Set BRIDGE_PUBLIC_URL for links that Twilio can reach.", err=True)


def show_outcome(report: "Report", path: Path) -> None:
    by_cause: dict[str, list[str]] = {}
    for name, cause in report.failures.items():
        by_cause.setdefault(cause, []).append(name)
    for cause, names in by_cause.items():
        click.secho(f"{some_of(names)}: {cause}", fg="red", err=True)
    if report.outdated:
        click.echo(f"Left from earlier runs, and out of date: {some_of(report.outdated)}", err=True)
    counts = f"{report.written} written, {report.unchanged} unchanged"
    click.echo(f"{path}: {counts}, {len(report.failures)} failed", err=True)


def some_of(names: list[str]) -> str:
    more = len(names) - MOST_SHOWN
    return ", ".join(sorted(names)[:MOST_SHOWN]) + (f" and {more} more" if more > 0 else "")
