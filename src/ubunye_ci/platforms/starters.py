"""Which CI a repository uses, and where its starter goes."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from ubunye_ci.core.errors import UsageError


@dataclass(frozen=True)
class Starter:
    ci: str
    #: Globs for the files, and words for the remote's host, that show the CI is in use.
    files: tuple[str, ...]
    hosts: tuple[str, ...]
    #: Where the file goes; the second is for a repository that has its own file at the first.
    paths: tuple[str, ...]
    #: What is left to do, after writing to each of those.
    next_steps: tuple[str, ...]

    @property
    def text(self) -> str:
        return (Path(__file__).parent / self.ci / "starter.yml").read_text(encoding="utf-8")


_TOKEN = "For the note, save a token with the api scope as the masked variable UBUNYE_CI_TOKEN."
_PIPELINE = "Create a pipeline from it, after setting `endpoint` to your GitHub service connection."
STARTERS = {
    starter.ci: starter
    for starter in (
        Starter(
            "github",
            (".github/workflows/*.y*ml",),
            ("github",),
            (".github/workflows/ubunye.yml",),
            ("Commit it and open a pull request.",),
        ),
        Starter(
            "gitlab",
            (".gitlab-ci.yml",),
            ("gitlab",),
            (".gitlab-ci.yml", ".gitlab/ubunye.yml"),
            (
                _TOKEN,
                f"Add `- local: .gitlab/ubunye.yml` under `include:` in .gitlab-ci.yml. {_TOKEN}",
            ),
        ),
        Starter(
            "azure",
            ("azure-pipelines*.y*ml", ".azure-pipelines/*", ".azuredevops/*.y*ml"),
            ("dev.azure.com", "visualstudio.com"),
            ("azure-pipelines.yml", "azure-pipelines-ubunye.yml"),
            (_PIPELINE, _PIPELINE),
        ),
    )
}


def detect(root: Path, remote: str) -> Starter:
    """By the CI files that are there; the remote decides when they do not."""
    used = [s for s in STARTERS.values() if any(any(root.glob(files)) for files in s.files)]
    host = remote.split("://")[-1].partition("/")[0].rpartition("@")[2].partition(":")[0].lower()
    hosted = [s for s in used or STARTERS.values() if any(word in host for word in s.hosts)]
    for candidates in (used, hosted):
        if len(candidates) == 1:
            return candidates[0]
    raise UsageError(
        f"The files and the remote do not show which CI to use. Pass --ci {'|'.join(STARTERS)}."
    )


def place(starter: Starter, root: Path) -> tuple[str, str | None]:
    """The path for the starter and the next step, which is None if the file is there already."""
    for path, next_step in zip(starter.paths, starter.next_steps, strict=True):
        file = root / path
        if not (file.exists() or file.is_symlink()):
            return path, next_step
        if file.is_file() and b"ubunye/action" in file.read_bytes():
            break
    return path, None
