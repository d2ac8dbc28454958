import itertools

import pytest

pytest.register_assert_rewrite("tests.e2e.program", "tests.e2e.replay")


@pytest.fixture
def write(tmp_path):
    """Writes a Case into a new folder, and returns that."""
    numbers = itertools.count()
    return lambda case: case.write(tmp_path / f"case_{next(numbers)}")


@pytest.fixture(autouse=True)
def work_in_a_scratch_folder(tmp_path_factory, monkeypatch):
    """Some commands write to the current folder by default."""
    monkeypatch.chdir(tmp_path_factory.mktemp("current"))
