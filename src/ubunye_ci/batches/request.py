"""What a worker is told of the batch that it is to append."""

from __future__ import annotations

from dataclasses import dataclass

from ubunye_ci.batches.ledger import BatchKeys
from ubunye_ci.batches.origin import Appender


@dataclass
class ClaimRequest:
    keys: BatchKeys
    appender: Appender
    #: Whether the call gave a dt or a variable.
    named: bool
    store: str
    #: The checkout's own store, for when that one is a table that does not last.
    local: str
    relay: str | None
    #: Whether another runner would find the store as this one leaves it.
    lasting: bool
    #: From 1 on a CI or an orchestrator, 0 if that does not count them, and None elsewhere.
    attempt: int | None
    #: Of every output.
    destinations: dict[str, str]
    #: The outputs that append, each with its folder if it is a local one.
    appends: dict[str, str | None]
    outside_workspace: list[str]
    #: The outputs that a later batch may have overwritten.
    replaceable: list[str]
    own_inputs: list[str]
