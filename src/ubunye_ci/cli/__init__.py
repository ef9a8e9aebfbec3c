"""The command line. Each command is a module here, imported only when it is called."""

from __future__ import annotations

import gc
import importlib
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from ubunye_ci import __version__
from ubunye_ci.core.errors import CANCELLED, Failure, did_you_mean

COMMANDS = {
    "run": "Run tasks in dependency order and record each attempt.",
    "check": "Show what a change does to the data and the exports.",
    "export": "Write tasks as jobs for an orchestrator.",
    "list": "Print the selected tasks, and why.",
    "fixture": "Capture a task's live input as a fixture for `check`.",
    "evidence": "Join run records to a release and judge them.",
    "trace": "Find the runs, deploys and commits that wrote a table.",
    "settle": "Record whether an interrupted append was written.",
    "merge": "Join the results of shards and attempts.",
    "init": "Write the CI file for this repository.",
}
#: Called by the CI wrappers, not typed by people.
_UNLISTED = ("ci", "comment")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        name = cmd_name.lower()
        if name not in (*COMMANDS, *_UNLISTED):
            ctx.fail(f"There is no command '{cmd_name}'.{did_you_mean(name, COMMANDS)}")
        command: click.Command = importlib.import_module(f"{__name__}.{name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="ubunye-ci")
def _group() -> None:
    """Run, export and review Ubunye data pipelines."""


def invoke(arguments: Sequence[str]) -> int:
    """Run one command in this process and give its exit code."""
    try:
        return int(_group.main(arguments, "ubunye-ci", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except Failure as failure:
        print(f"error: {failure}", file=sys.stderr)
        return failure.exit_code
    except click.Abort:
        print(f"error: {CANCELLED}", file=sys.stderr)
        return 1


def main() -> NoReturn:
    gc.set_threshold(100_000)  # nearly all that a call builds lives to its end
    code = invoke(sys.argv[1:])
    gc.freeze()  # spares the collection at exit
    sys.exit(code)
