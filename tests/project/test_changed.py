"""--changed: no missed change and no false one."""

import json
import socket
import subprocess

import pytest
from support.repos import Repo

from ubunye_ci.core.git import Git
from ubunye_ci.platforms.base import Base, CiFacts
from ubunye_ci.project import changes, loading
from ubunye_ci.project.impact import Impact
from ubunye_ci.project.tasks import Request


def reached(repo, base="main", facts=CiFacts()):  # noqa: B008
    project = loading.load(Request(repo.root, {}))
    found = Impact(project, changes.find(Git(repo.root), base, facts)).reached
    return {name.split("/")[-1]: (item.why, item.detail) for name, item in found.items()}


@pytest.fixture
def chain(repo):
    repo.task("u/p/first")
    repo.task("u/p/second", reads="lake/first")
    repo.write("data/other.csv", "a\n1\n")
    repo.task("u/p/apart", reads="data/other.csv")
    repo.commit()
    repo.git("switch", "-qc", "change")
    return repo


def append(repo, name, text="\nEDITED = 1\n"):
    path = repo.root / name
    path.write_text(path.read_text() + text)


def test_an_uncommitted_edit_reaches_all_downstream(chain):
    append(chain, "pipelines/u/p/first/transformations.py")
    assert reached(chain) == {
        "first": ("changed", "transformations.py changed"),
        "second": ("downstream", "reads from u/p/first"),
    }
    assert list(chain.ci("run", "--changed", "--base", "main").statuses) == [
        "u/p/first",
        "u/p/second",
    ]


def test_prose_comments_layout_and_other_peoples_merges_change_nothing(chain):
    chain.git("switch", "-q", "main")
    append(chain, "pipelines/u/p/apart/transformations.py")
    chain.commit()
    chain.git("switch", "-q", "change")
    chain.write("pipelines/u/p/first/README.md", "About")
    chain.write("pipelines/u/p/first/test_first.py", "x = 1")
    chain.write("unrelated.py", "x = 1")
    config = chain.root / "pipelines/u/p/first/config.yaml"
    config.write_text("# why\n" + config.read_text().replace("MODEL: etl", "MODEL:   'etl'"))
    append(chain, "ubunye-ci.yaml", "rules: {unchecked: warning}\n")
    assert reached(chain) == {}
    assert chain.ci("run", "--changed", "--base", "main").code == 0


@pytest.mark.parametrize(
    "header",
    [
        "import lib.pkg.rules",
        "from lib.pkg import rules",
        (
            "import sys\nfrom pathlib import Path\n"
            "sys.path.insert(0, str(Path(__file__).resolve().parents[4] / 'lib'))\nimport pkg.rules"
        ),
        (
            "import os, sys\nHERE = os.path.dirname(os.path.abspath(__file__))\n"
            "sys.path.append(os.path.join(HERE, '..', '..', '..', '..', 'lib/pkg'))\nimport rules"
        ),
        "import os, sys\nsys.path.insert(0, os.environ['WHERE'])\nfrom pkg import rules",
        "import importlib\nimportlib.import_module('lib.pkg.rules')",
    ],
)
def test_a_module_imported_indirectly_from_elsewhere(repo, header):
    repo.write("lib/pkg/rules.py", "from .deep import RATE")
    repo.write("lib/pkg/deep.py", "RATE = 1")
    repo.write("lib/pkg/unused.py", "x = 1")
    repo.task("u/p/user", header=header)
    repo.task("u/p/bystander")
    repo.commit()
    append(repo, "lib/pkg/unused.py")
    assert reached(repo) == {}
    append(repo, "lib/pkg/deep.py")
    assert reached(repo) == {"user": ("changed", "lib/pkg/deep.py changed")}
    (repo.root / "lib/pkg/deep.py").unlink()
    assert reached(repo) == {"user": ("changed", "lib/pkg/deep.py deleted")}


def test_a_tasks_own_helper_hides_one_of_the_same_name(repo):
    repo.write("helper.py", "x = 1")
    repo.write("pipelines/u/p/own/helper.py", "x = 2")
    repo.task("u/p/own", header="import helper")
    repo.task("u/p/shared", header="import helper")
    repo.commit()
    append(repo, "helper.py")
    assert list(reached(repo)) == ["shared"]


@pytest.mark.parametrize(
    ("file", "settings"),
    [
        ("data/other.csv", {}),
        ("pipelines/u/p/apart/fixtures/source.csv", {}),
        ("pipelines/u/p/apart/query.sql", {}),
        ("samples/x.csv", {"fixtures": {"source": "samples/x.csv"}}),
        ("needs.txt", {"requirements": "needs.txt"}),
        ("rules/a/b.json", {"watch": "rules/**/*.json"}),
    ],
)
def test_data_fixtures_requirements_and_watched_files(chain, file, settings):
    chain.write(file, "a\n")
    chain.settings(tasks={"apart": settings})
    base = chain.commit()
    append(chain, file, "b\n")
    assert list(reached(chain, base)) == ["apart"]


def test_a_file_that_code_opens_is_part_of_the_task(repo):
    repo.write("pipelines/u/p/t/prompt.md", "Say it")
    repo.task(
        "u/p/t",
        header="from pathlib import Path\nTEXT = (Path(__file__).parent / 'prompt.md').read_text()",
    )
    repo.commit()
    append(repo, "pipelines/u/p/t/prompt.md")
    assert reached(repo) == {"t": ("changed", "prompt.md changed")}


def test_settings_change_only_the_tasks_they_apply_to(chain):
    chain.settings(tasks={"apart": {"environment": {"X": "1"}}})
    assert list(reached(chain)) == ["apart"]


def test_any_file_name(repo):
    for name in ("café", "daily sales", "plain", 'quo"te'):
        repo.task(f"u/p/{name}")
    repo.commit()
    for name in ("café", "daily sales", 'quo"te'):
        repo.task(f"u/p/{name}", VERSION="1.1.0")
    listed = json.loads(repo.ci("list", "--changed", "--base", "HEAD", "--json").stdout)
    assert [task["id"] for task in listed] == ["u/p/café", "u/p/daily sales", 'u/p/quo"te']


def test_a_renamed_task_is_new_and_a_deleted_one_reaches_its_readers(chain):
    chain.git("mv", "pipelines/u/p/apart", "pipelines/u/p/moved")
    chain.git("rm", "-rq", "pipelines/u/p/first")
    assert reached(chain) == {
        "moved": ("changed", "new task"),
        "second": ("downstream", "read from u/p/first"),
    }


def shallow(repo, tmp_path):
    subprocess.run(
        ["git", "clone", "-q", "--depth=1", repo.root.as_uri(), tmp_path / "clone"], check=True
    )
    clone = Repo.__new__(Repo)
    clone.root = tmp_path / "clone"
    return clone


@pytest.fixture
def moved_on(chain):
    """`change` is three commits past its base, which `main` has since left too."""
    append(chain, "pipelines/u/p/second/transformations.py")
    for _ in range(3):
        chain.commit()
    chain.git("switch", "-q", "main")
    append(chain, "pipelines/u/p/apart/transformations.py")
    chain.commit()
    chain.git("switch", "-q", "change")
    return chain


def test_a_shallow_clone_fetches_what_it_needs(moved_on, tmp_path):
    clone = shallow(moved_on, tmp_path)
    refs = clone.git("for-each-ref")
    assert list(reached(clone, None, CiFacts(platform="ci", base=Base(branch="main")))) == [
        "second"
    ]
    assert clone.git("for-each-ref") == refs


def test_a_trial_merge_is_compared_with_its_first_parent(moved_on, tmp_path):
    head, lagging = moved_on.git("rev-parse", "change"), moved_on.git("rev-parse", "main~1")
    moved_on.git("switch", "-qc", "trial", "main")
    moved_on.git("merge", "-q", "--no-ff", "-m", "Merge", "change")
    base = Base(commit=lagging, branch="main", merged=True)
    facts = CiFacts(
        platform="ci", base=base, head_commit=head, git_commit=moved_on.git("rev-parse", "HEAD")
    )
    assert list(reached(shallow(moved_on, tmp_path), None, facts)) == ["second"]


def test_a_force_push_counts_what_it_takes_back(moved_on):
    before = moved_on.git("rev-parse", "main")
    facts = CiFacts(platform="ci", base=Base(commit=before, pushed=True))
    assert sorted(reached(moved_on, None, facts)) == ["apart", "second"]


@pytest.mark.parametrize("base", ["0" * 40, "ab" * 20])
def test_with_no_base_list_takes_all_and_says_why_but_run_refuses(moved_on, tmp_path, base):
    clone = shallow(moved_on, tmp_path)
    listed = clone.ci("list", "--changed", "--base", base, "--json")
    assert len(json.loads(listed.stdout)) == 3
    assert "no base" in listed.stderr
    refused = clone.ci("run", "--changed", "--base", base)
    assert refused.code == 2
    assert "Nothing was run" in refused.text
    assert not (clone.root / "lake").exists()


def test_a_mistyped_base_is_a_wrong_call(chain):
    result = chain.ci("check", "--base", "mian")
    assert result.code == 2
    assert "Did you mean 'main'?" in result.text


def test_a_checkout_of_another_owner_is_trusted_without_touching_git_config(chain, monkeypatch):
    append(chain, "pipelines/u/p/apart/transformations.py")
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    assert subprocess.run(["git", "-C", chain.root, "status"], capture_output=True).returncode
    assert list(reached(chain)) == ["apart"]


def test_a_remote_that_never_answers_is_asked_once(moved_on, tmp_path, monkeypatch):
    clone = shallow(moved_on, tmp_path)
    monkeypatch.setenv("UBUNYE_CI_FETCH_SECONDS", "3")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://ci:canary-token@127.0.0.1:{silent.getsockname()[1]}/r.git"
        clone.git("remote", "set-url", "origin", url)
        with pytest.raises(changes.NoBase, match="does not answer") as raised:
            reached(clone, None, CiFacts(platform="ci", base=Base(commit="ab" * 20, branch="main")))
        with silent.accept()[0] as asked:
            while asked.recv(4096):  # ends only when git's helper is gone too
                pass
    assert "canary" not in str(raised.value)


@pytest.mark.parametrize(
    ("code", "file"),
    [
        ("list((Path(__file__).parent / 'prompts').iterdir())", "pipelines/u/p/t/prompts/a.md"),
        ("def query(name): return open(f'sql/{name}.sql').read()", "sql/orders.sql"),
        ("import glob; glob.glob('sql/*.sql')", "sql/orders.sql"),
        ("from linked.money import RATE", "lib/money.py"),
    ],
)
def test_files_that_code_finds_by_itself(repo, code, file):
    folder = repo.task("u/p/t", header=f"from pathlib import Path\n{code}")
    repo.task("u/p/apart")
    repo.write(file, "RATE = 1")
    if "linked" in code:
        (folder / "linked").symlink_to("../../../../lib")
    repo.commit()
    append(repo, file)
    assert list(reached(repo)) == ["t"]


def test_the_order_of_keys_matters_in_yaml_that_code_reads(repo):
    repo.task("u/p/t", MODEL="etl")
    repo.write("pipelines/u/p/t/bands.yaml", "big: 20\nsmall: 0\n")
    repo.commit()
    config = repo.root / "pipelines/u/p/t/config.yaml"
    config.write_text(config.read_text().replace("MODEL: etl\n", "") + "MODEL: etl\n")
    assert reached(repo) == {}
    repo.write("pipelines/u/p/t/bands.yaml", "small: 0\nbig: 20\n")
    assert list(reached(repo)) == ["t"]


def test_tracked_data_under_a_date_that_is_not_given(repo):
    repo.task("u/p/t", reads="data/{{ dt }}/orders.csv")
    repo.commit()
    repo.write("data/2026-07-13/other.csv", "a")
    assert reached(repo) == {}
    repo.write("data/2026-07-13/orders.csv", "a")
    assert list(reached(repo)) == ["t"]
