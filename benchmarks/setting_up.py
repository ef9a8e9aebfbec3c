"""Getting ready to work on a new machine, beside `python -m venv` and pip."""

import shutil

from benchmarks.timing import Took, timed
from benchmarks.work import OURS
from ubunye_ci.installer import environments

SET_UP = """
import sys
sys.path.insert(0, sys.argv[1])
from ubunye_ci.installer import environments
for count in range(1, len(sys.argv) - 1):
    environments.ensure([environments.lock_file(name) for name in sys.argv[2 : 2 + count]])
"""


def measure(folder, extra):
    """Our cold time, our time from a CI's cache, and pip's. Nothing is downloaded beforehand."""
    folder.mkdir()
    python, cache = environments.base_python(), folder / "cache"
    package = f"ubunye-engine[{extra}]" if extra else "ubunye-engine"
    pip = [[python, "-m", "venv", "venv"], ["venv/bin/pip", "install", "--no-cache-dir", package]]
    peer = timed(pip, folder)
    ours = [python, "-c", SET_UP, OURS[1].parents[1] / "src", "base", *filter(None, [extra])]
    cold = timed([ours], folder, UBUNYE_CI_CACHE=str(cache))
    restored = Took(0, 0)
    if extra == "spark":
        # What actions/cache does, without its download.
        timed([["tar", "--zstd", "-cf", "saved.tzst", "cache/envs"]], folder)
        shutil.rmtree(cache)
        restored = timed(
            [["tar", "--zstd", "-xf", "saved.tzst"], ours], folder, UBUNYE_CI_CACHE=str(cache)
        )
    shutil.rmtree(folder)
    return cold, restored, peer
