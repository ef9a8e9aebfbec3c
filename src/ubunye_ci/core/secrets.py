"""The one redactor. Every text that leaves the command passes through it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import unquote

from ubunye.core import secrets

MASK = "***"
_ORDINARY = re.compile(
    r"(?i)true|false|none|null|prod(uction)?|dev(elopment)?|test(ing)?|stag(e|ing)|local|default"
    r"|basic|bearer|token|oauth2?|(en|dis)abled|required|optional|\d{1,5}|.{0,3}|\W*"
)
# The engine takes these for secrets by their names, but they hold a folder, a name or a word.
_NOT_SECRET = re.compile(
    r"PWD|(?i:.*_(sock|dir|folder|col|cols|columns?|fields?|env|var)|(pad|eos|bos|unk|sep|cls|mask|stop)_tokens?)"
)
_ALSO_SECRET = re.compile(
    r"(?i).*(password|passwd|secret|token|apikey|(^|[_.-])(pass|pw|pat|dsn)|webhook(_ur[li])?)"
)
# A key is as often a column's name as a credential, so its value must tell.
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=.-]{20,}")
_URL_PASSWORD = re.compile(
    r"//[^/:@\s]*:([^/\s]+)@|jdbc:oracle:\w+:[^/@\s]+/(\S+)@|https?://([^/:@\s]{16,})@"
)
_URL_PARAMETER = re.compile(r"(?:^|[?&;])([^=?&;#\s]+)=(\{[^}]*\}|[^&;#\s]+)")


def looks_secret(name: str) -> bool:
    return bool(
        secrets.looks_secret(name) or _ALSO_SECRET.fullmatch(name)
    ) and not _NOT_SECRET.fullmatch(name)


def is_reference(value: object) -> bool:
    """Whether the value is a `secret://` reference."""
    return bool(secrets.is_reference(value))


def references(config: object) -> list[tuple[str, str]]:
    """Each `secret://` reference in a config, after the dotted key that holds it."""
    return list(secrets.references(config))


def secrets_in(node: object, secret: bool = False) -> list[str]:
    """Values under secret-looking keys, and passwords inside URLs, at any depth."""
    if isinstance(node, Mapping):
        return [
            found
            for key, value in node.items()
            for found in secrets_in(value, _secret_key(str(key), value, node))
        ]
    if isinstance(node, list):
        return [found for item in node for found in secrets_in(item, secret)]
    if isinstance(node, bool) or not isinstance(node, str | int) or is_reference(node):
        return []
    text = str(node)
    found = [text, re.sub(r"(?i)^(bearer|basic|token) +", "", text)] if secret else []
    if "://" in text or "jdbc:" in text or ";" in text:
        inside = ["".join(groups) for groups in _URL_PASSWORD.findall(text)]
        inside += [v for k, v in _URL_PARAMETER.findall(text) if secrets._secret_param(k)]
        found += [form for value in inside for form in (value, unquote(value))]
    return [value for value in dict.fromkeys(found) if not _ORDINARY.fullmatch(value)]


def _secret_key(key: str, value: object, block: Mapping[Any, Any]) -> bool:
    if isinstance(value, Mapping):
        return False
    if key == "key":  # as in `auth: {type: api_key, key: ...}`
        return "key" in str(block.get("type", ""))
    if key.isupper() and key.endswith("_KEY") and _RANDOM.fullmatch(str(value)):
        return True
    return key.lower() in secrets._SECRET_HEADERS or looks_secret(key)


class Redactor:
    """Masks known values, as they are and in the encodings that programs print them in."""

    def __init__(self) -> None:
        self._values: set[str] = set()
        self._forms: list[str] = []

    def add(self, values: Iterable[str]) -> None:
        new = {value for value in values if not _ORDINARY.fullmatch(value)} - self._values
        if not new:
            return
        self._values |= new
        forms = set(self._forms)
        for value in new:
            lines = [line.strip() for line in value.splitlines() if len(line.strip()) >= 8]
            forms.update(lines, secrets._forms(value.encode(errors="replace").decode()))
            forms.update([value, json.dumps(value)[1:-1], repr(value)[1:-1]])
        self._forms = sorted(forms, key=len, reverse=True)

    def register_secrets(self, node: object) -> None:
        """Add the secrets in an environment, a set of variables or a config."""
        self.add(secrets_in(node))

    def register_config(self, config: object, environment: Mapping[str, str]) -> None:
        """Add a rendered config's secrets, and the variables that it names as `secret://env/`."""
        self.register_secrets(config)
        names = (value.removeprefix("secret://env/") for _, value in references(config))
        self.add(environment[name] for name in names if name in environment)

    def text(self, text: str) -> str:
        for form in self._forms:
            if form in text:
                text = text.replace(form, MASK)
        if "//" in text:
            text = re.sub(r"(//[^/:@\s]*):[^/\s]{1,512}@", rf"\1:{MASK}@", text)
        return text

    def data(self, node: Any, keep: frozenset[str] = frozenset()) -> Any:
        """A JSON value with its strings masked, so that masking never breaks the file.

        `keep` names dotted keys, such as `tasks.id`, that other files and programs depend on.
        """

        def walk(node: Any, where: str) -> Any:
            if where[1:] in keep:
                return node
            if isinstance(node, dict):
                return {key: walk(value, f"{where}.{key}") for key, value in node.items()}
            if isinstance(node, list):
                return [walk(item, where) for item in node]
            return self.text(node) if isinstance(node, str) else node

        return walk(node, "")
