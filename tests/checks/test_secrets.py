"""Every command has the same answer to whether something is a secret."""

import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ubunye.core import secrets as engine

from ubunye_ci.core import secrets

TOKEN = "ghp_" + "Ab3" * 12


def test_a_token_under_an_ordinary_key_is_refused_and_masked(repo):
    body = "raise ValueError(self.config['CONFIG']['transform']['params']['note'])"
    repo.task("u/p/t", body=body, CONFIG={"transform": {"params": {"note": f"use {TOKEN}"}}})
    calls = {
        ("check", "--all"): "plain-credential",
        ("export", "spark-pipeline"): "secret-in-export",
        ("export", "airflow", "--archive"): "secret-in-export",
        ("run",): "task-failed",
    }
    for arguments, rule in calls.items():
        result = repo.ci(*arguments)
        assert rule in result.rules
        kept = b"".join(path.read_bytes() for path in result.out.rglob("*") if path.is_file())
        assert TOKEN not in result.text and TOKEN.encode() not in kept
    assert "use ***" in result.text


def test_a_templates_default_keeps_the_archive_from_being_written(repo):
    password = "{{ env.X | default('Xq7madeUp') }}"
    repo.task("u/p/t", CONFIG={"transform": {"params": {"password": password}}})
    result = repo.ci("export", "airflow", "--archive")
    assert "secret-in-export" in result.rules
    assert not (result.out / "exports/code.zip").exists()


@pytest.mark.parametrize(
    ("value", "spelled_out"),
    [
        ('{{ env.X | d("Xq7madeUp", true) }}', True),
        ("{{ env.X | default(default_value='Xq7madeUp') }}", True),
        ("{{ env.get('X', 'Xq7madeUp') }}", True),
        ("{{ env.X or 'Xq7madeUp' }}", True),
        ("{{ env.X if mode == 'PROD' else 'Xq7madeUp' }}", True),
        ("{{ 'Xq7madeUp' }}", True),
        ("Xq7madeUp{{ env.X }}", True),
        (["Xq7madeUp"], True),
        ("{{ env.X }}", False),
        ("{{ env['DB_PASSWORD'] | default('') }}", False),
        ("{{ env.X | default('secret://env/Y') }}", False),
        ("Bearer {{ env.X }}", False),
        ("{{ env.HOME }}/account.json", False),
        ("{{secrets/scope/key}}", False),
        ("${DB_PASSWORD}", False),
    ],
)
def test_what_a_file_spells_out(value, spelled_out):
    assert bool(secrets.in_plain_text({"password": value})) == spelled_out


def test_a_list_of_words_or_names_is_no_credential():
    lists = {"special_tokens": ["[CLS]", "hello"], "secrets": ["API_KEY"], "tokens": ["Xq7madeUp"]}
    assert list(secrets.in_plain_text({**lists, "image_pull_secrets": "registry"})) == [
        ("tokens", 0)
    ]


WORDS = sorted(
    {*engine._SECRET_WORDS, *engine._NOT_SECRET_FIRST, *engine._NOT_SECRET_LAST, "db", "author"}
    | {word for pair in engine._SECRET_PAIRS for word in pair}
)


@pytest.mark.parametrize(
    "spell", ["_".join, "-".join, lambda words: "".join(map(str.title, words))]
)
def test_a_name_that_the_engine_takes_for_a_secret_is_one_here(spell):
    names = [spell([first, last]) for first in ["", *WORDS] for last in WORDS]
    hidden = [name for name in names if engine.looks_secret(name)]
    assert len(hidden) > 1000
    assert [name for name in hidden if not secrets.looks_secret(name)] == []


@given(st.binary(max_size=9), st.text(min_size=8, max_size=30), st.binary(max_size=9))
def test_a_secret_is_masked_wherever_it_lies_within_base64(before, value, after):
    redactor = secrets.Redactor()
    redactor.add([secret := f"pw{value}"])
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        assert "***" in redactor.text(encode(before + secret.encode() + after).decode())


@pytest.mark.parametrize(
    "url", ["jdbc:oracle:thin:scott/Xq7madeUp@db:1521/shop", "jdbc:mysql://scott:Xq7madeUp@db/shop"]
)
def test_a_destination_is_shown_without_its_login(repo, url):
    repo.task("u/p/t", writes={"format": "jdbc", "url": url, "table": "orders"})
    shown = repo.ci("list").text
    assert "shop/orders" in shown and "scott" not in shown and "Xq7madeUp" not in shown
