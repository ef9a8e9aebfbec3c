"""CI for Ubunye data pipelines."""

from __future__ import annotations

__version__ = "1.2.0"
__all__ = ["run_pipeline", "run_task"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ubunye_ci.api import run_pipeline, run_task


def __getattr__(name: str) -> object:
    # On demand, because the installer imports this package before the engine exists.
    if name in __all__:
        from ubunye_ci import api

        return getattr(api, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
