import pytest
from support.tools import program


@pytest.fixture(autouse=True)
def on_spark(repo):
    program("java")
    repo.settings(backend="spark")
