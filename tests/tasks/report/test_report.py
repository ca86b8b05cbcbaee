"""The report of a run of every kind of model, on names that look like code."""

import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from tasks.core.workspace import Workspace
from tasks.runs.results import caveat, format_metric
from tests.support.corpora import agents, write_source
from tests.support.graph_models import on_cpu
from tests.support.trained_runs import ODD_NAMES, recorded_run

MODELS = ["colake", "wklm", "kgbert", "conmask", "fusion"]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text.strip())


@pytest.fixture(scope="module")
def made(tmp_path_factory, encoders):
    folder = tmp_path_factory.mktemp("report")
    documents, triples, types = agents(20)
    odd = dict(zip(["born_in", "died_in", "works_in"], ODD_NAMES, strict=True))
    triples = [(head, odd[relation], tail) for head, relation, tail in [*triples, triples[0]]]
    documents = [row | {"text": f"{row['text']} {ODD_NAMES[0]}"} for row in documents]
    source, space = (
        write_source(folder / "source", documents, triples=triples, types=types),
        Workspace(folder),
    )
    record = recorded_run(
        space,
        corpus={"path": str(source / "corpus.jsonl")},
        graph={"path": str(source)},
        split={"test": 0.3, "test_documents": 0.3},
        encoder=str(encoders["bert"]),
        models={name: on_cpu(name, max_steps=3) for name in MODELS},
    )
    return record, Page(record.report(space).read_text(encoding="utf-8"))


def test_t9_names_stay_text_and_nothing_is_loaded_from_elsewhere(made):
    _, page = made
    assert set(ODD_NAMES) <= set(page.texts)
    assert not {"script", "link", "iframe"} & {tag for tag, _ in page.tags}
    urls = [value for _, own in page.tags for key, value in own.items() if key in ("src", "href")]
    assert all(address.startswith(("#", "data:")) for address in urls)


def test_it_shows_every_result_with_its_interval_and_baseline(made):
    record, page = made
    text = " ".join(page.texts)
    assert set(record.results) >= set(MODELS)
    for tasks in record.results.values():
        for result in tasks.values():
            main, metrics = result["main"], result["metrics"]
            if metrics[main] is not None:
                for name in (main, f"{main}_low", f"{main}_high", f"baseline_{main}"):
                    assert format_metric(metrics[name]) in text


def test_it_has_curves_drops_and_the_five_pictures(made):
    _, page = made
    assert sum(tag == "polyline" for tag, _ in page.tags) >= len(MODELS)
    assert "repeated triple" in page.texts
    ids = {own.get("id") for _, own in page.tags}
    assert ids >= {"paragraph", "wk-graph", "replacement", "attention", "mask"}
    pictures = [base64.b64decode(own["src"].partition(",")[2]) for tag, own in page.tags if tag == "img"]
    assert [ElementTree.fromstring(picture).tag[-3:] for picture in pictures] == ["svg", "svg"]


@pytest.mark.parametrize(
    "baseline, said", [(0.3, ""), (0.5, "not clearly above the baseline"), (0.7, "below the baseline")]
)
def test_a_result_is_judged_by_its_interval(baseline, said):
    metrics = {"queries": 500, "mrr": 0.5, "mrr_low": 0.4, "mrr_high": 0.6, "baseline_mrr": baseline}
    assert caveat("mrr", metrics) == said
