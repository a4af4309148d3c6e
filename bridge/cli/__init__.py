"""The `bridge` command. Each command imports its work when it runs, so that `--help` is instant."""

import importlib
from typing import Any

import click

from bridge.errors import BridgeError

COMMANDS = ("serve", "say", "call", "voices", "prompts", "check", "doctor")


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(
            importlib.import_module(f"bridge.cli.{cmd_name}"), cmd_name
        )
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BridgeError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="telephony-bridge")
def main() -> None:
    """Put a text-to-speech voice on phone lines."""
