"""Reaching a table of records from the command, which has no Spark session of its own."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from ubunye_ci.engine.job import Outcome
from ubunye_ci.records.store import request_timeout
from ubunye_ci.records.table import TableAnswer, TableRequest
from ubunye_ci.workers.protocol import FunctionCall, Spec, Work
from ubunye_ci.workers.steps import Runner, Step


def timeout() -> float:
    """For one call, which is several Spark jobs."""
    return max(10 * request_timeout(), 120)


def call(request: TableRequest) -> Work:
    return FunctionCall(serve, request)


def serve(spark: Any, request: TableRequest) -> dict[str, Any]:
    """Runs in a worker."""
    return asdict(request.run(spark))


def answer(outcome: Outcome) -> TableAnswer:
    if outcome.faults:
        return TableAnswer(problem=outcome.faults[0].message.rstrip("."))
    return TableAnswer(**outcome.value)


def ask(runner: Runner, spec: Spec | None, request: TableRequest) -> TableAnswer:
    if not spec:
        return TableAnswer(problem="a table is reached through Spark, and no task here runs on it")
    step = _TableStep(spec, request)
    runner.run([step])
    return step.answer


class _TableStep(Step):
    title = "the record table"

    def __init__(self, spec: Spec, request: TableRequest) -> None:
        self.spec, self._request, self.timeout = spec, request, timeout()
        self.answer = TableAnswer(problem="the job was cancelled")

    def begin(self) -> Work:
        return call(self._request)

    def end(self, outcome: Outcome) -> None:
        self.answer, self.passed = answer(outcome), True
