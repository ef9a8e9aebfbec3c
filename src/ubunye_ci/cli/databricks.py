"""`ubunye-ci-databricks`: what an exported Databricks job starts.

Its arguments are all `--name=value`. Each `--run` is one word for `ubunye-ci run`, and names that
it does not know are passed over, since Databricks may add the job's other parameters.
"""

from __future__ import annotations

import os
import sys
from datetime import datetime, timedelta
from urllib.parse import unquote
from zoneinfo import ZoneInfo

from ubunye_ci import cli
from ubunye_ci.core.errors import Failure, UsageError
from ubunye_ci.exports.targets.databricks import FLAGS
from ubunye_ci.identity.databricks import hand_over


def main() -> None:
    """Returns on success and raises on failure: Databricks may count any exit as a failure."""
    pairs = [word.removeprefix("--").partition("=")[::2] for word in sys.argv[1:]]
    words = [unquote(value, errors="surrogateescape") for name, value in pairs if name == "run"]
    # Databricks passes on a reference that it does not know as the text it was written in.
    given = {name: value.strip() for name, value in pairs if value.strip() and "{{" not in value}
    folder = given.get("folder")
    if not words or not folder:
        raise UsageError("This is started by the jobs that `ubunye-ci export databricks` writes.")
    if folder.startswith(("/Users/", "/Shared/", "/Repos/")) and not os.path.isdir(folder):
        folder = f"/Workspace{folder}"  # older bundles give a workspace path without its mount
    if not os.path.isdir(folder):
        raise Failure(
            f"The code is not in {folder}. Deploy it there, or set exports.worker_folder (for a "
            "bundle, exports.bundle_folder) in ubunye-ci.yaml and export again."
        )
    hand_over(given)
    previous = os.getcwd()
    os.chdir(folder)
    try:
        code = cli.invoke(["run", "--in-process", "--temporary-out", *words, *_flags(given, words)])
    finally:
        os.chdir(previous)
    if code:
        raise Failure(
            f"ubunye-ci run ended with exit code {code}. The cause is in the output above."
        )


def _flags(given: dict[str, str], words: list[str]) -> list[str]:
    """They come last, so a job parameter beats the value that was exported."""
    flags = {flag: given.get(name) for name, flag in FLAGS.items()}
    flags["--dt"] = given.get("dt") or _due_date(given)
    if "apply_target" in given:
        flags["--deploy-target"] = given.get("deploy_target")
        if not flags["--deploy-target"]:
            raise Failure(
                "The job parameter deploy_target is empty. Deploy the job with its bundle."
            )
    if "--release" not in words and os.path.isfile("release.json"):
        flags["--release"] = "release.json"
    return [word for flag, value in flags.items() if value for word in (flag, value)]


def _due_date(given: dict[str, str]) -> str:
    """From the job run's own time, never the clock's, so that a retry has the same date."""
    stamps = (given.get(name, "") for name in ("triggered", "started"))
    stamp = next((int(text) for text in stamps if text.isdecimal() and int(text)), None)
    if stamp is None:
        raise Failure("Databricks did not say when this run was due. Set the job parameter dt.")
    due = datetime.fromtimestamp(stamp / 1000, ZoneInfo(given.get("timezone", "UTC")))
    return str(due.date() + timedelta(days=int(given.get("dt_offset", "0"))))
