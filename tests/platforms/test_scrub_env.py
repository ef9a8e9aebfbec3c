import base64
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from runners.forge import TOKEN
from support.tools import ROOT

from ubunye_ci.platforms import caching


@pytest.mark.parametrize("ci", ["github", "gitlab", "azure"])
def test_tokens_their_copies_and_the_runners_files_leave_the_environment(enter, ci):
    copies = {"MY_PAT": TOKEN, "CI_REPOSITORY_URL": f"https://ci:{TOKEN}@example.com/a.git"}
    platform = enter(ci, UBUNYE_CI_INPUT_VARS="a=1", DB_PASSWORD="kept", **copies)
    seen = subprocess.run(["env"], capture_output=True, text=True).stdout
    assert not [
        word for word in (TOKEN, "GITHUB_OUTPUT", "GITHUB_STEP", "UBUNYE_CI_INPUT") if word in seen
    ]
    assert "DB_PASSWORD=kept" in seen
    assert (platform.secrets, platform.inputs["vars"]) == ([TOKEN], "a=1")


def test_a_private_index_keeps_its_token_and_a_laptop_its_own(enter):
    enter("gitlab", PIP_INDEX_URL=f"https://ci:{TOKEN}@example.com/simple")
    assert TOKEN in os.environ["PIP_INDEX_URL"]
    enter(None, GITHUB_TOKEN="mine")
    assert os.environ["GITHUB_TOKEN"] == "mine"


@pytest.mark.parametrize("ci", ["github", "gitlab", "azure"])
def test_our_git_calls_send_one_header_to_the_repositorys_server_alone(enter, repo, ci):
    heard = []

    class Remote(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(self.headers.get_all("Authorization"))
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Remote) as own, HTTPServer(("127.0.0.1", 0), Remote) as other:
        url = f"http://127.0.0.1:{own.server_port}"
        repo.git("config", f"http.{url}/.extraheader", "Authorization: left by the checkout")
        servers = {
            "GITHUB_SERVER_URL": url,
            "CI_SERVER_URL": url,
            "BUILD_REPOSITORY_URI": f"{url}/a",
        }
        platform = enter(ci, CI_JOB_TOKEN=TOKEN, BUILD_REPOSITORY_PROVIDER="TfsGit", **servers)
        for server in (own, other):
            threading.Thread(target=server.handle_request, daemon=True).start()
            fetch = ["git", "fetch", f"http://127.0.0.1:{server.server_port}/a"]
            subprocess.run(fetch, cwd=repo.root, env={**os.environ, **platform.git_environment()})
    ((header,), nothing) = heard
    scheme, credential = header.split()
    assert (credential if scheme == "Bearer" else base64.b64decode(credential).decode()).endswith(
        TOKEN
    )
    assert nothing is None


def test_no_other_command_restores_a_cache_that_a_check_saved(enter, tmp_path):
    def step(name, **given):
        return caching.outputs(name, enter("github", UBUNYE_CI_CACHE=str(tmp_path), **given))

    run = step("restore", UBUNYE_CI_INPUT_COMMAND="run")
    (tmp_path / "envs/base-1").mkdir()
    (tmp_path / "envs/base-1/manifest.json").touch()
    saved = step("save")
    assert saved["save"] == "true" and not saved["key"].startswith((run["own"], run["shared"]))
    assert step("save", UBUNYE_CI_RESTORED=saved["key"])["save"] == "false"
    assert "save" not in step(
        "save", GITHUB_EVENT_NAME="pull_request_target", UBUNYE_CI_INPUT_COMMAND="run"
    )
    assert "key" not in step("restore", UBUNYE_CI_INPUT_CACHE="False")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has /proc")
def test_the_token_cannot_be_read_back_from_the_commands_own_start(variables):
    show = "print(open('/proc/self/environ').read().count('canary-api'))"
    script = f"from ubunye_ci import platforms; {show}; platforms.enter(); {show}"
    env = {**variables("github"), "PYTHONPATH": str(ROOT / "src")}
    assert subprocess.check_output([sys.executable, "-c", script], env=env).split() == [b"1", b"0"]
