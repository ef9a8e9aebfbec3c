import pytest
from nights.week import LOAD, Service, Week


@pytest.fixture
def week(repo):
    return Week(repo, env={"NO_PROXY": "127.0.0.1"})


@pytest.fixture
def service():
    with Service() as made:
        yield made


@pytest.fixture
def call(week, monkeypatch):
    """Run the task through the API, on a fresh checkout. Gives "passed" or the error's text."""
    from ubunye_ci import api

    def run(dt=None, *, on=None, rerun=False, variables=None, mode=None, **env):
        with monkeypatch.context() as patch:
            patch.chdir((on or week.checkout()).root)
            for name, value in {**week.env, **env}.items():
                patch.setenv(name, value)
            try:
                api.run_task(
                    f"pipelines/{LOAD}", dt=dt, rerun=rerun, variables=variables, mode=mode
                )
            except Exception as error:
                return str(error)
        return "passed"

    return run
