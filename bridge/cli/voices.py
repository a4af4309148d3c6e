import click


@click.command()
def voices() -> None:
    """List the voices that the bridge can speak with."""
    import asyncio
    import logging

    from bridge import logs

    logs.configure(logging.WARNING)
    asyncio.run(show_voices())


async def show_voices() -> None:
    from bridge.settings import Settings
    from bridge.speech.service import CATALOG_SLOTS, open_speech

    async with open_speech(Settings.load(), slots=CATALOG_SLOTS) as speech:
        default = speech.voices.resolve().voice
        for name, voice in speech.voices.listing().items():
            note = "default" if voice == default else ""
            click.echo(f"{name:26} {voice!s:32} {voice.locale:6} {note}".rstrip())
        for name, engine in speech.engines.items():
            if engine.catalog is None:
                click.echo(f"{name} can't be reached, so its voices may be missing.", err=True)
