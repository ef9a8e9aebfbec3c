import pytest


@pytest.fixture
def check(repo):
    """Check the working tree against HEAD, and see that the checkout is left as it was."""

    def run(*arguments, env=None):
        state = ["status", "--porcelain", "--ignored", "--", ".", ":!ubunye-out"]
        before = repo.git(*state)
        result = repo.ci("check", "--base", "HEAD", *arguments, env=env)
        assert "Traceback" not in result.stderr, result.stderr
        assert repo.git(*state) == before
        return result

    return run
