"""Every rule that a finding can have. To add one, add its line and run bin/generate."""
# ruff: noqa: E501

from __future__ import annotations

from typing import Literal, NamedTuple

Severity = Literal["error", "warning", "note"]


class Rule(NamedTuple):
    id: str
    #: Unless the finding or ubunye-ci.yaml says otherwise.
    severity: Severity
    help: str


#: Each group is one table in the docs.
# fmt: off
GROUPS = {
    "config": [
        Rule("plan-fails", "error", "The engine would refuse the write: a mode that the connector lacks, a merge on Parquet, or Spark overwriting files that it reads"),
        Rule("backend-cannot-run", "warning", "The backend cannot serve the real inputs or outputs, such as Delta on pandas, though it could run the sandbox's"),
        Rule("same-destination", "error", "One task overwrites a place that another writes. An overwrite that is upstream of the other's append is allowed"),
        Rule("reads-removed-output", "error", "A task reads a place that nothing writes any more"),
        Rule("plain-credential", "error", "A password, token or key is written in a config, also as a template's default. It is known by its name, its place in a URL, or its form (`ghp_...`, `Bearer ...`)"),
        Rule("now-overwrites", "error", "An output becomes a full overwrite, which deletes the rows it holds"),
        Rule("destination-changed", "warning", "An output's path, table, format or steering variable changes"),
        Rule("write-mode-changed", "warning", "Any other change of `mode` or `replace_where`"),
        Rule("merge-keys-changed", "warning", "`merge_keys` changes"),
        Rule("partitioning-changed", "warning", "`partitionBy` changes"),
        Rule("output-removed", "warning", "A task loses an output"),
        Rule("task-removed", "note", "A task is deleted"),
        Rule("settings-changed", "warning", "The change edits rules, waivers, keys, ignored columns, tolerances or access. It can be raised to `error`, but not lowered"),
        Rule("unused-setting", "warning", "`ubunye-ci.yaml` names a task, output or column that is not there"),
        Rule("no-base", "warning", "There is nothing to compare with, so every task is run once and no data is compared"),
    ],
    "sandbox": [
        Rule("unchecked", "error", "An affected task could not be run or compared. The finding gives the lines to add"),
        Rule("waived", "note", "The same, for a task with a `waiver`"),
        Rule("input-not-compared", "warning", "An input was edited, but one fixture stands in for both versions"),
        Rule("expectation-warned", "warning", "A `warn` expectation is broken. Quarantined rows are a note"),
        Rule("empty-output", "warning", "An output has no rows"),
        Rule("merge-keys", "error", "A merge's keys are missing from the output, or not unique in it"),
        Rule("partition-columns", "error", "`partitionBy` names a column that the output lacks"),
        Rule("duplicate-key", "warning", "A diff key is not unique, so rows were not matched by it"),
        Rule("data-changed-without-version", "error", "An edited task's data or schema changed, and its `VERSION` was not raised. Edited means its code, config, shared modules, settings or requirements"),
        Rule("data-changed", "note", "Data changed with a higher `VERSION`, or only because inputs or fixtures did"),
        Rule("newly-unstable", "error", "A column, key or row count was the same on every run of the base, and now is not"),
        Rule("unstable-columns", "note", "Columns that differ between two runs of the base, or are new and do, were left out"),
        Rule("not-comparable", "warning", "The base's keys or row count vary between runs, or the base lacks an input"),
        Rule("base-fails", "note", "The base does not run. The change may be the fix"),
    ],
    "export": [
        Rule("export-stale", "error", "A checked-in file differs from the export"),
        Rule("export-missing", "error", "An export is not checked in"),
        Rule("export-orphaned", "error", "A checked-in file is no longer exported. A warning while writing with `-o`"),
        Rule("invalid-orchestration", "error", "A field of the section cannot be used"),
        Rule("invalid-schedule", "error", "The schedule is not valid, or the target cannot say it"),
        Rule("invalid-export-settings", "error", "A value under `exports` cannot be used"),
        Rule("secret-in-export", "error", "The export or its archive would hold a secret, known as for `plain-credential`. Use `secret://`"),
        Rule("export-group-conflict", "error", "The tasks of one job disagree"),
        Rule("export-unsupported", "error", "The target cannot do what the task needs"),
        Rule("export-edge-not-kept", "warning", "A job will not wait for a task that feeds it"),
        Rule("export-needs-environment", "warning", "Nothing gives a Databricks job a variable that it needs"),
        Rule("export-unused-field", "warning", "The target has no use for a field"),
        Rule("export-not-carried", "warning", "A part of the task does not carry over. A note where nothing is lost"),
        Rule("export-literal-text", "warning", "An owner, tag or description with `{{` is kept as written"),
        Rule("export-tag-changed", "warning", "A tag was changed to fit Databricks"),
        Rule("export-own-date", "warning", "The job works out `dt` for itself. A note when `--dt` was given"),
        Rule("schedule-meets-clock-change", "warning", "Daylight saving skips or repeats a scheduled hour"),
        Rule("export-no-retries", "note", "`side_effects` overrides `retries`"),
    ],
    "deploy": [
        Rule("unexpected-release", "error", "The content is not the release of `--expect-release`"),
        Rule("export-default-destination", "warning", "An unset variable's default decides where an output lands"),
        Rule("export-no-record-store", "warning", "Run records would stay on the worker: there is no store, or it is a relative folder, or a table for a task without Spark"),
        Rule("export-ignored-variable", "warning", "`UBUNYE_MODE` is set, and is not read. Pass `--mode`"),
        Rule("export-needs-engine", "warning", "A Spark pipeline needs ubunye-engine installed"),
        Rule("export-partial-bundle", "warning", "Deploying this bundle would delete the other jobs"),
        Rule("export-nothing", "warning", "No selected task has a target"),
        Rule("export-bundle-name", "note", "The bundle has the default name"),
        Rule("export-own-file-kept", "note", "Your own databricks.yml or definitions.py was left alone"),
    ],
    "task": [
        Rule("invalid-config", "error", "config.yaml does not load, or the engine's schema refuses it"),
        Rule("unknown-mode", "error", "The config has profiles, and none for the mode"),
        Rule("missing-variable", "error", "The config needs a variable that the call, or an exported job, does not have"),
        Rule("missing-jar", "error", "Spark lacks a jar that the task needs"),
        Rule("lfs-pointer", "error", "An input or fixture is a Git LFS pointer, and not the data"),
        Rule("invalid-script", "error", "A `before` or `after` script cannot be read or rendered"),
        Rule("script-failed", "error", "A `before` or `after` script raised an error"),
        Rule("catalog-vanishes", "error", "A table would be written to a catalog that ends with the CI's or the job's machine"),
        Rule("task-failed", "error", "Reading, transforming or writing raised an error"),
        Rule("expectation-failed", "error", "An expectation that must hold is broken"),
        Rule("timeout", "error", "The task ran longer than its `timeout`"),
        Rule("worker-failed", "error", "The task's process could not start or serve it"),
        Rule("worker-died", "error", "The task's process ended while it ran"),
    ],
    "run": [
        Rule("no-deploy-target", "warning", "`ubunye-ci.yaml` has deploy targets, and none applies"),
        Rule("local-tables", "note", "The tables are in the local catalog"),
        Rule("ignores-dt", "warning", "A backfill repeats a task that does not depend on `dt`"),
        Rule("input-overwritten", "error", "An input holds the rows of another date"),
        Rule("input-unchecked", "warning", "The store cannot say for which date an input was written"),
        Rule("resumes-rerun", "note", "The call that `--resume` goes on with had `--rerun`"),
        Rule("nothing-to-resume", "note", "`--resume` found no earlier attempt, so every task runs"),
        Rule("batch-finished", "error", "The batch was already appended"),
        Rule("batch-busy", "error", "Another run is at work on the batch"),
        Rule("batch-unknown", "error", "An earlier append was interrupted, and must be settled"),
        Rule("batch-unclear", "error", "There is no telling whether an earlier append is this batch, or whether its rows are still there"),
        Rule("batch-stale", "error", "The batch was appended, and its inputs have changed since"),
        Rule("batch-doubled", "error", "An output holds the batch twice"),
        Rule("batch-kept", "error", "`--rerun` cannot take back the rows that were appended"),
        Rule("batch-unmatched", "error", "`--rerun` found no batch to replace, but rows of a like one"),
        Rule("batch-unguarded", "error", "A retry has no lasting store to say what was appended"),
        Rule("batch-partly-done", "warning", "Some outputs hold the batch, and were left as they are"),
        Rule("batch-old-code", "warning", "The batch was appended by code that has changed since"),
        Rule("batch-alike", "warning", "An output holds rows of a like batch, and they stay"),
        Rule("batch-not-replaced", "warning", "`--rerun` found no record of the batch, so its rows were appended"),
        Rule("batch-not-noted", "warning", "The append could not be noted in the store"),
        Rule("no-lasting-store", "warning", "Nothing tells another runner that the batch was appended"),
        Rule("store-unusable", "error", "An appending task cannot use its record store"),
        Rule("store-forgets", "warning", "The record table will not outlast the Spark session"),
        Rule("store-fallback", "warning", "Records went to the fallback store"),
        Rule("store-failed", "warning", "Records reached no store. An error when no result folder keeps them either"),
        Rule("release-unread", "warning", "The release cannot be read or built, so attempts are not tied to one"),
        Rule("evidence-unwritten", "warning", "The evidence files could not be written"),
        Rule("collector-failed", "warning", "A telemetry collector did not take the data"),
    ],
    "evidence": [
        Rule("correlation-mismatch", "error", "The id does not recompute, or names another task or pack"),
        Rule("other-release", "error", "The job was given the `release.json` of another release"),
        Rule("other-deployment", "error", "The job was given that of another deployment, or ran the task in another mode than the exported one. Letter case does not count"),
        Rule("task-not-released", "error", "The release does not hold the task"),
        Rule("pack-differs", "error", "A file on the worker was changed or removed, or one was added that the pack would now hold: Python or SQL in the task's folder, a module or `__init__.py` that its imports reach, or a nearer `ubunye-ci.yaml`"),
        Rule("record-altered", "error", "The record does not match its digest"),
        Rule("record-damaged", "error", "The record cannot be read, or was deleted without its `.sha256`"),
        Rule("release-altered", "error", "An id in `release.json` does not recompute"),
        Rule("digest-missing", "warning", "The attempt is still running or was killed, or the digest was lost"),
        Rule("pod-uid-missing", "warning", "`KUBERNETES_SERVICE_HOST` was set, and `UBUNYE_POD_UID` was not"),
        Rule("release-missing", "warning", "The job had no readable release"),
        Rule("correlation-missing", "warning", "The record has no correlation"),
        Rule("run-missing", "warning", "The record has no run id"),
        Rule("pack-missing", "warning", "The code on the worker was not hashed"),
        Rule("no-records", "warning", "There is nothing to judge"),
    ],
    "merge": [
        Rule("shard-missing", "error", "A shard has no result for these inputs, or none for one of the dates"),
        Rule("shards-disagree", "error", "The shards divided the tasks differently. Setting a variable that a path depends on can do that: run every shard again"),
        Rule("result-incomplete", "error", "A record, log or export that a report names is missing, or a record was altered"),
        Rule("merged-different-calls", "warning", "A task ran in two matrix legs, or with another mode, deploy target, backend or variables. Neither run replaces the other, and the worse one counts"),
    ],
    "call": [
        Rule("wrong-call", "error", "A flag, a CI input or `ubunye-ci.yaml` is wrong. The exit code is 2"),
        Rule("not-done", "error", "The work could not be done, for the reason given"),
        Rule("cancelled", "error", "The call was cancelled, or was killed and left `unfinished.json` in place of its report"),
        Rule("internal-error", "error", "ubunye-ci itself crashed. The finding holds the traceback"),
        Rule("ci", "warning", "A comment, output or summary could not be published. It is shown in the log only"),
    ],
}
# fmt: on
RULES = {rule.id: rule for group in GROUPS.values() for rule in group}
#: Those that `check` reports, and whose severity ubunye-ci.yaml may set.
ADJUSTABLE = [rule.id for group in ("config", "sandbox", "export") for rule in GROUPS[group]]
