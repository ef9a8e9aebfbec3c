"""Opening a record store for `evidence` and `trace`, as `run` opens it."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from ubunye_ci.commands.session import Session
from ubunye_ci.core.errors import Failure, UsageError
from ubunye_ci.evidence.history import Search
from ubunye_ci.identity import job_settings
from ubunye_ci.installer import requirements
from ubunye_ci.project import discovery, loading
from ubunye_ci.project.tasks import Request
from ubunye_ci.records import stores
from ubunye_ci.records.folder_search import FolderSearch
from ubunye_ci.records.storage import StoreError


@dataclass
class Opener:
    session: Session
    #: Holds a table's Spark session, so that one serves every search.
    stack: ExitStack
    deploy_target: str | None
    requirements: Sequence[str]

    def open(self, where: str, identifier: str | None = None) -> Search:
        self.session.redactor.register_secrets(where)
        resolved = stores.resolve(where, Path.cwd())
        if os.path.isabs(resolved):
            if not os.path.isdir(resolved):
                raise UsageError(f"There is no folder of records at {where}.")
            return FolderSearch(resolved, identifier)
        from ubunye_ci.records import table_store, writer

        needed = requirements.parse(self.requirements, Path.cwd())
        task = table_store.any_task(self.deploy_target, needed)
        task.register_secrets(self.session.redactor)
        with _reading(where):
            if stores.is_url(where):
                bucket = writer.open_bucket(where, task)
            else:
                table = self.stack.enter_context(table_store.reach(where, task))

        def search(texts: Sequence[str]) -> Iterator[stores.Stored]:
            with _reading(where):
                if stores.is_url(where):
                    yield from stores.read_bucket(bucket, "", stores.matcher(texts))
                else:
                    yield from table.records(texts)

        return search

    def usual(self) -> list[str]:
        """The stores that `run` would use here, but for folders that it has not made."""
        given = job_settings({})
        named = [given.run_records, given.run_records_fallback]
        request = Request(Path.cwd(), dict(os.environ), deploy_target=self.deploy_target)
        if not given.run_records and discovery.find([request.workdir]):
            from ubunye_ci.records.writer import RecordWriter

            writer = RecordWriter(None, given.run_records_fallback, self.session.redactor)
            for store in map(writer.store_of, loading.load(request).tasks.values()):
                named += [store.where, store.fallback.where if store.fallback else None]
        resolved = dict.fromkeys(stores.resolve(where, Path.cwd()) for where in named if where)
        found = [where for where in resolved if os.path.isdir(where) or not os.path.isabs(where)]
        if not found:
            raise UsageError("There is no record store here. Name one with --run-records.")
        return found


@contextmanager
def _reading(where: str) -> Iterator[None]:
    try:
        yield
    except StoreError as error:
        raise Failure(f"The record store {where} cannot be read: {error}.") from error
