"""`ubunye-ci export`"""

from __future__ import annotations

from typing import Any

import click

from ubunye_ci.cli import options as flags
from ubunye_ci.commands.options import Options


@click.command("export")
@click.argument("target", required=False, callback=flags.trimmed)
@flags.selection
@flags.text("-o", "--output", metavar="PATH", help="Also write to this folder, or one job's file.")
@click.option("--verify", is_flag=True, help="Compare with -o, or the checked-in exports.")
@click.option("--update", is_flag=True, help="Rewrite the exports that are checked in.")
@click.option("--prune", is_flag=True, help="Remove from -o the jobs that are no longer exported.")
@flags.text(
    "--group",
    is_flag=False,
    flag_value="usecase",
    metavar="[usecase|task]",
    help="One job per use case, or per task.",
)
@flags.text("--worker-folder", metavar="PATH", help="Where workers have the current folder.")
@flags.text("--install", metavar="WHERE", help="A git tag, git URL or wheel of ubunye-ci.")
@flags.text("--operator", metavar="[bash|kubernetes]", help="How Airflow starts a task.")
@flags.text("--image", metavar="NAME", help="The container image of a Kubernetes pod.")
@click.option("--archive", is_flag=True, help="Add code.zip, the code that the tasks use.")
@flags.text("--expect-release", metavar="ID", help="Fail unless the content has this release id.")
@flags.run_records
@flags.run_records_fallback
@flags.out
def command(options: Options, out: str | None, **given: Any) -> int:
    """Write tasks as jobs for an orchestrator.

    TARGET is airflow, databricks, spark-pipeline, prefect or dagster. With none, each task goes
    to its ORCHESTRATION.type.
    """
    from ubunye_ci.commands.export import ExportFlags, export
    from ubunye_ci.commands.session import run_command

    wanted = ExportFlags(options, **given)
    return run_command("export", lambda s: export(s, wanted), out=out, inputs=[wanted.output])
