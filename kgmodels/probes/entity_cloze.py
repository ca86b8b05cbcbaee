"""Cloze prompts as CoLAKE reads text in training: the subject and the blank are entity nodes."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from tokenizers import Tokenizer

from kgmodels.data.example_specs import ENTITY, MASKED, WORD
from kgmodels.models.colake import Colake
from kgmodels.probes.cloze import BATCH_SIZE
from kgmodels.text.tokenization import token_ids

SLOTS = r"(\[[XY]\])"


class EntityCloze:
    """Scores the candidates for a blank by CoLAKE's entity head. No triple is attached to a prompt."""

    def __init__(self, model: Colake, tokenizer: Tokenizer) -> None:
        self.model, self.tokenizer = model, tokenizer
        self.by_id = {entity: row for row, entity in enumerate(model.entity_ids.to_pylist())}
        names = model.names[ENTITY].to_pylist()
        # Of two entities with one name, the commoner wins.
        self.by_name = {names[row].casefold(): row for row in np.argsort(model.noise, kind="stable").tolist()}

    def _row(self, entity: str | None, name: str) -> int | None:
        return self.by_id[entity] if entity in self.by_id else self.by_name.get(name.casefold())

    def scores(self, prompts: pa.Table, names: Sequence[str], ids: Sequence[str | None]) -> np.ndarray:
        """Return the log-odds [prompts, candidates]. A candidate with no row is embedded by its name."""
        rows = [self._row(entity, name) for entity, name in zip(ids, names, strict=True)]
        keys, offsets = self.model.candidate_keys(rows, names)
        graphs = pa.Table.from_pylist(
            [self._graph(**row) for row in prompts.select(["template", "subject", "subject_id"]).to_pylist()]
        )
        found = []
        for first in range(0, len(graphs), BATCH_SIZE):
            batch = graphs.slice(first, BATCH_SIZE)
            vectors = self.model.entity_queries(batch, batch["blank"].to_numpy())
            found.append((vectors @ keys.T + offsets).cpu().numpy())
        return np.concatenate(found)

    def _graph(self, template: str, subject: str, subject_id: str | None) -> dict[str, object]:
        """Return a prompt's WK graph. A subject that the model has no row for stays as words."""
        special, row = self.model.encoder.tokenizer, self._row(subject_id, subject)
        nodes, limit = [(special.cls_token_id, WORD)], self.model.encoder.positions // 4
        for part in re.split(SLOTS, template if row is not None else template.replace("[X]", subject)):
            if part in ("[X]", "[Y]"):
                nodes.append((row if part == "[X]" and row is not None else MASKED, ENTITY))
            else:
                nodes += [(token, WORD) for token in token_ids(self.tokenizer, [part.rstrip()])[0][-limit:]]
        nodes.append((special.sep_token_id, WORD))
        return {
            "node_ids": [number for number, _ in nodes],
            "node_types": [kind for _, kind in nodes],
            "positions": list(range(len(nodes))),
            "clique": len(nodes),
            "head_nodes": np.zeros(0, dtype=np.int32),
            "tail_nodes": np.zeros(0, dtype=np.int32),
            "blank": nodes.index((MASKED, ENTITY)),
        }
