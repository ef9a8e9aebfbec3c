"""A Git LFS pointer is never read as data."""

import pytest
from support.repos import ORDERS, source

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'4d' * 32}\nsize 12345\n"


def assert_refused(result, file):
    message = result.finding("lfs-pointer")["message"]
    assert result.code == 1 and file in message and "git lfs pull" in message


@pytest.mark.parametrize(
    ("path", "file", "ending"),
    [
        ("in/a.csv", "in/a.csv", "\r\n"),
        ("in/a.json", "in/a.json", "\n"),
        ("in", "in/day=2/a.parquet", "\n"),
        ("in/*/{a,b}.csv", "in/x/b.csv", "\n"),
    ],
)
def test_a_pointer_stops_run_and_check(repo, path, file, ending):
    repo.write(file, POINTER.replace("\n", ending))
    repo.task("u/p/first")
    repo.task("u/p/t", reads={**source(path), "file_format": file.rpartition(".")[2]})
    repo.commit()
    assert_refused(repo.ci("run"), file)
    assert not (repo.root / "lake").exists()
    assert_refused(repo.ci("check", "--all"), file)


def test_a_fixture_that_is_a_pointer(repo):
    folder = repo.task("u/p/t", reads={"format": "hive", "db_name": "shop", "tbl_name": "orders"})
    repo.write(folder / "fixtures/source.csv", POINTER)
    repo.commit()
    assert_refused(repo.ci("check", "--all"), "fixtures/source.csv")


def test_one_pointer_among_many_files_and_none_that_is_not_read(repo):
    for number in range(3000):
        repo.write(f"in/{number}.txt", "")
    repo.write("in/a.csv", ORDERS)
    repo.write("in/model.bin", POINTER)
    repo.task("u/p/t", reads="in/*.csv")
    repo.commit()
    assert repo.ci("run").code == 0
    repo.write("in/a.csv", POINTER)
    assert_refused(repo.ci("run"), "in/a.csv")
    assert_refused(repo.ci("check", "--base", "HEAD"), "in/a.csv")
