"""Lending a remote store to workers, whose environments lack its libraries."""

from __future__ import annotations

import secrets
import threading
from collections.abc import Mapping
from socketserver import ThreadingMixIn
from typing import Any
from xmlrpc.client import Fault, ServerProxy
from xmlrpc.server import SimpleXMLRPCRequestHandler, SimpleXMLRPCServer

from ubunye_ci.records.store import LedgerStorage, StoreError


class _Server(ThreadingMixIn, SimpleXMLRPCServer):
    daemon_threads = True

    def handle_error(self, *_: object) -> None:
        """A worker was killed while it waited, which its task reports."""


def lend(store: LedgerStorage) -> str:
    """Serve the ledger on loopback for as long as this process lives. Gives its secret address."""
    path = f"/{secrets.token_hex(16)}"
    handler = type("Handler", (SimpleXMLRPCRequestHandler,), {"rpc_paths": (path,)})
    server = _Server(("127.0.0.1", 0), handler, logRequests=False, allow_none=True)
    for method in ("put", "contents"):
        server.register_function(getattr(store, method), method)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.socket.getsockname()[1]}{path}"


class Borrowed:
    def __init__(self, address: str) -> None:
        self._address = address

    def put(self, files: Mapping[str, str]) -> None:
        self._ask("put", dict(files))

    def contents(self, folder: str) -> list[str]:
        return list(self._ask("contents", folder))

    def _ask(self, method: str, argument: object) -> Any:
        try:
            with ServerProxy(self._address) as proxy:
                return getattr(proxy, method)(argument)
        except Fault as fault:  # its text is "<class ...>:message"
            raise StoreError(fault.faultString.partition(">:")[2]) from None
        except OSError as error:
            raise StoreError("the command that holds it has ended") from error
