"""`ubunye-ci ci`: what the action, the templates and the Azure task call."""

from __future__ import annotations

import importlib
import os

import click

from ubunye_ci import cli, platforms
from ubunye_ci.core.errors import UsageError
from ubunye_ci.platforms import arguments
from ubunye_ci.platforms.inputs import COMMANDS


@click.command("ci")
def command() -> int:
    """Run the command that the UBUNYE_CI_INPUT_* variables describe."""
    platform = platforms.enter()
    given = platform.inputs
    typed = given.get("command", "check").strip().lower()
    name = typed if typed in COMMANDS else "ci"
    if name != "comment":  # which has no result of its own
        platform.begin(name)
    try:
        arguments.command_name(given)
        _enter_folder(given.get("working-directory", ".").strip())
        chosen = importlib.import_module(f"{cli.__name__}.{name}").command
        line = arguments.command_line(name, chosen, given)
    except UsageError as error:
        return _refuse(name, error)
    if "base" not in given and (name == "check" or "--changed" in line):
        platform.look_up_base()
    return cli.invoke([name, *line])


def _enter_folder(folder: str) -> None:
    try:
        os.chdir(folder)
    except OSError as error:
        raise UsageError(
            f"The input 'working-directory' is '{folder}': {error.strerror}. "
            f"It is relative to {os.getcwd()}."
        ) from None


def _refuse(name: str, error: UsageError) -> int:
    """End as any wrong call does: with an annotation, a report and exit code 2."""
    from ubunye_ci.commands import session

    def work(call: session.Session) -> None:
        call.comment = False  # with no scope known, it would not replace the right comment
        raise error

    return session.run_command(name, work, writes_result=name != "comment")
