"""Registers a run's model in MLflow, and gives it the alias `champion` if it beats the holder."""

import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts

from tasks.core.step import Output
from tasks.runs.results import format_metric
from tasks.tracking.champion import compare_models
from tasks.tracking.tracker import model_id

CHAMPION = "champion"


def register(client: MlflowClient, name: str, uri: str, model: Output, split: Output) -> dict[str, Any]:
    """`uri` is the logged model's. One that is registered already is left as it is."""
    logged = client.get_logged_model(model_id(uri))
    if not client.search_registered_models(f"name = '{name}'"):
        client.create_registered_model(name)
    holder = client.get_registered_model(name).aliases.get(CHAMPION)
    versions = client.search_model_versions(f"name = '{name}'")
    if version := next((found for found in versions if logged.model_id in str(found.source)), None):
        is_champion, reason = str(holder or version.version) == str(version.version), "it is unchanged"
    else:
        is_champion, reason, tags = True, "there was no holder", {}
        if holder:
            with tempfile.TemporaryDirectory() as folder:
                source = client.get_model_version_download_uri(name, holder)
                copy = download_artifacts(source, dst_path=folder, tracking_uri=client.tracking_uri)
                fought = compare_models(model.path, Path(copy), split.path)
            is_champion, tags = fought.is_won, {f"duel.{key}": value for key, value in asdict(fought).items()}
            ours, theirs = format_metric(fought.challenger), format_metric(fought.holder)
            reason = f"MRR {ours} against version {holder}'s {theirs}"
            reason += f", on {fought.queries:,} validation queries"
        version = client.create_model_version(
            name,
            # Given the URI, the registry would look it up in the default store and not in the client's.
            logged.artifact_location,
            logged.source_run_id,
            tags,
            description=f"At registration: {reason}.",
            model_id=logged.model_id,
        )
    if is_champion:
        client.set_registered_model_alias(name, CHAMPION, version.version)
    return {"name": name, "version": int(version.version), "champion": is_champion, "reason": reason}
