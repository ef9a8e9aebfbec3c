"""The flags that several commands share."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import click

from ubunye_ci.commands.options import Options

Handler = Callable[..., int]


def trimmed(_context: click.Context, _parameter: click.Parameter, value: Any) -> Any:
    """An empty value is unset, which is how a CI passes one that is missing."""
    if isinstance(value, tuple):
        return tuple(filter(None, (item.strip() for item in value)))
    return (value.strip() or None) if isinstance(value, str) else value


def _shard(_context: click.Context, _parameter: click.Parameter, value: str | None) -> Any:
    if not (value or "").strip():
        return None
    found = re.fullmatch(r"\s*(\d{1,9})\s*(?:/|of)\s*(\d{1,9})\s*", value or "")
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise click.BadParameter(f"'{value}' is not I/N with I from 1 to N, such as 2/4.")
    return int(found[1]), int(found[2])


text = functools.partial(click.option, callback=trimmed)
texts = functools.partial(text, multiple=True)

_SHARED = [
    texts(
        "-d",
        "--dir",
        "--usecase-dir",
        "dirs",
        metavar="DIR",
        help="A pipelines folder. Default: search the current folder.",
    ),
    texts("-u", "--usecase", "usecases", metavar="NAME", help="Only this use case."),
    texts("-p", "--package", "packages", metavar="NAME", help="Only this package."),
    texts(
        "-t",
        "--task",
        "--tasks",
        "--task-list",
        "tasks",
        metavar="NAME",
        help="A task's name, id or glob.",
    ),
    texts("-c", "--config", "configs", metavar="FILE", help="The task with this config.yaml."),
    click.option(
        "--changed", is_flag=True, help="Only what differs from the base, and all downstream."
    ),
    click.option("--all", "everything", is_flag=True, help="Changed or not."),
    text("--base", metavar="REF", help="What --changed compares with. Default: from the CI event."),
    click.option("--shard", metavar="I/N", callback=_shard, help="Only part I of N."),
    text("-m", "--mode", "--profile", metavar="NAME", help="The config's profile. Default: DEV."),
    text(
        "-dt",
        "--dt",
        "--data-timestamp",
        metavar="DATE",
        help="A date, today, yesterday, or FIRST..LAST.",
    ),
    text(
        "-dtf",
        "--dtf",
        "--data-timestamp-format",
        metavar="FORMAT",
        help="Passed to configs as dtf.",
    ),
    click.option(
        "--var", "variables", multiple=True, metavar="NAME=VALUE", help="A template variable."
    ),
    text("--backend", metavar="NAME", help="spark (the default) or pandas."),
    text("--deploy-target", metavar="NAME", help="Apply this target from ubunye-ci.yaml."),
    texts("--requirements", metavar="FILE", help="A requirements file or specifier for the tasks."),
]

out = text("--out", metavar="DIR", help="The result folder. Default: ubunye-out.")
jobs = click.option(
    "-j",
    "--jobs",
    type=click.IntRange(1, 256),
    metavar="N",
    help="Tasks to run at once. Default: one per core.",
)
run_records = text("--run-records", metavar="WHERE", help="A folder, URL or table for run records.")
run_records_fallback = text(
    "--run-records-fallback", metavar="WHERE", help="Used when that cannot be written."
)


def selection(handler: Handler) -> Handler:
    """Add the shared flags to a command, which gets them as one first argument."""

    @functools.wraps(handler)
    def gather(**given: Any) -> int:
        return handler(Options(**{f.name: given.pop(f.name) for f in fields(Options)}), **given)

    return functools.reduce(lambda inner, add: add(inner), reversed(_SHARED), gather)
