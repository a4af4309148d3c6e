from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from bridge.calls.flows.model import Flow
    from bridge.calls.flows.problems import Problems


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--mermaid", is_flag=True, help="Draw each flow as a Mermaid flowchart.")
def check(paths: tuple[Path, ...], mermaid: bool) -> None:
    """Find the mistakes in flow files.

    PATHS are files or folders; the default is BRIDGE_FLOWS.
    """
    import asyncio

    from bridge.calls.flows.loader import draft_flow
    from bridge.calls.flows.mermaid import draw
    from bridge.calls.flows.problems import Problems

    reports = [Problems(path) for path in files_to_check(paths)]
    drafts = [(flow, problems) for problems in reports if (flow := draft_flow(problems))]
    try:
        if any(flow.voice_lines for flow, _ in drafts):
            asyncio.run(note_voices(drafts))
    finally:  # a wrong setting must not hide what was found
        for problems in reports:
            for message in problems.messages():
                click.echo(message, err=True)
    for flow, problems in drafts:
        if not problems.found:
            click.echo(draw(flow) if mermaid else f"{flow.path}: ok")
    if any(problems.found for problems in reports):
        raise SystemExit(1)


def files_to_check(paths: tuple[Path, ...]) -> list[Path]:
    from bridge.calls.flows.loader import flow_files
    from bridge.settings import Settings

    if paths:
        files = [file for path in paths for file in (flow_files(path) if path.is_dir() else [path])]
    elif (settings := Settings.load()).flows:
        files = flow_files(settings.flows_path)
    else:
        raise click.UsageError("Name a flow file or a folder, or set BRIDGE_FLOWS.")
    if not files:
        raise click.ClickException("There is no .yaml file to check.")
    return files


async def note_voices(drafts: "list[tuple[Flow, Problems]]") -> None:
    from bridge.calls.flows.checks import note_unknown_voices
    from bridge.settings import Settings
    from bridge.speech.service import CATALOG_SLOTS, open_speech

    voices = [voice for flow, _ in drafts for voice in flow.voice_lines]
    async with open_speech(Settings.load(), voices=voices, slots=CATALOG_SLOTS) as speech:
        for flow, problems in drafts:
            note_unknown_voices(flow, speech.voices.resolve, problems)
