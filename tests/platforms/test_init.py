import pytest
import yaml
from support.tools import ROOT

from ubunye_ci.core.errors import UsageError
from ubunye_ci.platforms import starters


@pytest.mark.parametrize(
    ("files", "remote", "ci"),
    [
        ([], "git@github.com:acme/gitlab-tools.git", "github"),
        ([], "https://github-bot@gitlab.example.com/acme/shop.git", "gitlab"),
        ([], "git@ssh.dev.azure.com:v3/acme/data/shop", "azure"),
        (["azure-pipelines.yml", ".github/CODEOWNERS"], "https://github.com/acme/shop", "azure"),
        ([".gitlab-ci.yml", ".github/workflows/a.yaml"], "https://github.com/acme/shop", "github"),
    ],
)
def test_the_ci_is_told_by_its_files_and_then_by_the_remote(repo, files, remote, ci):
    for name in files:
        repo.write(name, "")
    assert starters.detect(repo.root, remote).ci == ci


def test_with_no_sign_of_a_ci_it_asks(repo):
    with pytest.raises(UsageError, match="Pass --ci"):
        starters.detect(repo.root, "")


def test_the_first_check_passes_with_visible_waivers(repo):
    (repo.root / "ubunye-ci.yaml").unlink()
    repo.git("remote", "add", "origin", "https://github.com/acme/shop")
    repo.task("shop/raw/local")
    repo.task("shop/raw/daily sales", {"format": "hive", "db_name": "crm", "tbl_name": "sales"})
    repo.task("shop/model/after", "lake/daily sales")
    result = repo.ci("init", cwd=repo.root / "pipelines")
    assert result.code == 0 and "waivers for 2 of 3 tasks" in result.stdout, result.text
    written = (repo.root / ".github/workflows/ubunye.yml").read_text()
    assert written == (ROOT / "workflows/github/check.yml").read_text()
    waived = yaml.safe_load((repo.root / "ubunye-ci.yaml").read_text())["tasks"]
    assert list(waived) == ["shop/raw/daily sales", "shop/model/after"]
    repo.commit()
    check = repo.ci("check", "--all", "--backend", "pandas", "--base", "HEAD")
    assert check.code == 0, check.text
    assert check.statuses == {"shop/raw/local": "passed", **dict.fromkeys(waived, "unchecked")}


def test_the_commented_settings_are_valid_as_they_are_and_uncommented(repo):
    (repo.root / "ubunye-ci.yaml").unlink()
    repo.task("shop/raw/local")
    repo.write("requirements.txt", "")
    repo.ci("init", "--ci", "Azure")
    assert repo.ci("list").code == 0
    _, *lines = (repo.root / "ubunye-ci.yaml").read_text().splitlines()
    repo.write("ubunye-ci.yaml", "\n".join(line[2:] for line in lines))
    assert repo.ci("list", "--deploy-target", "prod").code == 0


def test_nothing_is_ever_overwritten(repo):
    own = [repo.write(".gitlab-ci.yml", "mine: {script: make}\n"), repo.root / "ubunye-ci.yaml"]
    before = [file.read_text() for file in own]
    assert "local: .gitlab/ubunye.yml" in repo.ci("init").stdout
    edited = repo.write(".gitlab/ubunye.yml", "# edited\n")
    again = repo.ci("init")
    assert (again.code, again.stdout.count("Kept")) == (0, 2)
    assert [file.read_text() for file in (*own, edited)] == [*before, "# edited\n"]
