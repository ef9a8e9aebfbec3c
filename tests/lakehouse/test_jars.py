"""Jars and Java take care of themselves. Every repository here but Delta's own is on loopback."""

import base64
import io
import os
import ssl
import subprocess
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from support import delta
from support.tools import java_home, program

from ubunye_ci.core.errors import Failure
from ubunye_ci.installer import cache, environments
from ubunye_ci.workers.spark import connectors, distribution
from ubunye_ci.workers.spark.maven import Repositories, Unreachable

LOGIN = "Basic " + base64.b64encode(b"ci:dummy-maven-password").decode()
SETTINGS = """<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0">
<mirrors><mirror><id>own</id><mirrorOf>*</mirrorOf><url>{url}</url></mirror></mirrors>
<servers><server><id>own</id><username>ci</username><password>${{env.MAVEN_PASSWORD}}</password></server></servers>
{more}</settings>"""


@contextmanager
def mirror(files, context=None):
    """Serves a file by the end of its path, to those who log in. Gives the port."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            found = next((body for name, body in files.items() if self.path.endswith(name)), None)
            self.send_response_only(
                401 if self.headers["Authorization"] != LOGIN else 200 if found else 404
            )
            self.end_headers()
            self.wfile.write(found or b"")

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.server_port
        server.shutdown()


def machine(folder, url, more=""):
    """A home with Maven's settings, and a cache that has our Python environments and no jars."""
    (folder / ".m2").mkdir()
    (folder / ".m2/settings.xml").write_text(SETTINGS.format(url=url, more=more))
    (folder / "cache/envs").mkdir(parents=True)
    for names in (["base"], ["base", "spark"]):
        made = environments.ensure(list(map(environments.lock_file, names)))
        (folder / "cache/envs" / made.name).symlink_to(made)
    return {
        "HOME": str(folder),
        cache.VARIABLE: str(folder / "cache"),
        "MAVEN_PASSWORD": "dummy-maven-password",
        "NO_PROXY": "127.0.0.1",
        "JDK_JAVA_OPTIONS": "-XX:TieredStopAtLevel=1",  # so no class archive is made for this cache
    }


def artifact(name, dependencies=""):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as jar:
        jar.writestr(f"acme_{name}.py", f"NAME = '{name}'")
    own = f"<groupId>acme</groupId><artifactId>{name}</artifactId><version>1</version>"
    pom = f"<project><modelVersion>4.0.0</modelVersion>{own}<dependencies>{dependencies}</dependencies></project>"
    return {f"{name}-1.jar": content.getvalue(), f"{name}-1.pom": pom.encode()}, own


@pytest.mark.slow
def test_a_named_package_is_resolved_once_through_the_mirror(repo, tmp_path):
    inner, named = artifact("inner")
    files = inner | artifact("outer", f"<dependency>{named}</dependency>")[0]
    repo.task("u/p/t", header="import acme_inner, acme_outer")
    repo.settings(backend="spark", spark={"packages": ["acme:outer:1"]})
    with mirror(files) as port:
        env = machine(tmp_path, f"http://127.0.0.1:{port}")
        first = repo.ci("run", "-t", "t", "--dt", "2026-07-13", env=env)
        assert first.code == 0, first.text
        repo.settings(backend="spark", spark={"packages": ["acme:outre:1"]})
        assert "no repository has acme:outre:1" in repo.ci("run", env=env).text
    repo.settings(backend="spark", spark={"packages": ["acme:outer:1"]})
    offline = repo.ci("run", env=env)
    assert (offline.code, offline.stderr) == (0, ""), offline.text


@pytest.mark.parametrize("cause", ["cannot be reached", "does not have the locked checksum"])
def test_jars_that_cannot_be_had_are_one_line_before_anything_starts(repo, tmp_path, cause):
    repo.task("u/p/first")
    repo.task("u/p/t", writes=delta.output("lake/t"))
    with mirror({".jar": b"something else"}) as port:
        env = machine(tmp_path, f"http://127.0.0.1:{port}")
        result = repo.ci("run", env=env)
    if cause == "cannot be reached":
        result = repo.ci("run", env=env)
    first = result.text.splitlines()[0]
    assert result.code == 1 and first.startswith("error: The jars for Delta") and cause in first
    assert not (repo.root / "lake").exists() and not (result.out / "records").exists()


def test_mavens_proxy_and_the_machines_certificates_are_followed(tmp_path):
    key, certificate, target = (tmp_path / name for name in ("key.pem", "cert.pem", "fetched"))
    names = ["-subj", "/CN=mirror", "-addext", "subjectAltName=IP:127.0.0.1"]
    make = [program("openssl"), "req", "-x509", "-nodes", "-newkey", "rsa:2048", *names]
    subprocess.run([*make, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with mirror({"a.jar": b"secure"}, context) as port:
        env = machine(tmp_path, f"https://127.0.0.1:{port}")
        with pytest.raises(Unreachable, match="is not trusted"):
            Repositories(env).fetch("a.jar", target)
        assert Repositories({**env, "SSL_CERT_FILE": str(certificate)}).fetch("a.jar", target)
    # A proxy is asked for the whole address.
    with mirror({"http://127.0.0.1:1/a.jar": b"by proxy"}) as port:
        proxy = f"<proxies><proxy><host>127.0.0.1</host><port>{port}</port></proxy></proxies>"
        (tmp_path / ".m2/settings.xml").write_text(
            SETTINGS.format(url="http://127.0.0.1:1", more=proxy)
        )
        assert Repositories(env).fetch("a.jar", target) and target.read_bytes() == b"by proxy"


@pytest.mark.parametrize(
    ("block", "name"),
    [
        ({"format": "s3", "path": "abfss://c@a.dfs.example/x", "file_format": "parquet"}, "ABFS"),
        ({"format": "s3", "path": "x", "file_format": "AVRO"}, "Avro"),
        ({"format": "hive", "sql": "SELECT * FROM delta.`/lake/x`"}, "Delta"),
        ({"format": "jdbc", "url": "jdbc:sqlserver://db"}, "SQLServerDriver"),
        ({"format": "jdbc", "url": "secret://env/URL", "driver": "com.mysql.jdbc.Driver"}, "mysql"),
    ],
)
def test_a_block_tells_its_connector(block, name):
    (found,) = connectors.of_block(block)
    assert name in found.name and found.coordinates(
        distribution.Distribution(Path(), "4.3.0", "2.13", "3.5.0")
    )


def made_up_java(folder, version):
    java = folder / version / "bin/java"
    java.parent.mkdir(parents=True)
    java.touch(0o755)
    (folder / version / "release").write_text(f'JAVA_VERSION="{version}"\n')
    return str(folder / version)


def test_the_first_java_that_suits_the_spark_is_chosen(tmp_path):
    old, middle, new = (made_up_java(tmp_path, v) for v in ("1.8.0_402", "17.0.9", "25"))
    env = {"JAVA_HOME": old, "JAVA_HOME_25_X64": new, "PATH": f"{middle}/bin"}

    def chosen(version, **changes):
        spark = distribution.Distribution(Path(), version, "2.13", "")
        return str(distribution.java_home({**env, **changes}, spark))

    assert list(map(chosen, ("3.5.7", "4.0.1", "4.3.0"))) == [old, middle, new]
    with pytest.raises(
        Failure, match=r"4\.0\.1 needs Java 17 or 21, and .* is Java 8; .* is Java 25"
    ):
        chosen("4.0.1", PATH=f"{new}/bin")


def test_no_java_is_one_line_before_anything_starts(repo, tmp_path):
    repo.task("u/p/t")
    (tmp_path / "git").symlink_to(program("git"))
    others = {name: "" for name in os.environ if name.startswith("JAVA_HOME")}
    result = repo.ci("run", env={**others, "PATH": str(tmp_path)})
    assert result.code == 1
    assert result.text.splitlines()[0].startswith("error: Spark needs Java 17, 21 or 25")
    assert not (result.out / "records").exists()


@pytest.mark.slow
def test_a_java_that_does_not_start_fails_each_task_with_its_reason(repo):
    for name in "ab":
        repo.task(f"u/p/{name}")
    result = repo.ci("run", env={"JAVA_TOOL_OPTIONS": "-XX:+NoSuchOption"})
    assert list(result.statuses.values()) == ["failed", "failed"]
    assert "NoSuchOption" in result.stdout


JVM = """
java = spark._jvm.java.lang
archive = "SharedArchiveFile" in spark.conf.get("spark.driver.defaultJavaOptions")
mapped = "classes.jsa" in open(f"/proc/{java.ProcessHandle.current().pid()}/maps").read()
version = java.System.getProperty("java.specification.version")
frame = frame.select(F.lit(f"{version} {archive and mapped}").alias("java"))
"""


@pytest.mark.slow
@pytest.mark.parametrize("version", [17, 25])
def test_delta_starts_from_the_class_archive(repo, version):
    repo.task("u/p/t", writes=delta.output("lake/t", "overwrite"), header=delta.SPARK, body=JVM)
    env = {"JAVA_HOME": "", f"JAVA_HOME_{version}_X64": str(java_home(version))}
    for _ in range(3):  # one lists the classes, and the next makes the archive
        result = repo.ci("run", env=env)
        assert result.code == 0 and "WARN" not in result.text, result.text
        if (seen := delta.rows(repo.root / "lake/t", "java")[0]).endswith("True"):
            break
    assert seen == f"{version} True"


@pytest.mark.slow
def test_spark_3_gets_its_own_delta_and_java(repo):
    repo.settings(backend="spark", requirements=["pyspark==3.5.7"])
    body = "frame = frame.withColumn('spark', F.lit(spark.version))"
    repo.task("u/p/t", writes=delta.table("main.shop.orders"), header=delta.SPARK, body=body)
    env = {"JAVA_HOME": str(java_home(25)), "JAVA_HOME_17_X64": str(java_home(17))}
    result = repo.ci("run", "--dt", "2026-07-13", env=env)
    assert result.code == 0, result.text
    assert delta.rows(delta.local(repo.root, "main.shop.orders"), "spark") == ["3.5.7"] * 3
