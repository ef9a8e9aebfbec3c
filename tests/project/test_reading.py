"""Configs, ubunye-ci.yaml and dates as people write and save them."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ubunye.config.resolver import resolve_config

from ubunye_ci.core.errors import Failure, UsageError
from ubunye_ci.project import dates, loading, settings, templates, yaml_file
from ubunye_ci.project.tasks import Request

_PIECES = [
    "a",
    "/",
    " ",
    "\n",
    "\r\n",
    "{",
    "}",
    "{{ dt }}",
    "{{dt}}",
    "{{ dt[:4] }}",
    "{{ env.SET }}",
    "{# c #}",
]
_PIECES += [
    "{{ env.UNSET | default('d') }}",
    "{% if dt %}y{% endif %}",
    "{{ odd }}",
    "{{- dt -}}",
    "{{ true }}",
]


@given(st.lists(st.sampled_from(_PIECES), max_size=5).map("".join))
def test_rendering_agrees_with_the_engine(text):
    variables, environment = {"dt": "2026-07-13", "odd": "{{ dt }} \\1"}, {"SET": "value"}
    ours = templates.render({"key": text}, variables, environment)
    try:
        expected = resolve_config({"key": text}, variables, environment)
    except Exception:
        assert ours.broken or ours.missing
    else:
        assert (ours.value, ours.broken, ours.missing) == (expected, {}, {})


@pytest.mark.parametrize(
    "text", ["{{ dt }}", "{{ env.EMPTY }}", "{{ env.get('X') }}", "{{ dt[:4] }}"]
)
def test_a_missing_value_is_never_rendered_as_none_or_nothing(text):
    rendered = templates.render({"path": f"lake/{text}"}, {"dt": None}, {"EMPTY": ""})
    assert ("path",) in rendered.missing


@pytest.mark.parametrize(
    "text", ["{{ ''.__class__.__mro__ }}", "{{ lipsum.__globals__.os }}", "{{ 'a' * 10**9 }}"]
)
def test_a_template_cannot_run_code_or_fill_memory(text):
    assert templates.render([text], {}, {}).broken


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a: " + b"[" * 100_000, "64 levels deep|nesting depth"),
        (b"a: " + b"[" * 70 + b"]" * 70, "64 levels deep"),
        (b"a: &a [*a]", "64 levels deep"),
        (
            b"a0: &a0 [1,1]\n"
            + b"".join(b"a%d: &a%d [*a%d,*a%d]\n" % (n + 1, n + 1, n, n) for n in range(40)),
            "100,000 values",
        ),
        (b"#" * 1_000_001, "1,000,000 bytes"),
        (b"a:\n\tb: 1", "line 2.*tabs"),
        (b"a: {{ dt }}/x", "quotes"),
        (b"a: caf\xe9", "UTF-8"),
        (b"a: 2026-13-45", "quotes"),
        (b"- a", "top level"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_yaml_is_refused_with_its_cause(content, cause):
    with pytest.raises(Failure, match=cause):
        yaml_file.parse(content, "config.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_saved_on_windows_load_like_clean_ones(repo, encoding):
    folder = repo.task("u/p/t", writes="lake/café")
    clean = loading.load(Request(repo.root, {})).tasks["u/p/t"]
    for path in (folder / "config.yaml", repo.root / "ubunye-ci.yaml"):
        path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    saved = loading.load(Request(repo.root, {})).tasks["u/p/t"]
    assert (saved.config, saved.backend, saved.problems) == (clean.config, "pandas", [])


def parsed(text, tmp_path):
    return settings.parse(text.encode(), "ubunye-ci.yaml", tmp_path)


def test_settings_keep_values_as_typed_and_forgive_spelling(tmp_path):
    text = (
        "Backend: Pandas\nimport-paths: lib\ntimeout: 2 min\n"
        "variables: {country: NO, n: 007, v: 1.10, dt: 2026-07-13}\ntasks:\n"
    )
    found = parsed(text, tmp_path).for_task("u/p/t", None)
    assert (found.backend, found.import_paths, found.timeout) == ("pandas", ["lib"], 120)
    assert found.variables == {"country": "NO", "n": "007", "v": "1.10", "dt": "2026-07-13"}


def test_later_layers_of_settings_win_and_mappings_merge(tmp_path):
    text = """
        variables: {a: default, b: default, c: default, d: default}
        spark: {conf: {x: "1"}, packages: one}
        tasks: {"u/*": {variables: {b: task, c: task, d: task}, spark: {packages: two}}}
        deploy_targets:
          prod:
            variables: {c: target, d: target}
            tasks: {t: {variables: {d: both}}}
    """
    found = parsed(text, tmp_path).for_task("u/p/t", "prod")
    assert found.variables == {"a": "default", "b": "task", "c": "target", "d": "both"}
    assert (found.spark.conf, found.spark.packages) == ({"x": "1"}, ["one", "two"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mode: a\nbakend: pandas", "line 2: 'bakend' is not a setting. Did you mean 'backend'"),
        ("tasks:\n  t:\n    timout: 3", "line 3.*Did you mean 'timeout'"),
        ("timeout: soon", "like 90s"),
        ("mode: a\nmode: b", "'mode' is given twice"),
        ("rules: {unchecked: fatal}", "'error', 'warning', 'note' or 'off'"),
    ],
)
def test_bad_settings_name_the_line_and_the_remedy(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        parsed(text, tmp_path)


def test_misnamed_files_are_not_passed_over(repo):
    folder = repo.task("u/p/t")
    (folder / "config.yaml").rename(folder / "config.yml")
    assert "Rename 'config.yml' to config.yaml" in repo.ci("run").task("u/p/t")["reason"]
    (repo.root / "ubunye-ci.yaml").rename(repo.root / "ubunye-ci.yml")
    assert "Rename it to ubunye-ci.yaml" in repo.ci("list").text


def expand(text, **more):
    return dates.expand(text, lambda: date(2026, 7, 14), **more)


@pytest.mark.parametrize(
    "text", [" 2026-07-13 ", "2026/07/13", "2026-7-13", "2026-07-13T00:00:00.000Z", "Yesterday"]
)
def test_spellings_of_one_date(text):
    assert expand(text) == ["2026-07-13"]


def test_ranges_and_formats_of_the_users_own():
    assert expand("2026-06-30 .. 2026-07-01") == ["2026-06-30", "2026-07-01"]
    assert expand("202607") == ["202607"]
    assert expand("13/07/2026", own_format=True) == ["13/07/2026"]


@pytest.mark.parametrize(
    "text",
    [
        "01/02/2026",
        "2026-02-30",
        "None",
        "{{ ds }}",
        "2026-07-07..2026-07-01",
        "yesteday",
        "0001-01-01..9999-01-01",
    ],
)
def test_doubtful_dates_are_refused(text):
    with pytest.raises(UsageError):
        expand(text)
