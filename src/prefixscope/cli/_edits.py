"""What the commands that take edits have in common."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from prefixscope.whatif.plan import Plan


class TakesEdits(click.Command):
    """Leaves unknown flags among its arguments, because edits apply in the order in which they are given."""

    ignore_unknown_options = True

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from prefixscope.whatif.plan import EDITS

        with formatter.section("Edits, applied in order"):
            rows = [(f"{flag} {edit.metavar}", edit.__doc__ or "") for flag, edit in EDITS.items()]
            formatter.write_dl([*rows, ("--plan FILE", "The edits in a saved plan.")])


words_argument = click.argument(
    "words", nargs=-1, required=True, type=click.Path(readable=False), metavar="LOG... [EDIT]..."
)


def plan_and_logs(words: Sequence[str], best: bool = False) -> tuple["Plan", list[str]]:
    from prefixscope.whatif.plan import split_arguments

    plan, logs = split_arguments(words)
    if not logs:
        raise click.UsageError("Give at least one log.")
    if best and plan:
        raise click.UsageError("--best searches from the log as it was sent; leave out the other edits.")
    return plan, logs
