import os
from pathlib import Path

import pytest
from hypothesis import settings

from tasks.workspace import Workspace

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    if not os.environ.get("KGLOOM_DATA"):
        pytest.skip("KGLOOM_DATA is not set")
    return Path(os.environ["KGLOOM_DATA"]).resolve()


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "wörk [1] o'clock")
