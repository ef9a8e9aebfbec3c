"""Run a module of this package under another environment's Python.

The package is loaded by its location. Putting its parent on the path instead would, for a
copy that pip installed, expose that environment's other packages too.
"""

import importlib.util
import os
import runpy
import sys

if __name__ == "__main__":
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if entry != here]
    if os.path.exists(os.path.join(sys.prefix, "manifest.json")):
        sys.dont_write_bytecode = False  # a private environment is compiled on first use
    spec = importlib.util.spec_from_file_location(
        "ubunye_ci", os.path.join(os.path.dirname(here), "__init__.py")
    )
    assert spec and spec.loader
    sys.modules["ubunye_ci"] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    runpy.run_module(sys.argv.pop(1), run_name="__main__")
