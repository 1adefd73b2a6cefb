"""The command line. Each command is the `command` of the module with its name, imported when it is used."""

import importlib
import io
import pkgutil
import sys
from typing import Any

import click

from prefixscope.errors import InputError

DEFAULT_COMMAND = "explore"


class Refusal(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        named = args and args[0] in (*self.list_commands(ctx), "-h", "--help", "--version")
        return super().parse_args(ctx, args if named or ctx.resilient_parsing else [DEFAULT_COMMAND, *args])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            from prefixscope.prompts.inert import inert_line

            raise Refusal(inert_line(str(error))) from None
        except OSError as error:
            if isinstance(error, BrokenPipeError):  # click ends quietly on it
                raise
            raise Refusal(error.strerror or type(error).__name__) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="prefixscope")
def main() -> None:
    """See where an LLM prompt cache breaks, what it costs, and what another layout would save.

    `prefixscope LOG...` opens the explorer. To try it without a log, run `prefixscope demo`.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # a redirected stream on Windows is not UTF-8 by itself
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
