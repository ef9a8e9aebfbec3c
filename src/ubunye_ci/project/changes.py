"""What differs between the working tree and the base of a change."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field

from ubunye_ci.core.errors import Failure, UsageError, did_you_mean
from ubunye_ci.core.git import Git
from ubunye_ci.platforms.base import CiFacts
from ubunye_ci.project.settings import seconds

FETCH_SECONDS, _TIMEOUT = 120, "UBUNYE_CI_FETCH_SECONDS"
_SHA = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


class NoBase(Failure):
    """There is nothing to compare with; the message says why."""


@dataclass(frozen=True)
class Change:
    git: Git
    base: str
    #: Added, edited and deleted files, relative to the repository. A rename is two of them.
    paths: frozenset[str]
    _contents: dict[str, bytes | None] = field(default_factory=dict)

    def before(self, path: str) -> bytes | None:
        """A file's content in the base."""
        if path not in self._contents:
            # One call for all the YAML of a change, since a change may touch every task.
            wanted = {path, *(name for name in self.paths if name.endswith((".yaml", ".yml")))}
            self._contents.update(self.git.contents(self.base, wanted - self._contents.keys()))
        return self._contents[path]


def find(git: Git, named: str | None, facts: CiFacts) -> Change:
    if not (git.root / ".git").exists():
        raise NoBase(f"{git.root} is not a git repository")
    if not git.commit("HEAD"):
        raise NoBase("git finds no commit here")
    base = _named_base(git, named, facts) if named else _event_base(git, facts)
    edited = git.paths("diff", "--name-only", "--no-renames", "--no-ext-diff", base, "--")
    new = git.paths("ls-files", "--others", "--exclude-standard")
    return Change(git, base, frozenset(name.rstrip("/") for name in edited + new))


def _named_base(git: Git, name: str, facts: CiFacts) -> str:
    if re.fullmatch("0{40,}", name):
        raise NoBase("the base is all zeros, which is how a CI marks a new branch")
    if name.startswith("-"):
        raise UsageError(f"The base '{name}' is not a branch, tag or commit.")
    try:
        return _merge_base(git, name)
    except NoBase as failure:
        if facts.platform or _SHA.fullmatch(name) or _is_shallow(git) or git.commit(name):
            raise
        known = (git.answer("for-each-ref", "--format=%(refname:short)") or "").split()
        hint = did_you_mean(name, known) or " Name a branch, tag or commit."
        raise UsageError(
            f"There is no '{name}' in this repository to compare with.{hint}"
        ) from failure


def _event_base(git: Git, facts: CiFacts) -> str:
    offered = facts.base
    if offered.merged and git.commit("HEAD") == facts.git_commit:
        # Read from the commit itself, since a shallow clone hides its parents.
        header = (
            git.run("cat-file", "commit", "HEAD").partition(b"\n\n")[0].decode(errors="replace")
        )
        parents = re.findall(r"(?m)^parent (\w+)$", header)
        if len(parents) == 2 and facts.head_commit in (None, parents[1]):
            return _obtain(git, parents[0])
    commit = offered.commit if offered.commit and offered.commit.strip("0") else None
    if offered.pushed:
        # After a force push it is no ancestor, yet it is what was last run or deployed.
        if commit:
            return _obtain(git, commit)
        raise NoBase("this push has no earlier commit: the branch or tag is new")
    failure = NoBase(f"a {facts.event or 'manual'} run has no base of its own")
    defaults = () if facts.platform else ("origin/HEAD", "main", "master")
    for name in filter(None, (commit, offered.branch, *filter(git.commit, defaults))):
        try:
            return _merge_base(git, name)
        except NoBase as error:
            failure = error
    raise failure


def _merge_base(git: Git, name: str) -> str:
    relative = re.match(r"(HEAD|@)[~^]", name)
    tips = [tip for tip in map(git.commit, (name, f"origin/{name}")) if tip]
    if not tips:
        if relative and _is_shallow(git):
            _fetch(git, "--deepen=100", git.commit("HEAD") or "")
        elif not relative:
            _fetch(git, *_depth(git), name.removeprefix("origin/"))
        tips = list(filter(None, [git.commit(name if relative else "FETCH_HEAD")]))
        if not tips:
            raise NoBase(f"'{name}' is not in the history")
    for deepen in ("--deepen=50", "--deepen=1000", "--unshallow", None):
        # With a local branch and its remote twin, this gives the later fork point of the two.
        found = git.answer("merge-base", "HEAD", *tips)
        if found and not _cut_short(git, found, tips):
            return found
        if deepen is None or not _is_shallow(git):
            break
        _deepen(git, deepen, tips)
    raise NoBase(f"HEAD and '{name}' have no commit in common")


def _cut_short(git: Git, base: str, tips: list[str]) -> bool:
    """Whether a shallow clone may hide a later common commit than `base`."""
    if not _is_shallow(git) or base in tips:
        return False
    file = git.root / (git.answer("rev-parse", "--git-path", "shallow") or "")
    between = (git.answer("rev-list", "HEAD", *tips, f"^{base}") or "").split()
    return not set(file.read_text().split()).isdisjoint(between)


def _deepen(git: Git, how: str, tips: list[str]) -> None:
    try:
        _fetch(git, how, git.commit("HEAD") or "", *tips)
    except NoBase:
        _fetch(git, how, *tips)  # HEAD is a local commit, which the remote does not have


def _obtain(git: Git, commit: str) -> str:
    if not git.commit(commit):
        _fetch(git, *_depth(git), commit)
    if found := git.commit(commit):
        return found
    raise NoBase(f"the commit {commit[:12]} is in neither this clone nor its remote")


def _depth(git: Git) -> list[str]:
    """A depth would make a full clone shallow."""
    return ["--depth=1"] if _is_shallow(git) else []


def _is_shallow(git: Git) -> bool:
    return git.answer("rev-parse", "--is-shallow-repository") == "true"


def _fetch(git: Git, *arguments: str) -> None:
    options = [word for word in arguments if word.startswith("--")]
    wanted = [word for word in arguments if word not in options]
    if git.stalled:
        raise NoBase(f"'{wanted[-1]}' could not be fetched, as the remote does not answer")
    remotes = (git.answer("remote") or "").split()
    if not remotes:
        raise NoBase(f"'{wanted[-1]}' is not in this clone, which has no remote")
    remote = "origin" if "origin" in remotes else remotes[0]
    quiet = ["--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-gc", "--refmap="]
    try:
        timeout = seconds(os.environ.get(_TIMEOUT, "").strip() or FETCH_SECONDS)
    except ValueError as why:
        raise UsageError(f"{_TIMEOUT}: {why}.") from None
    try:
        git.run("fetch", *quiet, *options, "--", remote, *wanted, timeout=timeout)
    except Failure as failure:
        raise NoBase(
            f"'{wanted[-1]}' could not be fetched ({str(failure).rstrip('.')})"
        ) from failure
