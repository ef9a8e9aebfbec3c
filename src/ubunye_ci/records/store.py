"""What every record store does: it keeps run records, and the append ledger beside them."""

from __future__ import annotations

import json
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Protocol

from ubunye_ci.core.errors import Failure, UsageError
from ubunye_ci.records.record import StoredRecord

TIMEOUT = "UBUNYE_RUN_RECORDS_TIMEOUT"
#: Gives the stored records whose bytes hold one of the texts.
Search = Callable[[Sequence[str]], Iterable[StoredRecord]]


class StoreError(Failure):
    """A store could not be read or written. The message is the bare cause."""


class LedgerStorage(Protocol):
    """What the append ledger needs of a store."""

    def put(self, files: Mapping[str, str]) -> None: ...

    def contents(self, folder: str) -> list[str]:
        """The text of each file in the folder, with all that was put before this call."""


class RecordStore(LedgerStorage, ABC):
    """Made by `stores.open_store`. Every method raises StoreError."""

    where: str
    #: Why it is known to be of no use, before anything is asked of it.
    fault: str | None = None

    def lasts(self) -> bool:
        """False if the store forgets everything when the job ends."""
        return True

    @abstractmethod
    def save(self, files: Mapping[str, str]) -> None:
        """Keep records. These are what `record.files_of` gives, each under its task's id."""

    @abstractmethod
    def read(self, tasks: Sequence[str] | None = None) -> Iterator[StoredRecord]:
        """The records of these tasks, or all."""

    @abstractmethod
    def search(self, identifier: str | None = None) -> Search:
        """For finding records by the datasets that they name, or by this run or correlation id."""


def request_timeout() -> float:
    """The seconds that one request may take, with its library's own retries."""
    typed = os.environ.get(TIMEOUT, "").strip() or "30"
    try:
        seconds = float(typed.lower().removesuffix("s"))
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= 86_400:
        raise UsageError(f"{TIMEOUT} is '{typed}'. Set it to a number of seconds, such as 30.")
    return seconds


def spellings(texts: Sequence[str]) -> list[str]:
    """As JSON spells them: we escape what is not ASCII, and the engine does not."""
    forms = (json.dumps(text, ensure_ascii=plain) for text in texts for plain in (True, False))
    return list(dict.fromkeys(form[1:-1].encode(errors="replace").decode() for form in forms))
