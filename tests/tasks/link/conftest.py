import pytest

from tests.tasks.link.pipeline import Pipeline


@pytest.fixture
def link(tmp_path, workspace):
    return lambda *arguments, **settings: Pipeline(tmp_path, workspace, *arguments, **settings)
