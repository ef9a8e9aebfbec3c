"""`ubunye-ci evidence`"""

from __future__ import annotations

from functools import partial
from typing import Any

import click

from ubunye_ci.cli import options as flags


@click.command("evidence")
@click.argument("records", metavar="RECORDS_DIR", callback=flags.trimmed)
@flags.text("--release", metavar="FILE", required=True, help="The release.json that was deployed.")
@click.option(
    "--policy",
    type=click.Choice(["advisory", "release"], case_sensitive=False),
    default="release",
    show_default=True,
    help="Whether a missing observation warns or blocks.",
)
@flags.text("--expect-release", metavar="ID", help="Fail unless the release has this id.")
@flags.text("--since", metavar="TIME", help="Only attempts that began at or after this time.")
@flags.text("--deploy-target", metavar="NAME", help="Reach the store with this target's settings.")
@flags.texts("--requirements", metavar="FILE", help="What the store's URL needs, such as gcsfs.")
@flags.out
def command(out: str | None, **options: Any) -> int:
    """Join the run records in a folder, URL or table to a release, and judge them."""
    from ubunye_ci.commands.evidence import judge
    from ubunye_ci.commands.session import run_command

    work = partial(judge, **options)
    return run_command("evidence", work, out=out, inputs=[options["records"], options["release"]])
