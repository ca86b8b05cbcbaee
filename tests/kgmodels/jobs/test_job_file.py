import json
from dataclasses import asdict

import pytest

from kgmodels.errors import BadInput
from kgmodels.jobs.train import TrainingJob, train
from kgmodels.persistence import read_card
from tests.support.graph_models import write_examples


def test_a_job_with_unknown_fields_and_settings_trains(tmp_path, caplog):
    write_examples(tmp_path / "examples")
    job = asdict(TrainingJob("frequency", {"later_setting": 1}, 3, "", "", "examples", "model", 60))
    (tmp_path / "job.json").write_text(json.dumps(job | {"later_field": [1]}))
    train(tmp_path, lambda event: None)
    assert read_card(tmp_path / "model")["seed"] == 3
    assert "unknown settings: later_setting" in caplog.text


@pytest.mark.parametrize("content", [None, "", "[]", "3", '{"model": "transe"}'])
def test_a_missing_or_garbled_job_file_is_named(tmp_path, content):
    if content is not None:
        (tmp_path / "job.json").write_text(content)
    with pytest.raises(BadInput, match=r"job\.json is missing or damaged"):
        train(tmp_path, lambda event: None)
