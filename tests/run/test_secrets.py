"""Canaries, planted wherever secrets live and printed in every way, reach nothing that we write."""

import base64
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.repos import ORDERS, source

from ubunye_ci.core.secrets import Redactor
from ubunye_ci.workers import logs

CANARIES = {
    name: f"canary/{name}+9 z" for name in ("reference", "file", "variable", "header", "plain")
}
CANARIES |= {name: f"canary-{name}-9" for name in ("url", "token", "remote")}
SPILL = """
import base64, os, subprocess, urllib.parse
from ubunye.core import secrets
known = [*os.environ.values(), repr(self.config), *secrets._SEEN]
known += [subprocess.run(["git", "remote", "-v"], capture_output=True, text=True).stdout]
spilt = [text for text in known if "canary" in text]
spilt += [*map(urllib.parse.quote, spilt), *(base64.b64encode(f"me:{text}".encode()) for text in spilt)]
print(*spilt, sep="\\n")
assert not any("canary-token" in text for text in known), "the task was given the CI's token"
raise RuntimeError(spilt)
"""


def forms(value):
    encoded = [base64.b64encode(b" " * shift + value.encode()).decode()[4:-4] for shift in range(3)]
    return [value, quote(value), quote(value, safe=""), *encoded]


@pytest.mark.parametrize("command", ["run", "export", "check"])
def test_no_canary_reaches_a_log_or_a_result(repo, tmp_path, command):
    (tmp_path / "secret").write_text(CANARIES["file"])
    repo.git("remote", "add", "origin", f"http://ci:{CANARIES['remote']}@127.0.0.1:1/r.git")
    repo.commit()
    params = {
        "url": "jdbc:postgresql://127.0.0.1:1/d?password={{ env.IN_URL }}",
        "headers": {"Authorization": "Bearer {{ env.IN_HEADER }}"},
        "login": "{{ api_key }} {{ env.DB_PASSWORD }}",
    }
    reads = source("data/orders.csv")
    reads["options"] |= {"nullValue": "secret://env/UNMARKED", "quote": '"'}
    other = {**reads, "options": {"nullValue": f"secret://file/{tmp_path}/secret"}}
    config = {"transform": {"params": params}, "inputs": {"source": reads, "other": other}}
    schedule = {"ORCHESTRATION": {"type": "airflow"}}
    repo.task("u/p/spills", body=SPILL, CONFIG=config, **schedule)
    repo.task(
        "u/p/invalid",
        reads={"format": "{{ env.DB_PASSWORD }}"},
        VERSION="{{ api_key }}",
        **schedule,
    )
    repo.write("data/orders.csv", ORDERS)
    variables = {
        "UNMARKED": CANARIES["reference"],
        "IN_URL": CANARIES["url"],
        "IN_HEADER": CANARIES["header"],
        "DB_PASSWORD": CANARIES["plain"],
        "GITHUB_ACTIONS": "true",
        "UBUNYE_CI_INPUT_TOKEN": CANARIES["token"],
        "GITHUB_TOKEN": CANARIES["token"],
    }
    granted = ["--base", "HEAD", "--secret", "UNMARKED", "--secret", "DB_PASSWORD"] * (
        command == "check"
    )
    result = repo.ci(
        command,
        "--var",
        f"api_key={CANARIES['variable']}",
        "--out",
        "ubunye-out",
        *granted,
        env=variables,
    )
    assert result.code == 1
    if command != "export":
        assert "RuntimeError" in result.task("u/p/spills")["reason"]
        assert "***" in result.task("u/p/spills")["reason"]
    files = [
        path
        for path in (*result.out.rglob("*"), *repo.root.rglob("lineage/**/*"))
        if path.is_file()
    ]
    for where, text in [("log", result.text), *((path, path.read_text()) for path in files)]:
        assert [
            name for name, value in CANARIES.items() if any(form in text for form in forms(value))
        ] == [], where


def test_ordinary_values_are_not_masked():
    redactor = Redactor()
    redactor.register_secrets(
        {
            "USE_AUTH": "true",
            "SECRET_STAGE": "prod",
            "PWD": "/home/me",
            "TOKEN": "1234",
            "SSH_AUTH_SOCK": "/tmp/s",
        }
    )
    assert redactor.text("true prod /home/me 1234 /tmp/s") == "true prod /home/me 1234 /tmp/s"


@given(st.integers(-40, 40), st.booleans())
def test_cutting_a_long_log_never_leaves_part_of_a_secret(offset, at_start):
    secret, size = "canary" * 5, logs.KEPT_BYTES + 16_384
    parts = [b"." * (size + offset), secret.encode(), b"." * 3 * size]
    capture, redactor = logs.Capture(b"\0end\0"), Redactor()
    redactor.add([secret])
    capture.feed(b"".join(parts if at_start else reversed(parts)))
    assert "nar" not in logs.readable(capture.take(0), redactor)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PGPASSWORD", "canary"),
        ("DB_PASS", "canary"),
        ("OPENAI_KEY", "canary-0123456789-abcdef"),
        ("SLACK_WEBHOOK_URL", "https://hooks.example/canary"),
        ("REPORT_TO", "https://canary0123456789abc@errors.example/1"),
    ],
)
def test_secrets_are_known_by_their_usual_names(name, value):
    redactor = Redactor()
    redactor.register_secrets({name: value, "PARTITION_KEY": "region"})
    assert "canary" not in redactor.text(value)
    assert redactor.text("region") == "region"
