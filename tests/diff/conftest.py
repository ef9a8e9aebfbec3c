import itertools

import pyarrow as pa
import pyarrow.parquet as pq
import pytest


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """Write a table, or a dict of columns, as one side of a diff."""
    folder = tmp_path_factory.mktemp("it's [a] folder") / "dt=2026-07-13"
    folder.mkdir()
    numbers = itertools.count()

    def write(table, **options):
        path = folder / f"{next(numbers)}.parquet"
        pq.write_table(pa.table(table), path, **options)
        return [path]

    return write
