"""The examples of graph models."""

from tests.support.graph_models import on_cpu
from tests.support.stages import drops, rows


def test_a_truncated_text_is_kept_and_counted_apart_from_the_drops(graphs, encoders, capsys):
    entities = [("a", "Oslo", "Oslo and " * 20), ("b", "Lima", "Lima"), ("c", "Riga", "Riga and " * 20)]
    source = graphs.source(
        train=[("a", "fights", "b"), ("b", "fights", "a")], test=[("c", "fights", "a")], entities=entities
    )
    models = {"kepler": on_cpu("kepler", max_steps=1, max_length=8)}
    run = graphs.run(source, "evaluate.tasks=link_prediction", encoder=str(encoders["bert"]), models=models)
    examples = run.outputs["kepler", "numbered_triples"]
    assert [row["id"] for row in rows(examples, "entity_texts")] == ["a", "b"]
    assert drops(examples) == {}
    assert run.metrics("link_prediction", "kepler")["truncated_texts"] == 2
    assert "2 texts are truncated to max_length" in capsys.readouterr().err
