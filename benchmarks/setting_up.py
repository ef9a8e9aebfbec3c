"""Getting ready to work on a new machine, beside `python -m venv` and pip."""

import shutil
from functools import partial

from benchmarks.timing import in_turns, timed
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
    """The times when "cold", with nothing downloaded beforehand, and for Spark when "cached"."""
    python, cache = environments.base_python(), folder / "cache"
    package = f"ubunye-engine[{extra}]" if extra else "ubunye-engine"
    pip = [[python, "-m", "venv", "venv"], ["venv/bin/pip", "install", "--no-cache-dir", package]]
    ours = [python, "-c", SET_UP, OURS[1].parents[1] / "src", "base", *filter(None, [extra])]

    def anew(*commands):
        for made in (cache, folder / "venv"):
            shutil.rmtree(made, ignore_errors=True)
        return timed(commands, folder, UBUNYE_CI_CACHE=str(cache))

    folder.mkdir(exist_ok=True)
    times = {"cold": in_turns({"pip": partial(anew, *pip), "ours": partial(anew, ours)})}
    if extra == "spark":
        # What actions/cache does, without its download.
        timed([["tar", "--zstd", "-cf", "saved.tzst", "cache/envs"]], folder)
        restore = partial(anew, ["tar", "--zstd", "-xf", "saved.tzst"], ours)
        times["cached"] = {**times["cold"], **in_turns({"ours": restore})}
    return times
