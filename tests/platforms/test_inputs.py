"""CI inputs as people type them."""

import importlib
import json
import os
import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.tools import ROOT

from ubunye_ci.core.errors import UsageError
from ubunye_ci.platforms import arguments, inputs


def command(name):
    return importlib.import_module(f"ubunye_ci.cli.{name}").command


def parsed(**typed):
    """What the command's own parser makes of these inputs."""
    given = inputs.given({inputs.PREFIX + name.upper(): value for name, value in typed.items()})
    name = arguments.command_name(given)
    return (
        command(name).make_context(name, arguments.command_line(name, command(name), given)).params
    )


def test_every_input_reaches_a_command_and_every_flag_has_an_input():
    options = [o for name in inputs.COMMANDS for o in command(name).params if o.opts[0][0] == "-"]
    flags = {entry.flag for entry in inputs.INPUTS if entry.flag and not entry.commands}
    assert flags <= {flag for option in options for flag in option.opts}
    assert {option.opts[-1] for option in options if flags.isdisjoint(option.opts)} == {
        "--out",
        "--json",
        "--temporary-out",
        "--in-process",
    }


@pytest.mark.parametrize(
    "typed", ["a,b c", " a , b c, ", "a\r\n\r\nb c\r\n", "- a\n- b c", '["a", "b c"]']
)
def test_a_list_may_be_typed_in_any_usual_way(typed):
    assert parsed(command=" Run ", tasks=typed)["tasks"] == ("a", "b c")


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("a=1, b=2", ["a=1", "b=2"]),
        ("columns=x,y", ["columns=x,y"]),
        ("filter=x=1,y=2\n", ["filter=x=1,y=2"]),
        ("# why\r\n a = 1 \r\nb=$HOME 'q'\r\n", ["a=1", "b=$HOME 'q'"]),
        ('{"a": "two\\nlines", "b": 2}', ["a=two\nlines", "b=2"]),
    ],
)
def test_variables_come_by_line_by_comma_or_as_json(typed, expected):
    assert list(parsed(command="run", vars=typed)["variables"]) == expected


@given(st.text(min_size=1))
def test_any_value_arrives_unchanged_and_never_as_a_flag(value):
    found = parsed(command="run", vars=json.dumps({"a": value}), mode=f"--{value}")
    assert (found["variables"], found["mode"]) == ((f"a={value}",), f"--{value}".strip())


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("True", True),
        (" yes ", True),
        ("False", False),
        ("off", False),
        ("", False),
        ("$(Unset.Name)", False),
    ],
)
def test_booleans(typed, expected):
    assert parsed(command="run", changed=typed)["changed"] is expected


def test_a_check_that_is_told_not_only_changed_takes_all():
    assert (parsed(changed="false")["everything"], parsed(rerun="false")["everything"]) == (
        True,
        False,
    )


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ({"command": "run", "comment": "flase"}, "'comment' is 'flase'. It must be true or false"),
        ({"command": "exprot"}, "Did you mean 'export'"),
        ({"command": "run", "_given": '{"Dirs": "x"}'}, "no input 'dirs'. Did you mean 'dir'"),
        ({"command": "list", "rerun": "true"}, "'rerun' does not apply to the command 'list'"),
        ({"command": "run", "target": "airflow"}, "'target' does not apply"),
        ({"command": "run", "jobs": "many"}, "'jobs' is wrong"),
        ({"command": "run", "tasks": "[]"}, "'tasks' is an empty list"),
        ({"command": "run", "vars": "{a: 1}"}, "not a JSON object"),
        ({"command": "run", "retention_days": "1 week"}, "'retention-days' must be a whole number"),
        ({"command": "evidence", "records": "here"}, "'release' is wrong. Missing"),
        ({"command": "comment"}, "'folders' is wrong"),
        ({"command": "run", "artifact_name": "shop/orders"}, "'artifact-name' cannot hold"),
    ],
)
def test_a_wrong_input_is_refused_by_name(typed, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        parsed(**typed)


def test_under_act_the_workflows_own_inputs_are_not_mistakes():
    names = {inputs.GIVEN: '{"date": "x", "task": "y"}'}
    assert set(inputs.given(names)) == {"date", "task"}
    assert set(inputs.given({**names, "ACT": "true"})) == {"task"}


def test_a_refusal_still_leaves_an_annotation_a_status_and_a_report(repo, variables, tmp_path):
    result = repo.ci("ci", env=variables("github", UBUNYE_CI_INPUT_WORKING_DIRECTORY="nowhere"))
    assert (
        result.code == 2
        and "::error title=wrong-call::The input 'working-directory'" in result.stdout
    )
    assert re.search(r"status<<\w+\nfailed", (tmp_path / "output").read_text())
    assert len(list(tmp_path.glob("ubunye-ci/*/ubunye-out/report.json"))) == 1


@pytest.mark.parametrize(
    ("typed", "printed"),
    [
        ("", ""),
        ("$(python)", ""),
        (sys.executable, ""),
        (" 3.99.x ", "install=3.99\n"),
        ("/no/python", ""),
    ],
)
def test_a_python_is_installed_only_for_a_version_that_is_missing(typed, printed):
    def launch(step):
        script, env = (
            ROOT / "src/ubunye_ci/platforms/launch.sh",
            {**os.environ, "UBUNYE_CI_INPUT_PYTHON": typed},
        )
        return subprocess.run(["sh", script, step], env=env, capture_output=True, text=True)

    assert launch("probe").stdout == printed
    missing = printed or typed == "/no/python"
    assert ("input 'python'" in launch("restore").stderr) == bool(missing)


def test_a_bad_artifact_name_stops_the_run_and_is_not_given_to_the_upload(
    repo, variables, tmp_path
):
    repo.task("shop/load/orders")
    typed = {"UBUNYE_CI_INPUT_COMMAND": "run", "UBUNYE_CI_INPUT_ARTIFACT_NAME": "shop/orders"}
    assert repo.ci("ci", env=variables("github", **typed)).code == 2
    assert not (repo.root / "lake").exists()
    assert re.search(r"artifact-name<<\w+\nubunye-run-", (tmp_path / "output").read_text())
