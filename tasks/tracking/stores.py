"""The workspace's own SQLite stores, for the few repairs that MLflow and Prefect have no call for."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path

from kgmodels.errors import BadInput
from tasks.core.settings import HOST
from tasks.core.workspace import Workspace
from tasks.tracking.server_urls import ServerUrls

BUSY_SECONDS = 60
ARTIFACT_LOCATIONS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
LOCAL_URL = rf"http://{re.escape(HOST)}:\d+"


def mlflow_store(workspace: Workspace) -> Path:
    return workspace.root / "mlflow" / "mlflow.db"


def prefect_store(workspace: Workspace) -> Path:
    return workspace.root / "prefect" / "prefect.db"


@contextmanager
def _transaction(store: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(store, timeout=BUSY_SECONDS)) as connection, connection:
        yield connection


def check_store(store: Path, *, thorough: bool = False) -> None:
    """Refuse a store that is cut short or overwritten. Only a `thorough` check reads all of it."""
    if not store.exists():
        return
    try:
        with _transaction(store) as connection:
            connection.execute("SELECT count(*) FROM sqlite_master").fetchone()
            is_whole = not thorough or connection.execute("PRAGMA quick_check(1)").fetchone() == ("ok",)
    except sqlite3.OperationalError:
        # It is busy or out of reach, which says nothing of its content.
        raise
    except sqlite3.DatabaseError:
        is_whole = False
    if not is_whole:
        lost = "MLflow's runs and registry" if store.stem == "mlflow" else "Prefect's runs and schedules"
        raise BadInput(
            f"{store} is damaged. Restore it from a backup, or move the folder {store.parent} away to start "
            f"an empty store. That loses {lost}; cached steps, trained models and `kgloom runs` stay."
        )


def prepare_mlflow_store(store: Path) -> None:
    """Give a new store a write-ahead log: each step commits many times, and the UI reads meanwhile."""
    check_store(store)
    with _transaction(store) as connection:
        connection.execute("PRAGMA journal_mode = WAL")


def relocate_artifacts(store: Path, location: str) -> None:
    """Point MLflow's absolute artifact locations at the workspace, after it has moved."""
    with _transaction(store) as connection:
        moved = connection.execute(
            "SELECT DISTINCT artifact_location FROM experiments "
            "WHERE artifact_location LIKE '%/mlflow/artifacts' AND artifact_location <> ?",
            (location,),
        )
        for (old,) in moved.fetchall():
            for table, column in ARTIFACT_LOCATIONS:
                connection.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (old, location))


def update_links(workspace: Workspace, urls: ServerUrls) -> None:
    """Point the stored links between the two UIs at the ports that they have now."""
    to_prefect, to_mlflow = ("/runs/flow-run/", urls.prefect_ui), ("/#/experiments/", urls.mlflow)
    for store, table, column, (path, base) in (
        (mlflow_store(workspace), "tags", "value", to_prefect),
        (prefect_store(workspace), "artifact", "data", to_mlflow),
        (prefect_store(workspace), "log", "message", to_mlflow),
    ):
        if store.exists():
            _replace_links(store, table, column, path, base)


def _replace_links(store: Path, table: str, column: str, path: str, base: str) -> None:
    old = re.compile(f"{LOCAL_URL}(/v2)?{re.escape(path)}")
    with _transaction(store) as connection:
        connection.create_function("relinked", 1, lambda text: old.sub(lambda _: base + path, text))
        connection.execute(
            f"UPDATE {table} SET {column} = relinked({column}) "
            f"WHERE instr({column}, ?) AND {column} <> relinked({column})",
            (path,),
        )


def backdate_crash(workspace: Workspace, flow_run: str, ended: datetime) -> None:
    """Give a crashed flow run and its tasks their true end. Prefect stamps a state with its arrival."""
    values = {"id": flow_run, "ended": f"{ended:%Y-%m-%d %H:%M:%S.%f}"}
    # In SQLite, Prefect keeps a duration as a time after the epoch.
    run_time = (
        "strftime('%Y-%m-%d %H:%M:%f000', max(0, julianday(:ended) - julianday(start_time)) + 2440587.5)"
    )
    with _transaction(prefect_store(workspace)) as connection:
        for table, column in (("flow_run", "id"), ("task_run", "flow_run_id")):
            crashed = f"{column} = :id AND state_type = 'CRASHED' AND start_time IS NOT NULL"
            end = "max(:ended, start_time)"
            connection.execute(
                f"UPDATE {table} SET end_time = {end}, state_timestamp = {end}, total_run_time = {run_time} "
                f"WHERE {crashed}",
                values,
            )
            connection.execute(
                f"UPDATE {table}_state SET timestamp = {table}.end_time FROM {table} "
                f"WHERE {table}_state.id = {table}.state_id AND {table}.{crashed} "
                f"AND {table}.end_time > {table}.start_time",
                values,
            )
