import os
import signal
import sys
from contextlib import ExitStack
from tempfile import TemporaryDirectory

import click


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), help="Default: PORT, or 8000.")
@click.option(
    "--workers",
    type=click.IntRange(min=1),
    default=1,
    show_default=True,
    help="Processes to run, one for each core. More than one needs REDIS_URL.",
)
def serve(host: str, port: int | None, workers: int) -> None:
    """Run the bridge."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit())  # until there is something to drain
    with ExitStack() as stack:
        if workers > 1:  # prometheus_client reads this as it is imported
            folder = stack.enter_context(TemporaryDirectory(prefix="bridge-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        start(host, port, workers)


def start(host: str, port: int | None, workers: int) -> None:
    from bridge import logs
    from bridge.cli.welcome import welcome
    from bridge.settings import Settings
    from bridge.web.process import Process, raise_file_limit
    from bridge.web.server import listen
    from bridge.web.workers import Workers, check_workers

    logs.configure()
    settings = Settings.load()
    if workers > 1:
        check_workers(settings)
    settings = settings.with_tokens(exposed=host not in ("127.0.0.1", "::1", "localhost"))
    raise_file_limit(settings.max_calls)
    port = settings.port if port is None else port
    with listen(host, port) as trial:  # a port that is taken is reported before the slow part
        shared_port = trial.getsockname()[1]
    if workers == 1:
        Process(settings, host, port).run(lambda *ready: click.echo(welcome(*ready)))
    else:
        sys.exit(Workers(settings, host, shared_port, welcome).run(workers, click.echo))
