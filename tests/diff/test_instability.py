import pytest

from ubunye_ci.checks.diff import Instability, instability

ROWS = {"id": [1, 2, 3], "name": ["a", "b", "c"], "x": [0.3, 1.0, 2.0]}


@pytest.mark.parametrize("keys", [[["id"]], []])
@pytest.mark.parametrize(
    ("first", "second", "columns"),
    [
        ({}, {"x": [0.1 + 0.2, 1.0, 2.0]}, []),
        ({"at": [1, 1, 1]}, {"at": [2, 2, 2]}, ["at"]),
        ({"n": [1, 2, 3]}, {"n": [3, 1, 2]}, ["n"]),
        ({"n": [1, 2, 3], "r": [0.1] * 3}, {"n": [2, 1, 3], "r": [0.2] * 3}, ["n", "r"]),
        ({"tmp_1": [1, 1, 1]}, {"tmp_2": [1, 1, 1]}, ["tmp_1", "tmp_2"]),
    ],
)
def test_names_the_columns_that_vary(files, keys, first, second, columns):
    # The varying columns come first, where a search from the left would trust them.
    found = instability(files({**first, **ROWS, **first}), files(ROWS | second), keys=keys)
    assert found == Instability(columns, rows_vary=False)


def test_of_two_columns_dealt_apart_the_counter_is_blamed(files):
    first, second = (files({"n": n, "name": ["a", "b"]}) for n in ([1, 2], [2, 1]))
    assert instability(first, second) == Instability(["n"], rows_vary=False)


def test_rows_vary(files):
    first, other_ids = files(ROWS), files(ROWS | {"id": [1, 2, 9]})
    assert instability(first, first + first).rows_vary
    assert instability(first, other_ids, keys=[["id"]]) == Instability(["id"], rows_vary=True)
    assert instability(first, other_ids, ignore=["name", "x"]).rows_vary
    assert instability(first, other_ids, keys=[["id"]], ignore=["id"]) == Instability([], False)
