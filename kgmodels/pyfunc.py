"""The loader that MLflow calls for a logged model. The model's folder is the MLflow model's own."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kgmodels.base.graph_model import GraphModel
from kgmodels.inference.predictor import Predictor

QUERY = ("head", "relation", "tail", "description")
ANSWER = {"query": "long", "entity": "string", "name": "string", "score": "double", "known": "boolean"}
TOP = 10


class PyfuncModel:
    """A trained model behind MLflow's pyfunc interface."""

    def __init__(self, folder: Path) -> None:
        self.predictor = Predictor(folder)

    def predict(self, queries: Any, params: Mapping[str, Any] | None = None) -> Any:
        """Answer a DataFrame of queries. A model trained on a corpus encodes the column `text` instead."""
        import pandas  # It comes with MLflow.

        if not isinstance(self.predictor.model, GraphModel):
            return self.predictor.encode(queries["text"].tolist())
        rows = []
        for index, query in enumerate(queries.to_dict("records")):
            given: dict[str, Any] = {
                column: text for column in QUERY if isinstance(text := query.get(column), str) and text
            }
            answers = self.predictor.predict(**given, top=int((params or {}).get("top", TOP)))
            rows += [{"query": index} | answer for answer in answers]
        return pandas.DataFrame(rows, columns=list(ANSWER))


def _load_pyfunc(path: str) -> PyfuncModel:
    return PyfuncModel(Path(path))
