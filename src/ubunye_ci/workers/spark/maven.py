"""Fetching from Maven repositories by the machine's mirror, proxy, logins and certificates."""

from __future__ import annotations

import hashlib
import re
import shutil
import ssl
from collections.abc import Mapping, Sequence
from fnmatch import fnmatch
from pathlib import Path
from urllib.parse import quote, urlsplit
from urllib.request import url2pathname
from xml.etree import ElementTree

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from ubunye_ci.core.errors import Failure

CENTRAL = "https://repo.maven.apache.org/maven2"
#: Spark also looks here for the packages that a user names.
SPARK_PACKAGES = "https://repos.spark-packages.org"
_SECONDS = (10, 60)


class Unreachable(Exception):
    """A repository that may hold the file gave no answer."""


class Repositories:
    def __init__(self, environment: Mapping[str, str], named: Sequence[str] = ()) -> None:
        """`named` are looked in after the machine's local repository, and before Central."""
        self._environment = environment
        maven = Path(environment.get("HOME") or Path.home(), ".m2")
        installed = environment.get("MAVEN_HOME") or environment.get("M2_HOME")
        files = [
            maven / "settings.xml",
            *[Path(installed or "", "conf/settings.xml")] * bool(installed),
        ]
        self._settings = [_parse(file) for file in files if file.is_file()]
        self._logins: dict[str, tuple[str, str]] = {}
        central = environment.get("DEFAULT_ARTIFACT_REPOSITORY") or self._mirror() or CENTRAL
        self._urls = [(maven / "repository").absolute().as_uri(), *named, central]
        self._session = requests.Session()
        retry = Retry(2, backoff_factor=0.3, status_forcelist=(429, 500, 502, 503, 504))
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, HTTPAdapter(max_retries=retry))

    def also_spark_packages(self) -> None:
        """A mirror stands for every repository, so nothing else is tried where there is one."""
        self._urls += [SPARK_PACKAGES] * (self._urls[-1] == CENTRAL)

    def fetch(self, path: str, target: Path, sha256: str | None = None) -> bool:
        """Save the file from the first repository that has it. False if none has."""
        trouble = None
        for url in self._urls:
            try:
                if self._fetch(url, path, target):
                    if not sha256 or sha256 == checksum(target):
                        return True
                    trouble = f"{path} from {_host(url)} does not have the locked checksum"
            except requests.HTTPError as error:
                trouble = f"{_host(url)} answered {error.response.status_code}"
            except requests.exceptions.SSLError:
                trouble = f"the certificate of {_host(url)} is not trusted; set SSL_CERT_FILE"
            except requests.RequestException:
                if url != SPARK_PACKAGES:
                    trouble = f"{_host(url)} cannot be reached"
        if trouble:
            raise Unreachable(trouble)
        return False

    def _fetch(self, url: str, path: str, target: Path) -> bool:
        if urlsplit(url).scheme == "file":
            file = Path(url2pathname(urlsplit(url).path), path)
            return file.is_file() and bool(shutil.copyfile(file, target))
        named = (
            self._environment.get(n) for n in ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE", "PIP_CERT")
        )
        with self._session.get(
            f"{url.rstrip('/')}/{path}",
            auth=self._logins.get(url),
            proxies=self._proxies(url),
            verify=next(filter(None, named), ssl.get_default_verify_paths().cafile or True),
            timeout=_SECONDS,
            stream=True,
        ) as answer:
            if answer.status_code == 404:
                return False
            answer.raise_for_status()
            with target.open("wb") as saved:
                saved.writelines(answer.iter_content(1 << 20))
        return True

    def _mirror(self) -> str | None:
        mirrors = [
            (m, m.get("mirrorOf", "").replace(" ", "").split(",")) for m in self._all("mirror")
        ]
        # As in Maven, one that names Central comes before one that stands for all.
        for wanted in ({"central"}, {"*", "external:*"}):
            for mirror, of in mirrors:
                if wanted & set(of) and "!central" not in of and (url := mirror.get("url")):
                    for server in self._all("server"):
                        if server.get("id") == mirror.get("id") and "username" in server:
                            self._logins[url] = (server["username"], server.get("password", ""))
                    return url
        return None

    def _proxies(self, url: str) -> dict[str, str]:
        """Maven's own. Where it has none, requests follows HTTPS_PROXY and the like."""
        for proxy in self._all("proxy"):
            direct = re.split(r"\s*[|,]\s*", proxy.get("nonProxyHosts", ""))
            if proxy.get("active") != "false" and not any(fnmatch(_host(url), h) for h in direct):
                login = [
                    quote(proxy[key], safe="") for key in ("username", "password") if key in proxy
                ]
                address = f"{proxy.get('host')}:{proxy.get('port', 8080)}"
                through = f"http://{':'.join(login)}@{address}" if login else f"http://{address}"
                return {"http": through, "https": through}
        return {}

    def _all(self, tag: str) -> list[dict[str, str]]:
        def filled(text: str) -> str:
            return re.sub(r"\$\{env\.(\w+)\}", lambda n: self._environment.get(n[1], ""), text)

        return [
            {part.tag.rpartition("}")[2]: filled((part.text or "").strip()) for part in element}
            for root in self._settings
            for element in root.iterfind(f"*/{{*}}{tag}")
        ]


def checksum(file: Path) -> str:
    digest = hashlib.sha256()
    with file.open("rb") as content:
        while chunk := content.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def _parse(file: Path) -> ElementTree.Element:
    try:
        return ElementTree.parse(file).getroot()
    except ElementTree.ParseError as error:
        raise Failure(f"{file} is not valid XML: {error}. Mend it, or move it away.") from None


def _host(url: str) -> str:
    return urlsplit(url).hostname or url
