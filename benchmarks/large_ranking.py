"""Filtered ranking over 5 million synthetic entities and 20 million facts: memory beyond the vectors."""

import argparse
import resource
import time

import numpy as np
import pyarrow as pa
import torch

from kgmodels.data.graph import Graph, Nodes
from kgmodels.models.complex import ComplexScorer
from kgmodels.models.translational import TranslationScorer
from kgmodels.scoring.ranking import LinkQueries

RELATIONS = 822


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entities", type=int, default=5_000_000)
    parser.add_argument("--width", type=int, default=128)
    parser.add_argument("--triples", type=int, default=128, help="to rank, in both directions")
    arguments = parser.parse_args()
    count, rng = arguments.entities, np.random.default_rng(0)
    vectors, roles = torch.randn(count, arguments.width), torch.randn(2 * RELATIONS, arguments.width)
    facts = rng.integers([count, RELATIONS, count], size=(4 * count, 3))
    entities, relations = (Nodes(pa.table({"id": pa.nulls(rows)})) for rows in (count, RELATIONS))
    graph = Graph(entities, relations, facts)
    asked = LinkQueries.of(facts[: arguments.triples], np.arange(count), facts)
    scorers = {
        "complex": ComplexScorer(graph, vectors, roles),
        "translation, L2": TranslationScorer(graph, [vectors], roles[:RELATIONS], 2),
    }
    for name, scorer in scorers.items():
        started = time.perf_counter()
        ranks = asked.ranks(scorer)
        print(
            f"{name}: {len(ranks) / (time.perf_counter() - started):.1f} queries a second; mean rank "
            f"{ranks.mean():,.0f}"
        )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(
        f"vectors {vectors.nbytes / 1e9:.2f} GB; the whole process's peak beyond them "
        f"{(peak - vectors.nbytes) / 1e9:.2f} GB"
    )


if __name__ == "__main__":
    main()
