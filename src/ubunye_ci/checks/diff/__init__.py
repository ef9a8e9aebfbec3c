"""The data diff. Importing this package needs duckdb: see `installer.environments.activate`."""

from ubunye_ci.checks.diff.comparison import compare
from ubunye_ci.checks.diff.stability import Instability, instability
from ubunye_ci.checks.diff.tables import column_names, columns_holding, key_problem

__all__ = [
    "Instability",
    "column_names",
    "columns_holding",
    "compare",
    "instability",
    "key_problem",
]
