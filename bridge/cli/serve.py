import click


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), help="Default: PORT, or 8000.")
def serve(host: str, port: int | None) -> None:
    """Run the bridge."""
    from bridge import logs
    from bridge.cli.welcome import welcome
    from bridge.settings import Settings
    from bridge.web.process import run
    from bridge.web.server import listen

    logs.configure()
    settings = Settings.load().with_tokens()
    listener = listen(host, settings.port if port is None else port)
    run(settings, listener, on_ready=lambda services: click.echo(welcome(services, listener)))
