"""`ubunye-ci settle`"""

from __future__ import annotations

from functools import partial
from typing import Any

import click

from ubunye_ci.cli import options as flags


@click.command("settle")
@click.argument("reference")
@flags.texts("--written", metavar="OUTPUT", help="It holds all of that run's rows.")
@flags.texts("--not-written", metavar="OUTPUT", help="It holds none of that run's rows.")
@flags.text("--reason", metavar="TEXT", help="How you know; kept in the store.")
@flags.run_records
@flags.text("--deploy-target", metavar="NAME", help="Use this target's store and settings.")
@flags.texts("--requirements", metavar="FILE", help="What the store's URL needs, such as gcsfs.")
def command(**options: Any) -> int:
    """Record whether an interrupted append was written. The failed run printed REFERENCE."""
    from ubunye_ci.commands.session import run_command
    from ubunye_ci.commands.settle import settle

    return run_command("settle", partial(settle, **options), writes_result=False)
