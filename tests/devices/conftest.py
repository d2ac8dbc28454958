import pytest

from tests.devices.thin import Thin


@pytest.fixture
def thin(tmp_path):
    return Thin(tmp_path)
