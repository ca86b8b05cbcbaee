import numpy as np
import pytest
from safetensors.torch import load_file

from tests.kgmodels.models.baselines.references import seen_only
from tests.support.graph_models import (
    TRAIN,
    array,
    build_model,
    check_scorer,
    collate,
    margin_loss,
    mean_losses,
    negatives_in,
    perturbed,
    unit,
)


def shortened(vector):
    return unit(vector) if np.linalg.norm(vector) > 1 else vector


def transh(model, entity, relation):
    normal = unit(array(model.normals[relation]))
    return (np.eye(len(normal)) - np.outer(normal, normal)) @ array(model.entities[entity])


def transr(model, entity, relation):
    return shortened(shortened(array(model.entities[entity])) @ array(model.matrices[relation]))


def transd(model, entity, relation):
    matrix = np.outer(array(model.relation_projections[relation]), array(model.entity_projections[entity]))
    return shortened((matrix + np.eye(*matrix.shape)) @ shortened(array(model.entities[entity])))


@pytest.mark.parametrize("source", ["own", "shared"])
@pytest.mark.parametrize(("norm", "power"), [("l1", 1), ("l2", 2)])
@pytest.mark.parametrize(
    ("project", "values"),
    [(transh, {})] + [(one, {"relation_dimension": width}) for one in (transr, transd) for width in (1, 7)],
)
def test_scores_and_loss_are_those_of_the_projection_matrix(tmp_path, project, values, norm, power, source):
    common = {"dimension": 5, "norm": norm, "negatives": 3, "negative_source": source, "margin": 1.5}
    model = perturbed(build_model(project.__name__, tmp_path, **common, **values))
    relations = array(model.relations)

    def energy(h, r, t):
        translation = relations[r] if project is transh else shortened(relations[r])
        return (abs(project(model, h, r) + translation - project(model, t, r)) ** power).sum()

    check_scorer(model, seen_only(lambda *triple: -energy(*triple)))
    batch = collate(model)
    expected = {"triple": margin_loss(energy, negatives_in(batch), 1.5)}
    if project is transh:
        lengths = [max(0, (array(model.entities[e]) ** 2).sum() - 1) for h, _, t in TRAIN for e in (h, t)]
        slopes = [(unit(array(model.normals[r])) @ unit(relations[r])) ** 2 - 1e-6 for _, r, _ in TRAIN]
        expected["penalty"] = 0.25 * (sum(lengths) + sum(slopes)) / len(TRAIN)
    assert mean_losses(model, batch) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("name", ["transr", "transd"])
def test_it_starts_as_transe(tmp_path, name):
    model = build_model(name, tmp_path, dimension=5, norm="l1")
    start = load_file(tmp_path / "examples" / "heads.safetensors")
    entities, relations = array(start["entities"]), array(start["relations"])
    check_scorer(
        model,
        seen_only(
            lambda h, r, t: -abs(unit(entities[h]) + shortened(relations[r]) - unit(entities[t])).sum()
        ),
    )
