"""The machine's pip settings, restated for uv, which reads none of them."""

from __future__ import annotations

import ast
import os
import subprocess
from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit
from urllib.request import url2pathname

# Lowest precedence first, as pip applies them.
_SECTIONS = ("global", "install", ":env:")
_SAME_MEANING = {
    "index-url": ["UV_DEFAULT_INDEX"],
    "cert": ["SSL_CERT_FILE"],
    "client-cert": ["SSL_CLIENT_CERT"],
    "proxy": ["HTTP_PROXY", "HTTPS_PROXY"],
    "trusted-host": ["UV_INSECURE_HOST"],
    "keyring-provider": ["UV_KEYRING_PROVIDER"],
}


def read(pip: Sequence[str]) -> dict[str, str]:
    listing = subprocess.run([*pip, "config", "list"], capture_output=True, text=True).stdout
    entries = dict(line.split("=", 1) for line in listing.splitlines() if "=" in line)
    return {
        key.removeprefix(f"{section}."): ast.literal_eval(value)
        for section in _SECTIONS
        for key, value in entries.items()
        if key.startswith(f"{section}.")
    }


def for_uv(settings: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """uv's arguments and variables. Addresses go in variables, as they may hold a password."""
    variables = {
        name: " ".join(settings[key].split()) if key == "trusted-host" else settings[key]
        for key, names in _SAME_MEANING.items()
        if settings.get(key)
        for name in names
    }
    if settings.get("keyring-provider") not in (None, "subprocess"):
        del variables["UV_KEYRING_PROVIDER"]
    if indexes := _reachable(settings.get("extra-index-url", "")):
        variables["UV_INDEX"] = " ".join(indexes)
        variables["UV_INDEX_STRATEGY"] = "unsafe-best-match"  # pip's own rule
    if links := _reachable(settings.get("find-links", "")):
        variables["UV_FIND_LINKS"] = ",".join(links)
    if timeout := settings.get("timeout") or settings.get("default-timeout"):
        variables["UV_HTTP_TIMEOUT"] = str(max(1, int(float(timeout))))
    offline = settings.get("no-index", "").lower() in ("1", "true", "yes", "on", "y", "t")
    return ["--no-index"] if offline else [], variables


def _reachable(locations: str) -> list[str]:
    """pip passes over a local folder that is not there, where uv would stop."""
    kept = []
    for location in locations.split():
        url = urlsplit(location)
        local = url2pathname(url.path) if url.scheme == "file" else os.path.expanduser(location)
        if url.scheme in ("http", "https"):
            kept.append(location)
        elif os.path.exists(local):
            kept.append(location if url.scheme == "file" else os.path.abspath(local))
    return kept
