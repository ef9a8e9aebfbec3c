"""Neither a part of a secret nor a live cell gets out."""

import random
import string

import pytest
from support.repos import source

from ubunye_ci.core.secrets import Redactor, shortened

SECRET = "".join(random.Random(7).choices(string.ascii_letters + string.digits, k=1500))
CELL = "Thandi-8801015800"


def everything(result):
    files = (path for path in result.out.rglob("*") if path.is_file())
    return result.text + "".join(path.read_text(errors="replace") for path in files)


def test_a_secret_that_a_task_prints_cut_short(repo):
    body = """
        token = os.environ["API_TOKEN"]
        print(frame.assign(note="x" * 38 + token)[["note"]], token[:24], reprlib.repr(token))
        int(token)
    """
    repo.task("u/p/t", header="import os, reprlib", body=body)
    said = everything(repo.ci("run", env={"API_TOKEN": SECRET}))
    assert "xxx***..." in said and SECRET[:6] not in said and SECRET[-6:] not in said


@pytest.mark.parametrize("by_flag", [True, False])
def test_a_secret_that_a_sample_cell_cuts(repo, by_flag):
    repo.settings(sandbox={"secrets": [] if by_flag else ["LICENCE"]})
    body = "frame = frame.assign(a={0}, b='x' * 990 + {0})"
    repo.task("u/p/t", body=body.format("''"))
    repo.commit()
    repo.task("u/p/t", header="import os", body=body.format("os.environ['LICENCE']"))
    flags = ["--secret", "LICENCE"] * by_flag
    said = everything(repo.ci("check", "--base", "HEAD", *flags, env={"LICENCE": SECRET}))
    assert "xxx***…" in said and SECRET[:6] not in said


@pytest.mark.parametrize("secret", [SECRET[:60], "eyJhbGci.eyJzdWIi.c2ln", "correct horse battery"])
def test_wherever_a_secret_is_cut(secret):
    redactor = Redactor()
    redactor.add([secret, secret[:10] + "-another"])
    for kept in range(4, len(secret)):
        for text in (
            secret[:kept] + "...",
            shortened(secret, kept + 1),
            shortened(secret, -kept - 1),
        ):
            assert redactor.text(text).strip(".…") == "***", text


def test_what_only_starts_like_a_secret_stays():
    redactor = Redactor()
    redactor.add(["/home/runner/work/shop/key.json", "s3://lake-2026/keys/a", "warehouse_Xq7"])
    text = "/home/runner/work/shop/lake s3://lake-2026/orders warehouse_orders"
    assert redactor.text(text) == text


RECONCILE = {"reconcile": [{"input": "source", "sum": {"column": "cents"}, "severity": "warn"}]}
QUOTING = {
    "exception": ({"body": "int(frame['name'][0])"}, CELL),
    "log": ({"body": "print(frame)"}, CELL),
    "exit": ({"body": "raise SystemExit(frame['name'][0])"}, CELL),
    "detail": (
        {
            "body": "frame = frame.assign(cents=1)",
            "CONFIG": {"expectations": {"result": RECONCILE}},
        },
        "7654321",
    ),
}


@pytest.mark.parametrize("way", QUOTING)
def test_a_live_cell_is_shown_only_with_samples(repo, tmp_path, way):
    (live := tmp_path / "live.csv").write_text(f"name,cents\n{CELL},7654321\n")
    repo.task("u/p/feed", reads=source(str(live)))
    repo.task("u/p/t", reads="lake/feed")
    repo.commit()
    edit, cell = QUOTING[way]
    repo.task("u/p/t", reads="lake/feed", **edit)
    check = ["check", "--base", "HEAD", "--live-inputs"]
    said = everything(repo.ci(*check))
    assert cell not in said and "Pass --samples" in said
    assert cell in everything(repo.ci(*check, "--samples"))
