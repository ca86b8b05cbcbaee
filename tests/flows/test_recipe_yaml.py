import re
import time

import pytest
import yaml

from flows.recipes.catalogue import built_in_recipes, recipe_file
from flows.recipes.loader import load_recipe
from flows.recipes.yaml_text import parse_yaml
from kgmodels.errors import BadInput


def aliases(form, levels=40):
    """Each line names the one before it nine times."""
    lines = (f"a{n}: &a{n} " + form % ", ".join([f"*a{n - 1}"] * 9) for n in range(1, levels))
    return "\n".join(["a0: &a0 {x: 1}", *lines])


@pytest.fixture
def load(tmp_path):
    def load(text, *assignments):
        (tmp_path / "r.yaml").write_text(text)
        return load_recipe(str(tmp_path / "r.yaml"), assignments)

    return load


BAD_RECIPES = [
    ("graph:\n  path: 2024-13-01", "r.yaml, line 2: '2024-13-01' is not a valid date"),
    (
        "seed: 0\nmodels: {mlm: }\nmodels: {wklm: }",
        "line 3: the key 'models' is given twice, first on line 2",
    ),
    ("models:\n  mlm:\n    epochs: 1\n    'epochs': 2", "line 4: the key 'epochs' is given twice"),
    ("seed: !!int many", "line 1: 'many' is not a valid int"),
    ("seed: !!int ''", "line 1: '' is not a valid int"),
    ("seed: !!bool maybe", "line 1: 'maybe' is not a valid bool"),
    ("seed: !!timestamp now", "line 1: 'now' is not a valid date"),
    ("seed: " + "9" * 5000, "is not a valid int"),
    ("seed: 1" + ":1" * 50_000, "line 1: a value has over 10,000 characters"),
    ("seed: !!python/name:os.getcwd", "line 1: not valid YAML"),
    ("seed: 0\n---\nseed: 1", "line 2: not valid YAML"),
    ("seed: 0\n[a]: 1", "line 2: a key must be a name"),
    ("seed: 0\nencoder: \x1b", "line 2: not valid YAML"),
    ('seed: 0\nencoder: "\\UFFFFFFFF"', "line 2: not valid YAML"),
    ('graph: {path: "\\ud800"}', r"line 1: '\ud800' holds an escape that is no character"),
    ('graph: {path: "a\\0"}', "holds an escape that is no character"),
    (f"graph: {{path: {'x' * 300}}}", "cannot be opened: File name too long"),
    ("graph: {path: 2024}", "graph.path cannot be 2024: expected text, so put it in quotes"),
    ("corpus: {language: no}", "corpus.language cannot be False: expected text"),
    ("corpus: {date: 2024-13}", "corpus.date cannot be '2024-13'"),
    ("1: {path: $KGLOOM_DATA}", "Unknown setting '1'"),
    ("models: &a {mlm: *a}", "line 1: nested too deeply"),
    ("seeds: " + "[" * 50_000, "nested too deeply"),
    (aliases("[%s]"), "line 7: its aliases expand to over"),
    (aliases("{<<: [%s]}"), "line 7: its aliases expand to over"),
    ("a\tr\tb\n" * 100_000, "too long for a recipe"),
]


@pytest.mark.parametrize(("text", "message"), BAD_RECIPES, ids=[text[:30] for text, _ in BAD_RECIPES])
def test_a_bad_recipe_is_refused_at_once_with_its_place(load, text, message):
    started = time.process_time()
    with pytest.raises(BadInput, match=re.escape(message)):
        load(text)
    assert time.process_time() - started < 1


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("graph={path: 2024-13-01}", "--set graph, line 1: '2024-13-01' is not a valid date"),
        ("models={mlm: , mlm: }", "--set models, line 1: the key 'mlm' is given twice"),
        ("models={" + aliases("[%s]").replace("\n", ", ") + "}", "--set models, line 1: its aliases expand"),
        ("models" + ".a" * 2000 + "=1", "expected KEY=VALUE"),
        ("corpus.date=2024-13-01", "corpus.date cannot be '2024-13-01'"),
    ],
    ids=lambda text: text[:20],
)
def test_set_is_as_strict(load, assignment, message):
    with pytest.raises(BadInput, match=re.escape(message)):
        load("seed: 0", assignment)


def test_dates_and_keys_stay_text_and_a_merged_key_may_be_overridden(load, tmp_path):
    recipe = load(
        "graph: {path: 2024-12-01}\ncorpus: {date: 2026-11-01}\n"
        "models: {2024: &base {model: transe, epochs: 1}, on: {<<: *base, epochs: 2}}"
    )
    assert (recipe.graph.path, recipe.corpus.date) == (str(tmp_path / "2024-12-01"), "20261101")
    assert {name: model["epochs"] for name, model in recipe.models.items()} == {"2024": 1, "on": 2}


def test_the_built_in_recipes_parse_as_with_pyyamls_own_loader():
    for name in built_in_recipes():
        text = recipe_file(name).read_text()
        assert parse_yaml(text, name) == yaml.safe_load(text)
