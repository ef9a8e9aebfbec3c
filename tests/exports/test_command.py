"""`ubunye-ci export`: its flags, its files, and what it refuses or warns of."""

import ast
import base64
import json
import shlex
import shutil
import subprocess
import sys
import zipfile
from datetime import date

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from support.exports import HOSTILE, files_in
from support.repos import Repo, source
from support.tools import ROOT

from ubunye_ci.exports import build
from ubunye_ci.exports import source as writing
from ubunye_ci.exports.orchestration import Orchestration
from ubunye_ci.exports.spec import identifier
from ubunye_ci.exports.steps import Overrides
from ubunye_ci.project import loading
from ubunye_ci.project.export_settings import TARGETS
from ubunye_ci.project.tasks import Request

AIRFLOW = {"type": "airflow", "schedule": "0 2 * * *"}
CLAIMS = "pipelines/fraud/etl/claims/config.yaml"
CANARY = "canary-5512-8834"


def exported(result):
    return files_in(result.out / "exports")


def dag_of(result, name="a__b__c"):
    return exported(result)[f"airflow/ubunye_{name}.py"].decode()


def chain(repo, **section):
    repo.task("shop/stage/orders", ORCHESTRATION={**AIRFLOW, **section})
    repo.task("shop/model/priced", reads="lake/orders", ORCHESTRATION=AIRFLOW)


def test_the_engines_spellings_work(repo, export):
    repo.task(
        "fraud/etl/claims", ENGINE={"profiles": {"PROD": {}, "DEV": {}}}, ORCHESTRATION=AIRFLOW
    )
    repo.task("fraud/etl/other")
    assert (
        export("airflow", "-c", CLAIMS, "-o", "dags/claims_etl.py", "--profile", "prod").code == 0
    )
    assert (
        export("databricks", "-c", CLAIMS, "-o", "jobs/claims_etl.json", "--profile", "prod").code
        == 0
    )
    assert list(files_in(repo.root / "dags")) == ["claims_etl.py"]
    assert "--mode PROD" in (repo.root / "dags/claims_etl.py").read_text()
    job = json.loads((repo.root / "jobs/claims_etl.json").read_text())
    assert {"name": "ubunye_mode", "default": "PROD"} in job["parameters"]
    assert (
        "PROD, DEV" in export("-c", CLAIMS, "--profile", "live").finding("unknown-mode")["message"]
    )


def test_each_task_goes_to_its_own_type_and_one_with_none_is_listed(repo, export):
    for kind in ("airflow", "Prefect"):
        repo.task(f"a/b/{kind.lower()}", ORCHESTRATION={"type": kind})
    repo.task("a/b/plain")
    result = export()
    assert (result.code, result.statuses["a/b/plain"]) == (0, "skipped")
    assert "Not exported" in result.task("a/b/plain")["reason"]
    assert result.task("a/b/prefect")["exports"] == ["exports/prefect/ubunye_a__b__prefect.py"]
    assert set(export("dagster").statuses.values()) == {"passed"}


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["airflw"], "Did you mean 'airflow'"),
        (["--group", "usecases"], "Did you mean 'usecase'"),
        (["-o", "one.py"], "can hold one job"),
        (["-t", "orders", "-o", "one.json"], "is a .py file"),
        (["-o", "data/orders.csv"], "is a file"),
        (["-o", "pipelines/shop/stage/orders/dags"], "within a task"),
        (["--verify"], "No exports are checked in"),
        (["--prune"], "Add -o"),
    ],
)
def test_a_wrong_call_names_its_remedy(repo, export, arguments, said):
    chain(repo)
    result = export(*arguments)
    assert result.code == 2 and said in result.text


@pytest.mark.parametrize(
    ("section", "said"),
    [
        ("airflow", "must hold `key: value` lines"),
        ({"schedule": "@daily"}, "type: It is missing"),
        ({"type": "airflwo"}, "Did you mean 'airflow'"),
        ({**AIRFLOW, "retries": -1}, "greater than or equal to 0"),
        ({**AIRFLOW, "retries": True}, "write a number"),
        ({**AIRFLOW, "timezone": "Europe/Berln"}, "Did you mean 'Europe/Berlin'"),
        ({**AIRFLOW, "timeout": "soon"}, "is not a duration"),
        ({**AIRFLOW, "catchup": True}, "needs a start_date"),
        ({**AIRFLOW, "tags": {"a": 1}}, "valid list"),
        ({**AIRFLOW, "dag_id": "a b"}, "DAG's name"),
        ({**AIRFLOW, "dag_id": "ubunye_a__a__good"}, "its own name"),
        ({**AIRFLOW, "schedule": "@upstream"}, "would never start"),
    ],
)
def test_one_bad_task_fails_alone(repo, export, section, said):
    repo.task("a/a/good", ORCHESTRATION=AIRFLOW)
    repo.task("a/b/bad", ORCHESTRATION=section)
    result = export("airflow", "-o", "dags")
    assert (result.code, result.statuses) == (1, {"a/a/good": "passed", "a/b/bad": "failed"})
    assert said in result.task("a/b/bad")["reason"]
    assert list(files_in(repo.root / "dags")) == ["ubunye_a__a__good.py"]


def test_a_task_that_no_job_could_run_fails(repo, export):
    repo.task("a/b/variable", writes="lake/{{ dt }}/{{ env.ROOT }}/{{ region }}")
    repo.task("a/b/schema", VERSON="1")
    repo.write("pipelines/a/b/yaml/transformations.py", "")
    repo.write("pipelines/a/b/yaml/config.yaml", "CONFIG: [")
    result = export("airflow")
    assert set(result.statuses.values()) == {"failed"}
    assert "--var region=" in result.task("a/b/variable")["reason"]
    assert export("airflow", "-t", "variable", "--var", "region=north").code == 0


def test_extra_fields_pass_through_or_are_named(repo, export):
    extras = {
        "start_date": "2026-01-01",
        "Catchup": "yes",
        "timezone": "Asia/Tokyo",
        "pooll": "x",
        "work_pool": "y",
    }
    repo.task("a/b/c", ORCHESTRATION={**AIRFLOW, **extras})
    result = export()
    assert "start_date=datetime(2025, 12, 31, 15, 0, 0" in dag_of(
        result
    ) and "catchup=True" in dag_of(result)
    unused = [f["message"] for f in result.report["findings"] if f["rule"] == "export-unused-field"]
    assert len(unused) == 2 and "Did you mean 'pool'" in unused[0]


def test_a_config_as_people_save_it_gives_the_same_values(repo, export):
    config = repo.task("a/b/c", CONFIG={"transform": {"params": {"flag": "off"}}}) / "config.yaml"
    text = config.read_text().replace("flag:", "country: NO\n      flag:")
    text += "ORCHESTRATION:\n  Type: Databricks\n  owner: NO\n  tags: [on, 1.10, 007]\n  schedule: ' 0 2 * * * '\n"
    config.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    resource = yaml.safe_load(exported(export())["databricks/resources/ubunye_a__b__c.job.yml"])
    assert resource["resources"]["jobs"]["ubunye_a__b__c"]["tags"] == {
        "on": "",
        "1.10": "",
        "007": "",
        "owner": "NO",
    }
    module = exported(export("spark-pipeline"))[
        "spark-pipeline/ubunye_a__b__c/transformations/ubunye_a__b__c.py"
    ]
    (held,) = [
        n.value
        for n in ast.parse(module).body
        if isinstance(n, ast.Assign) and n.targets[0].id == "CONFIG"
    ]
    assert ast.literal_eval(held)["CONFIG"]["transform"] == {
        "type": None,
        "params": {"country": False, "flag": "off"},
    }


@pytest.mark.parametrize("target", TARGETS)
def test_the_same_input_gives_the_same_bytes_anywhere(tmp_path, target):
    made = []
    for place, env in {
        "one": {"TZ": "Asia/Tokyo", "PYTHONHASHSEED": "1"},
        "two/deep er": {"PYTHONHASHSEED": "2"},
    }.items():
        repo = Repo(tmp_path / place)
        shutil.copytree(
            ROOT / "examples/pipelines",
            repo.root / "pipelines",
            ignore=shutil.ignore_patterns(".*"),
        )
        repo.task("a/b/c", writes="{{ env.LAKE | default('lake') }}/c")
        repo.commit(place)
        if target != "spark-pipeline":
            env["LAKE"] = place
        # The second is made from outside the repository.
        cwd = repo.root if place == "one" else tmp_path
        result = repo.ci(
            "export", target, "-d", repo.root / "pipelines", "--archive", env=env, cwd=cwd
        )
        assert result.code == 0, result.text
        files = exported(result)
        made.append((json.loads(files.pop("release.json"))["deployment_id"], files))
        assert str(tmp_path) not in repr(files)
    assert made[0] == made[1]


def test_the_environment_stays_unresolved_and_default_destinations_are_named(
    repo, export, monkeypatch
):
    monkeypatch.setenv("CATALOG", "from_this_machine")
    repo.settings(
        deploy_targets={"prod": {"environment": {"CATALOG": "live"}, "run_records": "ops.runs"}}
    )
    table = {"format": "unity", "table": "{{ env.CATALOG | default('dev') }}.shop.orders"}
    repo.task("a/b/c", reads="{{ env.LANDING }}/x", writes=table, ORCHESTRATION=AIRFLOW)
    result = export()
    assert result.code == 0 and "from_this_machine" not in dag_of(result)
    assert 'ENVIRONMENT = ["LANDING"]' in dag_of(result)
    assert "dev.shop.orders, a default, unless the worker sets CATALOG" in result.text
    assert "export-no-record-store" in result.rules
    result = export("--deploy-target", "prod", "--backend", "spark")
    assert result.rules == [] and "result -> live.shop.orders" in result.stdout
    assert "--deploy-target prod" in dag_of(result)
    assert export("--deploy-target", "prd").code == 2
    assert "export-needs-environment" in export("databricks").rules


@pytest.mark.parametrize("target", ["airflow", "databricks"])
@pytest.mark.parametrize(
    ("arguments", "section"),
    [
        (["--var", f"db_password={CANARY}"], {}),
        (["--var", f"url=postgresql://me:{CANARY}@db/x"], {}),
        (["--var", f"plain={CANARY}"], {}),
        (["--run-records", f"https://me:{CANARY}@store/x"], {}),
        (["--install", f"git+https://me:{CANARY}@git/x@v1"], {}),
        (
            [],
            {
                "kubernetes": {"annotations": {"token": CANARY}},
                "databricks": {"spark_conf": {"fs.secret.key": CANARY}},
            },
        ),
    ],
)
def test_a_secret_fails_the_export_and_appears_nowhere(
    repo, export, monkeypatch, target, arguments, section
):
    if "plain" in str(arguments):
        monkeypatch.setenv("DB_TOKEN", CANARY)
    repo.task("a/b/c", ORCHESTRATION={**AIRFLOW, **section})
    result = export(target, *arguments)
    assert result.code == 1 and "secret-in-export" in result.rules
    assert CANARY not in result.text + repr(files_in(result.out))


def test_secrets_that_a_job_reads_for_itself_stay_out(repo, export, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", CANARY)
    table = {
        "format": "jdbc",
        "url": f"jdbc:postgresql://me:{CANARY}@db/x?password={CANARY}",
        "table": "t",
    }
    engine = {
        "spark_conf": {"spark.hadoop.fs.s3a.secret.key": CANARY, "spark.x": "{{ env.DB_PASSWORD }}"}
    }
    repo.task(
        "a/b/c",
        writes=table,
        ENGINE=engine,
        ORCHESTRATION={**AIRFLOW, "databricks": {"node_type_id": "x"}},
    )
    for target in ("airflow", "databricks", "dagster"):
        result = export(target, "--var", "api_token=secret://env/DB_PASSWORD")
        assert result.code == 0, result.text
        everything = result.text + repr(files_in(result.out))
        assert (
            CANARY not in everything
            and base64.b64encode(CANARY.encode())[:16].decode() not in everything
        )
    result = export("--archive")
    assert result.code == 1 and "code.zip" not in exported(result)


def test_side_effects_mean_no_retries(repo, export):
    repo.settings(tasks={"c": {"side_effects": True}})
    repo.task("a/b/c", ORCHESTRATION={**AIRFLOW, "retries": 5})
    said = {
        "airflow": "retries=0",
        "databricks": '"max_retries": 0',
        "prefect": '"retries": 0',
        "dagster": "max_retries=0",
    }
    for target, text in said.items():
        result = export(target)
        assert text in (result.out / result.task("a/b/c")["exports"][0]).read_text()
        assert "export-no-retries" in result.rules


@pytest.mark.parametrize("target", TARGETS)
def test_an_edge_that_is_not_kept_is_named(repo, export, target):
    chain(repo)
    message = export(target, "-t", "priced").finding("export-edge-not-kept")["message"]
    assert "shop/model/priced reads from shop/stage/orders (through lake/orders)" in message


def test_a_group_is_exported_whole_or_not_at_all(repo, export):
    chain(repo, schedule="0 0 2 * * ?")
    result = export("-t", "priced", "--group", "usecase")
    assert len(result.statuses) == 2 and "export-edge-not-kept" not in result.rules
    for section, rule in [
        ({"schedule": "0 3 * * *"}, "export-group-conflict"),
        ({"timezone": "Asia/Tokyo"}, "export-group-conflict"),
        ({"dt_offset": -1}, "export-group-conflict"),
        ({"type": "airflw"}, "invalid-orchestration"),
    ]:
        chain(repo, **section)
        result = export("--group")
        assert sorted(result.statuses.values()) == ["blocked", "failed"] and rule in result.rules
        assert list(exported(result)) == ["release.json"]


def test_verify_shows_the_diff_and_its_command_mends_everything(repo, export):
    chain(repo)
    repo.task("shop/mart/old", ORCHESTRATION=AIRFLOW)
    call = ["airflow", "-o", "my dags", "--var", "a=b c", "--mode", "PROD"]
    export(*call)
    theirs = repo.write("my dags/theirs.py", "")
    for path in (repo.root / "my dags").glob("ubunye_*"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert export(*call, "--verify").code == 0
    chain(repo, retries=0)
    shutil.move(repo.root / "pipelines/shop/mart/old", repo.root / "pipelines/shop/mart/new")
    before = files_in(repo.root / "my dags")

    result = export(*call, "--verify")

    assert result.code == 1 and {"export-stale", "export-missing", "export-orphaned"} <= set(
        result.rules
    )
    assert "+        retries=0," in result.stdout and files_in(repo.root / "my dags") == before
    mend = shlex.split(result.finding("export-stale")["message"].partition("Run: ")[2])
    assert export(*mend[2:]).code == export(*call, "--verify").code == 0
    assert theirs.exists() and not (repo.root / "my dags/release.json").exists()


def test_verify_does_not_show_what_a_link_leads_to(repo, export, tmp_path):
    repo.task("a/b/c", ORCHESTRATION=AIRFLOW)
    (tmp_path / "private").write_text(CANARY)
    (repo.root / "dag.py").symlink_to(tmp_path / "private")
    result = export("-o", "dag.py", "--verify")
    assert "export-stale" in result.rules
    assert CANARY not in result.text + repr(files_in(result.out))
    assert export("-o", "dag.py").code == export("-o", "dag.py", "--verify").code == 0
    assert (tmp_path / "private").read_text() == CANARY


def test_only_prune_removes_and_never_the_job_of_a_task_left_out_or_broken(repo, export):
    chain(repo)
    repo.task("shop/mart/old", ORCHESTRATION=AIRFLOW)
    export("-o", "deploy")
    shutil.rmtree(repo.root / "pipelines/shop/mart")
    assert "export-orphaned" in export("-o", "deploy").rules
    assert len(files_in(repo.root / "deploy/airflow")) == 3
    chain(repo, retries="many")
    export("-o", "deploy", "-t", "orders", "--prune")
    assert len(files_in(repo.root / "deploy/airflow")) == 2


def test_checked_in_exports_follow_the_settings_and_not_the_call(repo, export):
    entries = [
        {"path": f"dags/{mode}", "target": "airflow", "mode": mode} for mode in ("TEST", "PROD")
    ]
    repo.settings(
        exports={"checked_in": entries, "prefix": "{{ mode | lower }}_", "group": "usecase"}
    )
    chain(repo)
    assert (
        "Run: ubunye-ci export --update" in export("--verify").finding("export-missing")["message"]
    )
    assert export("--update").code == export("--verify", "--mode", "OTHER").code == 0
    assert sorted(files_in(repo.root / "dags")) == ["PROD/prod_shop.py", "TEST/test_shop.py"]
    repo.settings(exports={"checked_in": "../outside"})
    assert "outside the repository" in export("--update").text


def test_the_release_names_every_exported_file_and_can_be_required(repo, export):
    chain(repo)
    result = export()
    release = json.loads(exported(result)["release.json"])
    assert set(release["exports"]) == set(exported(result)) - {"release.json"}
    assert release["release_id"] == result.report["release_id"]
    other = json.loads(
        exported(export("prefect", "--expect-release", release["release_id"]))["release.json"]
    )
    assert (
        other["release_id"] == release["release_id"]
        and other["deployment_id"] != release["deployment_id"]
    )
    repo.task("shop/stage/orders", body="frame = frame.head(1)", ORCHESTRATION=AIRFLOW)
    result = export("--expect-release", release["release_id"], "-o", "dags")
    assert (result.code, result.rules) == (1, ["unexpected-release"])
    assert not (repo.root / "dags").exists() and not (result.out / "exports").exists()


def test_the_archive_holds_what_the_task_needs_to_run_and_no_more(repo, export, tmp_path):
    for name in ("shared/used.py", "shared/unused.py", "pipelines/a/b/c/README.md"):
        repo.write(name, "")
    repo.task(
        "a/b/c", reads=source(str(repo.root / "data/orders.csv")), header="import shared.used"
    )
    repo.task("a/b/other")
    with zipfile.ZipFile(
        export("airflow", "-t", "c", "--archive").out / "exports/code.zip"
    ) as archive:
        own = ["pipelines/a/b/c/config.yaml", "pipelines/a/b/c/transformations.py"]
        assert archive.namelist() == [*own, "shared/used.py", "ubunye-ci.yaml"]
        archive.extractall(tmp_path / "worker")
    release = repo.root / "ubunye-out/exports/release.json"
    assert repo.ci("run", "--release", release, cwd=tmp_path / "worker").statuses == {
        "a/b/c": "passed"
    }


def test_ubunye_ci_is_never_installed_by_its_bare_name(repo, export):
    chain(repo)
    assert (
        "not on PyPI"
        in export("--install", "ubunye-ci==1.0").finding("invalid-export-settings")["message"]
    )
    assert "github.com/ubunye/action@v1.2.0" in dag_of(
        export("--install", "v1.2.0"), "shop__stage__orders"
    )


@pytest.mark.parametrize("target", ["databricks", "spark-pipeline"])
def test_exporting_imports_no_spark_or_pandas(repo, target):
    chain(repo)
    start = [
        sys.executable,
        "-X",
        "importtime",
        ROOT / "src/ubunye_ci/installer/start.py",
        "ubunye_ci",
    ]
    done = subprocess.run(
        [*start, "export", target], cwd=repo.root, capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pydantic" in imported and not imported & {"pyspark", "pandas", "pyarrow", "numpy"}


PARTS = st.text("aB_-. é$1", min_size=1, max_size=4) | st.just("x" * 90)


@given(st.sets(st.lists(PARTS, min_size=3, max_size=3).map("/".join), min_size=2, max_size=30))
def test_ids_are_valid_and_distinct(paths):
    ids = {
        identifier(path)
        for path in {*paths, "a_b/c/d", "a/b_c/d", "a/b__c/d", "a__b/c/d", "A/b_c/d"}
    }
    assert len(ids) == len({*paths, "a_b/c/d", "a/b_c/d", "a/b__c/d", "a__b/c/d", "A/b_c/d"})
    assert all(
        name.isascii() and f"_{name}".isidentifier() and name == name.lower() and len(name) <= 80
        for name in ids
    )


TEXT = st.text(st.characters(exclude_categories=["Cs"]) | st.sampled_from("\"'\\\n{}#:"))
WORDS = st.sampled_from(["on", "NO", "null", "1e3", "0o7", "y", "~"])


@settings(max_examples=200)
@given(
    st.recursive(
        TEXT | WORDS | st.integers(),
        lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner),
        max_leaves=8,
    )
)
def test_any_text_stays_text_in_python_and_yaml(value):
    assert ast.literal_eval(writing.literal(value)) == value
    assert yaml.safe_load(writing.yaml_document("mark", [value])) == [value]


VALUES = st.sampled_from(
    [
        0,
        -1,
        3,
        1.5,
        10**30,
        float("nan"),
        float("inf"),
        True,
        None,
        "",
        "15m",
        "2026-01-01",
        "0001-01-01",
        "{{",
        "{{ x }}",
        "\0",
        HOSTILE,
        b"x",
        date(2026, 1, 1),
    ]
)
NESTED = st.recursive(
    VALUES,
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(
                [
                    1,
                    "image",
                    "labels",
                    "num_workers",
                    "node_type_id",
                    "spark_conf",
                    "spark_env_vars",
                    "libraries",
                    "run_as",
                ]
            ),
            inner,
            max_size=3,
        )
    ),
    max_leaves=4,
)
FIELDS = st.sampled_from([*Orchestration.model_fields][1:] + ["databricks"] * 8)


@settings(max_examples=100)
@given(st.dictionaries(FIELDS, NESTED, min_size=1, max_size=2))
def test_any_section_gives_files_that_parse_or_a_finding(module_repo, fields):
    root = module_repo.root
    module_repo.task("a/b/c", ORCHESTRATION={**AIRFLOW, "timezone": "Asia/Tokyo", **fields})
    project = loading.load(Request(root, {}), root)
    pod = {"operator": "kubernetes", "image": "x"}
    for overrides in (
        *map(Overrides, TARGETS[:2]),
        *map(Overrides, TARGETS[3:]),
        Overrides("airflow", pod),
    ):
        made = build.make(project, project.tasks, overrides)
        assert bool(made.files) != bool(made.failed)
        for name, content in made.files.items():
            if name.endswith(".py"):
                names = {n.id for n in ast.walk(ast.parse(content)) if isinstance(n, ast.Name)}
                assert not names & {"inf", "nan"}
            elif name.endswith(".json"):
                json.loads(content, parse_constant=pytest.fail)
