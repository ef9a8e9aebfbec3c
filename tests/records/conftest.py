import pytest
from records import s3


@pytest.fixture(scope="package")
def moto():
    with s3.moto() as port:
        yield port


@pytest.fixture
def bucket(moto):
    with s3.Bucket(moto) as made:
        yield made
