"""Finding the jars that Maven coordinates need, with the Ivy that Spark ships.

Ivy asks a server of ours on loopback, which does the fetching. So Java needs to know nothing of
the machine's mirror, proxy, logins or certificates.
"""

from __future__ import annotations

import re
import secrets
import shutil
import subprocess
import threading
from collections.abc import Sequence
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from xml.sax.saxutils import quoteattr

from ubunye_ci.core import temporary
from ubunye_ci.core.secrets import shortened
from ubunye_ci.workers.spark.distribution import Distribution
from ubunye_ci.workers.spark.maven import Repositories, Unreachable

_SETTINGS = """<ivysettings><settings defaultResolver="one"/><resolvers>
<ibiblio name="one" m2compatible="true" checksums="" root="{}"/></resolvers></ivysettings>"""


def resolve(
    coordinates: Sequence[str],
    excluded: Sequence[str],
    spark: Distribution,
    java: Path,
    repositories: Repositories,
    folder: Path,
) -> list[str]:
    """Put the jars into the folder, and give their paths in a repository."""
    with temporary.folder() as work:
        troubles, word = list[str](), secrets.token_hex(16)

        class Handler(SimpleHTTPRequestHandler):
            def send_head(self) -> Any:
                file = Path(self.translate_path(self.path))
                # Ivy would look for each jar's sources and documentation too.
                unwanted = re.search(r"-(sources|src|javadoc)\.jar$", file.name)
                if file.is_relative_to(work / word) and not (file.exists() or unwanted):
                    file.parent.mkdir(parents=True, exist_ok=True)
                    try:
                        repositories.fetch(file.relative_to(work / word).as_posix(), file)
                    except Unreachable as trouble:
                        troubles.append(str(trouble))
                        file.unlink(missing_ok=True)
                inside = file.is_relative_to(work / word) and file.is_file()
                return super().send_head() if inside else self.send_error(404)

            def log_message(self, *_: Any) -> None:
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=str(work))) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            address = f"http://127.0.0.1:{server.server_port}/{word}/"
            (work / "settings.xml").write_text(_SETTINGS.format(address))
            (work / "ivy.xml").write_text(_module(coordinates, excluded, spark), encoding="utf-8")
            ivy = [java / "bin/java", "-jar", next(spark.folder.glob("ivy-*.jar"))]
            files = ["-settings", "settings.xml", "-ivy", "ivy.xml", "-cache", work / "cache"]
            done = subprocess.run(
                [*ivy, *files, "-cachepath", "used.txt"],  # type: ignore[list-item]
                cwd=work,
                capture_output=True,
                text=True,
            )
            server.shutdown()
        if troubles or done.returncode:
            lost = re.search(r":: ([\w.-]+)#([\w.-]+);([^\s:!]+)(: not found|!)", done.stdout)
            cause = (
                f"no repository has {':'.join(lost.groups()[:3])}"
                if lost
                else shortened(done.stderr, -300)
            )
            raise Unreachable(next(iter(troubles), cause))
        used = (work / "used.txt").read_text()
        jars = sorted((work / word).rglob("*.jar"), key=lambda jar: used.find(jar.name))
        paths = [jar.relative_to(work / word).as_posix() for jar in jars if jar.name in used]
        for path in paths:
            shutil.move(work / word / path, folder / file_name(path))
        return paths


def file_name(path: str) -> str:
    """Two groups may hold jars of one name."""
    *group, _artifact, _version, name = path.split("/")
    return f"{'.'.join(group)}_{name}"


def _module(coordinates: Sequence[str], excluded: Sequence[str], spark: Distribution) -> str:
    def tag(kind: str, names: str, values: Sequence[str], more: str = "") -> str:
        pairs = zip(names.split(), values, strict=True)
        return f"<{kind} {' '.join(f'{name}={quoteattr(value)}' for name, value in pairs)} {more}/>"

    wanted = [one.split(":") for one in coordinates]
    # A second version of a jar that Spark ships would hide Spark's own.
    shipped = {re.split(r"-(?=\d)", jar.name)[0] for jar in spark.folder.glob("*.jar")}
    left_out = [("*", name) for name in shipped - {artifact for _, artifact, _ in wanted}]
    lines = [
        *(tag("dependency", "org name rev", one, 'conf="default->default"') for one in wanted),
        *(tag("exclude", "org module", one) for one in left_out),
        *(tag("exclude", "org module", [*one.split(":"), "*"][:2]) for one in excluded),
    ]
    return (
        '<ivy-module version="2.0"><info organisation="ubunye" module="jars"/>'
        f"<dependencies>{''.join(lines)}</dependencies></ivy-module>"
    )
