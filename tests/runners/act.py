"""Running a workflow under act, with ubunye/action@v1 served from this checkout."""

import json
import re
import socket
import subprocess
import zipfile
from pathlib import Path

from runners import tools
from runners.forge import TOKEN
from runners.outcome import Outcome

STAND_INS = Path(__file__).with_name("stand-ins")
RUN_ID = "9001"


def run(folder, repo, workflow, forge, event="push", payload=None, env=None, options=()):
    """`env` overrides the runner's own variables; None removes one."""
    action = tools.snapshot(folder / "action")
    (folder / "workflow.yml").write_text(workflow)
    (folder / "event.json").write_text(json.dumps(payload or {}))
    (folder / "uploads" / RUN_ID).mkdir(parents=True)  # act's server cannot list a run without one
    served = {"ubunye/action@v1": action}
    used = (action / "action.yml").read_text() + workflow
    for name, ref in re.findall(r"uses: actions/([\w-]+)[\w/]*@(\w+)", used):
        if name != "checkout":  # which act does by itself
            served[f"actions/{name}@{ref}"] = STAND_INS / name
    settings = {
        "directory": repo,
        "workflows": folder / "workflow.yml",
        "eventpath": folder / "event.json",
        "platform": "ubuntu-latest=-self-hosted",
        "container-daemon-socket": "-",
        "action-cache-path": folder.parent / "act",
        "artifact-server-addr": "127.0.0.1",
        "artifact-server-port": _free_port(),
        "artifact-server-path": folder / "uploads",
        "cache-server-addr": "127.0.0.1",
        "cache-server-path": folder.parent / "cache-server",
        "actor": "thandi",
        "secret": f"GITHUB_TOKEN={TOKEN}",
    }
    variables = {
        "GITHUB_REPOSITORY": "acme/shop",
        "GITHUB_RUN_ID": RUN_ID,
        "GITHUB_API_URL": forge.url,
        "GITHUB_SERVER_URL": "http://github.localhost",  # a name that the libraries accept
    }
    environment = {
        **tools.job_environment(folder, "zstd"),
        "ACT_DISABLE_VERSION_CHECK": "1",
        "DOCKER_HOST": f"unix://{folder}/no-docker",
        **(env or {}),
    }
    done = subprocess.run(
        [
            *(tools.conda_program("act"), event, "--json", "--action-offline-mode", *options),
            *(f"--{name}={value}" for name, value in settings.items()),
            *(f"--env={name}={value}" for name, value in variables.items()),
            *(f"--local-repository={name}={path}" for name, path in served.items()),
        ],
        cwd=folder,
        env={name: value for name, value in environment.items() if value is not None},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=500,
    )
    entries = [json.loads(line) for line in done.stdout.split("\n") if line.startswith("{")]
    entries = [entry for entry in entries if not re.match("LocalRepo|.{0,16} Pre ", entry["msg"])]
    for archive in folder.glob("uploads/*/*/*.zip"):
        with zipfile.ZipFile(archive) as packed:
            packed.extractall(folder / "artifacts" / archive.stem)
    return Outcome(
        done.returncode,
        "\n".join(entry["msg"].rstrip() for entry in entries) + done.stderr,
        {path.name: path for path in folder.glob("artifacts/*")},
        [
            (
                e["command"],
                e.get("kvPairs") or {"name": e.get("name")},
                e.get("content") or e.get("arg"),
            )
            for e in entries
            if "command" in e
        ],
    )


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
