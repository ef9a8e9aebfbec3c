"""What is a secret, and the one redactor: every text that leaves the command passes through it.

Standard library only, since the installer masks what pip says before any package is there.
"""

from __future__ import annotations

import base64
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote, quote_plus, unquote

MASK = "***"
Keys = tuple[Any, ...]

_ORDINARY = re.compile(
    r"(?i)true|false|none|null|prod(uction)?|dev(elopment)?|test(ing)?|stag(e|ing)|local|default"
    r"|basic|bearer|token|oauth2?|(en|dis)abled|required|optional|\d{1,5}|.{0,3}|\W*"
)
# These two see a name as its words, in lower case and joined by "_".
_SECRET_WORD = re.compile(
    r"(^|_)((password|secret|token|credential)s?|passwd|pwd|passphrase|auth|sas|signature|cookie"
    r"|bearer|jwt|(api|access|secret|private|signing)_?key|connection_string"
    r"|(client|session|account|master|encryption|ssh)_key)(_|$)"
)
_ABOUT_A_SECRET = re.compile(
    r"^(max|min|num|n)_|_((limit|count)s?|max|min|mode|type|name|scope|version|domain|expiry"
    r"|length|path|file|url|id|header|endpoint|enabled|provider|method|format)$"
)
_SECRET_ENDING = re.compile(
    r"(?i).*(password|passwd|secret|token|apikey|(^|[_.-])(pass|pw|pat|dsn)|webhook(_ur[li])?)"
)
# They hold a folder, a name or a word.
_NOT_SECRET = re.compile(
    r"PWD|(?i:.*_(sock|dir|folder|col|cols|columns?|fields?|env|var)|(pad|eos|bos|unk|sep|cls|mask|stop)_tokens?)"
    r"|image_pull_secrets"
)
# A key is as often a column's name as a credential, so its value must tell.
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=.-]{20,}")
# Credentials that their own form gives away, under any name.
_TOKEN = re.compile(
    r"(?<![A-Za-z0-9])(?:(gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}"
    r"|xox[abeprs]-\d[\w-]{10,}|dapi[0-9a-f]{32}|A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{35}"
    r"|[sr]k_live_\w{16,}|pypi-AgE[\w-]{30,}|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*)"
    r"|(?i:bearer) +(?=[\w.~+/-]{0,200}[\d=])([\w.~+/=-]{16,})"
    r"|(?i:basic) +(?=[A-Za-z+/]{0,200}[\d=])([A-Za-z0-9+/=]{16,}))"
    r"|(-----BEGIN [A-Z ]{0,20}PRIVATE KEY[\s\S]*)"
)
_URL_PASSWORD = re.compile(
    r"//[^/:@\s]*:([^/\s]+)@|jdbc:oracle:\w+:[^/@\s]+/(\S+)@|(?i:https?)://([^/:@\s]{16,})@"
)
_URL_PARAMETER = re.compile(r"(?:^|[?&;])([^=?&;#\s]+)=(\{[^}]*\}|[^&;#\s]+)")
# Jinja, Databricks or pip fills these in.
_PLACEHOLDER = re.compile(r"\{\{.*?\}\}|\{%.*?%\}|\$\{[\w.]+\}", re.DOTALL)
_FALLBACK = re.compile(
    r"""(?:^\{\{-?|\b(?:default|d)\((?:\w+=)?|\bget\([^,()]*,|\b(?:or|else)\b)\s*(['"])(.*?)\1"""
)
# Beside a placeholder, words are a prefix or a path. Letters with digits among them are not.
_MIXED = re.compile(r"(?=[A-Za-z]*\d+[A-Za-z])[A-Za-z0-9]{8}")
# Such as a tokenizer's special tokens, or the names of secrets.
_LIST_OF_WORDS = re.compile(r"(?i)(tokens|secrets)$")
# What pandas, Spark, YAML and `shortened` put where they cut.
_CUT_MARKS = ("...", "…", " ...")
# With no such mark, a head must be unlike any name, path or address that a secret may start with.
_TELLING = re.compile(r"(?![/.~]|.*(://|:\\))(.{20}|(?=.*\d)(?=.*[A-Za-z]).{12})")


def looks_secret(name: str) -> bool:
    """Whether a variable or key of this name holds a secret."""
    by_name = _has_secret_word(name) or _SECRET_ENDING.fullmatch(name)
    return bool(by_name) and not _NOT_SECRET.fullmatch(name)


def _has_secret_word(name: str) -> bool:
    words = "_".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name)).lower()
    return bool(_SECRET_WORD.search(words)) and not _ABOUT_A_SECRET.search(words)


def is_reference(value: object) -> bool:
    return isinstance(value, str) and value.startswith("secret://")


def references(config: object) -> list[tuple[Keys, str]]:
    """Each `secret://` reference in a config, after the keys that lead to it."""
    return [(keys, value) for keys, value, _ in _leaves(config) if is_reference(value)]


def secrets_in(node: object) -> list[str]:
    """The secrets in a text, or at any depth of a config, an environment or a list."""
    return [found for _, text, named in _leaves(node) for found in _in_text(text, named)]


def in_plain_text(node: object) -> dict[Keys, list[str]]:
    """The secrets that a file spells out, by their keys: not those that something fills in later.

    A template's fallback is as much in the file as a plain value is.
    """
    found = {}
    for keys, text, named in _leaves(node):
        if named and isinstance(keys[-1], int) and _LIST_OF_WORDS.search(str(keys[-2])):
            named = bool(_MIXED.search(text))
        spellings = [_PLACEHOLDER.sub("\0", text)]
        for blank in _PLACEHOLDER.finditer(text):
            for _, fallback in _FALLBACK.findall(blank[0]):
                filled = text[: blank.start()] + fallback + text[blank.end() :]
                spellings.append(_PLACEHOLDER.sub("\0", filled))
        secrets = [
            secret
            for spelling in spellings
            for secret in _in_text(spelling, named)
            if "secret://" not in secret and ("\0" not in secret or _MIXED.search(secret))
        ]
        if secrets:
            found[keys] = secrets
    return found


def holding(node: object, known: list[str]) -> list[Keys]:
    """The keys of each value that holds one of these secrets."""
    # A short password may well be a word of some path, so only a long one counts as a part.
    return [
        keys
        for keys, text, _ in _leaves(node)
        if any(secret == text or (len(secret) >= 12 and secret in text) for secret in known)
    ]


def _leaves(node: object, keys: Keys = (), named: bool = False) -> Iterator[tuple[Keys, str, bool]]:
    """Each text and whole number: its keys, its text, and whether its key names a secret."""
    if isinstance(node, Mapping):
        for key, value in node.items():
            yield from _leaves(value, (*keys, key), _secret_key(str(key), value, node))
    elif isinstance(node, list):
        for index, item in enumerate(node):
            yield from _leaves(item, (*keys, index), named)
    elif isinstance(node, str | int) and not isinstance(node, bool):
        yield keys, str(node), named


def _in_text(text: str, named: bool = False) -> list[str]:
    """Tokens, and the passwords in URLs. With `named`, the whole text is a secret too."""
    if is_reference(text):
        return []
    found = [text, re.sub(r"(?i)^(bearer|basic|token) +", "", text)] if named else []
    found += map("".join, _TOKEN.findall(text)) if len(text) >= 16 else ()
    if "://" in text or "jdbc:" in text or ";" in text:
        inside = list(map("".join, _URL_PASSWORD.findall(text)))
        pairs = _URL_PARAMETER.findall(text)
        inside += [v for k, v in pairs if k.lower() in ("key", "sig") or _has_secret_word(k)]
        found += [form for value in inside for form in (value, unquote(value))]
    return [value for value in dict.fromkeys(found) if not _ORDINARY.fullmatch(value)]


def _secret_key(key: str, value: object, block: Mapping[Any, Any]) -> bool:
    if key == "key":  # as in `auth: {type: api_key, key: ...}`
        return "key" in str(block.get("type", ""))
    if key.isupper() and key.endswith("_KEY") and _RANDOM.fullmatch(str(value)):
        return True
    return key.lower() in ("authorization", "proxy-authorization") or looks_secret(key)


def without_credentials(url: str) -> str:
    """Without a user and password, Oracle's form of them, or a signed query.

    abfs has container@account, with no colon, and that stays.
    """
    return re.sub(r"(?<=//)[^/@:]*:[^/]*@|(?<=:)[^:/@]+/[^/@][^@]*(?=@)|\?[^/=]*=.*", "", url)


def mask_logins(text: str) -> str:
    """For what git or pip says of an address, where a token may stand as the user's name."""
    return re.sub(r"//[^/\s]+@", f"//{MASK}@", text)


def shortened(text: str, limit: int) -> str:
    """The start, or for a negative limit the end. The redactor knows a cut secret by the mark."""
    if len(text) <= abs(limit):
        return text
    return text[: limit - 1] + "…" if limit > 0 else "…" + text[limit + 1 :]


def _masked(text: str, forms: Iterable[str], *, only_at_marks: bool = False) -> str:
    """The text without these values, whole or with their ends cut off."""
    spans = []
    for form in forms:
        at = -1
        while (at := text.find(form[:4], at + 1)) >= 0:
            head = os.path.commonprefix([form, text[at : at + len(form)]])  # noqa: RUF071
            # The value itself may go on as the mark does.
            cut = any(text.startswith(_CUT_MARKS, at + len(head) - back) for back in range(3))
            if head == form or cut or (not only_at_marks and _TELLING.match(head)):
                spans.append((at, at + len(head)))
    kept, done = [], 0
    for start, end in sorted(spans):
        kept += [text[done:start], MASK] if start >= done else []
        done = max(done, end)
    return "".join([*kept, text[done:]])


def _encodings(value: str) -> Iterator[str]:
    """The value as programs print it: escaped, in a URL, and within base64."""
    yield from (value, json.dumps(value)[1:-1], repr(value)[1:-1])
    yield from (line.strip() for line in value.splitlines() if len(line.strip()) >= 8)
    raw = value.encode(errors="replace")
    yield from (raw.decode(), quote(raw, safe=""), quote(raw), quote_plus(raw))
    # Base64 codes three bytes at a time, so a value has three spellings, by where it starts.
    # The characters at each end depend on its neighbours too, and are left out.
    for offset in range(3):
        start, end = (offset * 4 + 2) // 3, (offset + len(raw)) * 4 // 3
        for encode in (base64.b64encode, base64.urlsafe_b64encode) if end - start >= 6 else ():
            yield encode(bytes(offset) + raw)[start:end].decode()


class Redactor:
    """Masks known values, as they are and in the encodings that programs print them in."""

    def __init__(self) -> None:
        self._values: set[str] = set()
        self._forms: set[str] = set()

    def add(self, values: Iterable[str]) -> None:
        new = {value for value in values if not _ORDINARY.fullmatch(value)} - self._values
        if new:  # a new set, as another thread may be reading the old one
            self._values |= new
            self._forms = self._forms.union(*map(_encodings, new))

    def register_secrets(self, node: object) -> None:
        """Add the secrets in an environment, a set of variables or a config."""
        self.add(secrets_in(node))

    def register_config(self, config: object, environment: Mapping[str, str]) -> None:
        """Add a rendered config's secrets, and the variables that it names as `secret://env/`."""
        self.register_secrets(config)
        names = (value.removeprefix("secret://env/") for _, value in references(config))
        self.add(environment[name] for name in names if name in environment)

    def text(self, text: str) -> str:
        text = _masked(text, self._forms)
        if "..." in text or "…" in text:  # read backwards, a tail is a head
            text = _masked(text[::-1], (f[::-1] for f in self._forms), only_at_marks=True)[::-1]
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
