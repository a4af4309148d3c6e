import os
import resource
from collections import defaultdict

import click
import uvloop

from benchmarks import capacity, first_audio, keys, startup, steady, table, wide
from benchmarks.options import Options
from benchmarks.processes import LOAD_CORE, SERVER_CORE
from benchmarks.servers import PROGRAMS, install_peer

PARTS = {
    "capacity": capacity.measure,
    "steady": steady.measure,
    "first-audio": first_audio.measure,
    "keys": keys.measure,
    "startup": startup.measure,
    "wide": wide.measure,
}
COUNT = click.IntRange(min=1)


@click.command(context_settings={"show_default": True})
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option(
    "--server",
    "servers",
    multiple=True,
    type=click.Choice(list(PROGRAMS)),
    default=list(PROGRAMS),
    help="What `capacity` and `steady` compare.",
)
@click.option("--calls", type=COUNT, help="Calls to hold, or where `capacity` starts its search.")
@click.option("--seconds", type=click.FloatRange(min=1), default=6, help="The steady window.")
@click.option("--repeats", type=COUNT, default=3)
@click.option("--trials", type=COUNT, default=4, help="The most in one search for capacity.")
@click.option("--case", "cases", multiple=True, help="Only the cases of `wide` with this word.")
@click.option(
    "--wrap",
    default="",
    help="A command to run the server under, with absolute paths: 'py-spy record -o /tmp/p.svg --'",
)
def main(parts: tuple[str, ...], **given: object) -> None:
    """Print a table in Markdown, and each trial on stderr. The default is all parts but `wide`."""
    if LOAD_CORE == SERVER_CORE:
        raise click.ClickException("The server and the load need a core each")
    os.sched_setaffinity(0, {LOAD_CORE})
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    if not uvloop.run(
        report(parts or [part for part in PARTS if part != "wide"], Options(**given))
    ):
        raise SystemExit(1)


async def report(parts: list[str], options: Options) -> bool:
    """Print the tables, and say whether every part could be measured."""
    compares = {"capacity", "steady"} & set(parts)
    if compares and not all(PROGRAMS[name].is_bridge for name in options.servers):
        await install_peer()
    tables, complete = defaultdict(list), True
    for part in parts:
        try:
            rows = await PARTS[part](options)
        except Exception as error:  # the other parts took minutes, and are still worth having
            table.progress(f"{part}: {type(error).__name__}: {error}")
            rows, complete = [table.Row(part, "", result="**could not be measured**")], False
        for row in rows:
            tables[type(row)].append(row)
    print(*map(table.markdown, tables.values()), table.setting(), sep="\n\n")
    return complete


if __name__ == "__main__":
    main()
