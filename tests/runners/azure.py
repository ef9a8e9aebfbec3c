"""An Azure Pipelines agent, simulated.

Script steps and the task's handler are the real ones, and logging commands are read by
azure-pipelines-task-lib's parser. Microsoft's own tasks are imitated.
"""

import json
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

from runners import tools
from runners.azure_templates import expand
from runners.forge import TOKEN
from runners.outcome import Outcome
from support.tools import program

_PARSE = """
const { commandFromString } = require("azure-pipelines-task-lib/taskcommand");
const lines = JSON.parse(require("node:fs").readFileSync(0, "utf8"));
console.log(JSON.stringify(lines.map(commandFromString).map((c) => [c.command, c.properties, c.message])));
"""


def commands(log):
    """What the agent would obey: it looks for its mark anywhere in a line."""
    lines = [line[line.index("##vso[") :] for line in re.split("\r\n?|\n", log) if "##vso[" in line]
    parsed = subprocess.run(
        [program("node"), "-e", _PARSE],
        input=json.dumps(lines),
        env={"NODE_PATH": str(tools.node_modules())},
        capture_output=True,
        text=True,
        check=True,
    )
    return [tuple(command) for command in json.loads(parsed.stdout)]


class Agent:
    def __init__(self, folder, repo, forge):
        self.folder, self.repo = folder, repo
        self.env = tools.job_environment(folder)
        self.action = tools.published(folder / "action")
        rewrite = f'[url "file://{self.action}"]\ninsteadOf = https://github.com/ubunye/action\n'
        Path(self.env["GIT_CONFIG_GLOBAL"]).write_text(rewrite)
        self.outcome = Outcome(0, "", {})
        self.variables = {
            "TF_BUILD": "True",
            "System.CollectionUri": f"{forge.url}/",
            "System.TeamProject": "Data Team",
            "System.DefinitionId": "3",
            "Build.DefinitionName": "Data",
            "Build.BuildId": "9001",
            "Build.RequestedFor": "Thandi",
            "Build.Repository.ID": "r1",
            "Build.Repository.Provider": "TfsGit",
            "Build.SourceBranch": "refs/heads/main",
        }

    def run(self, pipeline, variables=None):
        """Run the jobs in the order written. Artifacts stay, as they do when a job is retried."""
        for job in expand(pipeline, self.action)["jobs"]:
            count = job.get("strategy", {}).get("parallel", 1)
            for position in range(1, count + 1):
                home = self.folder / f"job-{len(list(self.folder.glob('job-*')))}"
                (home / "temp").mkdir(parents=True)
                self._job(job, {
                    **self.variables,
                    "System.PhaseName": job["job"],
                    "System.JobDisplayName": job["job"],
                    "System.JobName": f"Job{position}" if count > 1 else "__default",
                    "System.JobPositionInPhase": str(position),
                    "System.TotalJobsInPhase": str(count),
                    "Agent.TempDirectory": str(home / "temp"),
                    "Build.SourcesDirectory": str(shutil.copytree(self.repo, home / "s")),
                    "System.DefaultWorkingDirectory": str(home / "s"),
                    **(variables or {}),
                })  # fmt: skip
        return self.outcome

    def _job(self, job, variables):
        names = [step["name"] for step in job["steps"] if "name" in step]
        assert len(names) == len(set(names)), "A step's name must be unique in its job"
        failed = False
        for step in job["steps"]:
            assert next(iter(step)) in ("bash", "task"), "A step's kind must be its first key"
            if _holds(step.get("condition", "succeeded()"), failed, variables):
                code = self._step(step, variables)
                failed = failed or bool(code and not step.get("continueOnError"))
        self.outcome.code |= failed

    def _step(self, step, variables):
        known = {k.lower(): v for k, v in {**variables, "System.AccessToken": TOKEN}.items()}

        def macros(text):
            return re.sub(r"\$\(([\w.-]+)\)", lambda m: known.get(m[1].lower(), m[0]), str(text))

        inputs = {name: macros(value) for name, value in step.get("inputs", {}).items()}
        env = {**self.env, **{k.upper().replace(".", "_"): v for k, v in variables.items()}}
        env |= {name: macros(value) for name, value in step.get("env", {}).items()}
        env["SYSTEM_TASKINSTANCENAME"] = step.get("name", "Bash")
        if "bash" in step:
            command = ["bash", "--noprofile", "--norc", "-c", macros(step["bash"])]
        elif step["task"] == "Ubunye@1":
            command = [program("node"), self._task() / "index.js"]
            declared = json.loads((self._task() / "task.json").read_text())["inputs"]
            defaults = {entry["name"]: entry["defaultValue"] for entry in declared}
            assert inputs.keys() <= defaults.keys()
            env |= {f"INPUT_{name.upper()}": v for name, v in {**defaults, **inputs}.items()}
            env["ENDPOINT_AUTH_PARAMETER_SYSTEMVSSCONNECTION_ACCESSTOKEN"] = TOKEN
            env["SECRET_UNMAPPED"] = "canary-unmapped-secret"
        else:
            return self._imitate(step["task"], inputs)
        done = subprocess.run(
            command,
            cwd=variables["Build.SourcesDirectory"],
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=500,
        )
        self.outcome.log += done.stdout.decode()
        for name, properties, text in commands(done.stdout.decode()):
            self.outcome.commands.append((name, properties, text))
            if name == "task.setvariable":
                variable = f"{env['SYSTEM_TASKINSTANCENAME']}.{properties['variable']}"
                assert variable not in variables, "An output variable is read-only once set"
                variables[variable] = text
            elif name == "artifact.upload":
                self._publish(properties["artifactname"], text)
            elif name == "task.uploadsummary":
                assert Path(text).is_file()
        return done.returncode

    def _task(self):
        """The task's folder, out of the extension that tfx packs."""
        if not (self.folder / "extension").exists():
            pack = ["extension", "create", "--no-prompt", "--output-path", self.folder / "x.vsix"]
            tfx, folder = tools.node_modules() / ".bin/tfx", self.action / "azure-pipelines"
            done = subprocess.run([tfx, *pack], cwd=folder, env=self.env, capture_output=True)
            assert done.returncode == 0 and b"warning" not in done.stdout + done.stderr, done
            with zipfile.ZipFile(self.folder / "x.vsix") as packed:
                packed.extractall(self.folder / "extension")
        return self.folder / "extension/task"

    def _imitate(self, task, inputs):
        assert not any("$(" in value for value in inputs.values()), inputs
        if task == "PublishPipelineArtifact@1":
            self._publish(inputs["artifact"], inputs["targetPath"])
        elif task == "PublishTestResults@2":
            assert Path(inputs["searchFolder"], inputs["testResultsFiles"]).is_file()
        elif task == "DownloadPipelineArtifact@2":
            for path in self.folder.glob("artifacts/" + inputs["itemPattern"].removesuffix("/**")):
                shutil.copytree(path, Path(inputs["targetPath"], path.name))
        else:
            assert task == "Cache@2" and Path(inputs["path"]).is_dir()
            self.outcome.commands.append((task, inputs, ""))
        return 0

    def _publish(self, name, path):
        assert name not in self.outcome.artifacts and not re.search(r'["/:<>\\|*?]', name)
        assert Path(path).is_dir(), self.outcome.log
        self.outcome.artifacts[name] = shutil.copytree(path, self.folder / "artifacts" / name)


def _holds(condition, failed, variables):
    if found := re.fullmatch(r"and\((\w+\(\)), ne\(variables\['(.+)'\], ''\)\)", condition):
        return _holds(found[1], failed, variables) and bool(variables.get(found[2]))
    return {"succeeded()": not failed, "always()": True}[condition]
