import click


@click.command()
@click.option("--live", is_flag=True, help="Also speak, to prove each key and measure Kova.")
@click.option("-y", "--yes", is_flag=True, help="Spend those characters without asking.")
@click.option(
    "--idle-s",
    type=click.IntRange(1, 3600),
    default=60,
    show_default=True,
    help="How long --live watches an idle socket.",
)
def doctor(live: bool, yes: bool, idle_s: int) -> None:
    """Find what is wrong, and say how to fix it.

    Run it where the bridge runs. It spends no characters without --live.
    """
    import asyncio
    import logging

    from bridge import logs
    from bridge.cli.checkup.configuration import check_settings
    from bridge.cli.checkup.examination import examine
    from bridge.cli.checkup.report import Report
    from bridge.cli.checkup.trial import Trial

    logs.configure(logging.CRITICAL)  # the report says it better
    report = Report(click.echo)
    if settings := check_settings(report):
        trial = Trial(idle_s=idle_s)
        if live:
            click.echo(f"\n{trial.estimate(settings)}")
            live = yes or click.confirm("Spend them?")
        asyncio.run(examine(settings, report, trial if live else None))
    report.conclude()
    if report.problems:
        raise SystemExit(1)
