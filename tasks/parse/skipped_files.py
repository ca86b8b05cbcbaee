"""Lists the files that gave no document, or only a part of one, and warns of them."""

import logging
from pathlib import Path

import pyarrow as pa

from kgmodels.errors import BadInput
from tasks.core.database import Database
from tasks.core.step import StepContext
from tasks.core.tables import table_of
from tasks.parse.documents.columns import CorpusColumns
from tasks.parse.documents.table import read_table
from tasks.parse.formats import DOCUMENT_FORMATS, CorpusFiles, format_of

log = logging.getLogger("kgloom")

MAX_WARNINGS = 20
SCHEMA = pa.schema(dict.fromkeys(["file", "reason", "detail"], pa.string()))


def write_skipped_files(
    context: StepContext, database: Database, files: CorpusFiles, columns: CorpusColumns
) -> None:
    """Write the table `skipped_files`: those that the workers gave up on, and those never opened."""
    skipped = list(files.skipped)
    for file in files.others:
        if format_of(files.read[0]) in DOCUMENT_FORMATS and _has_text_column(file, columns):
            skipped.append((file, "table beside other documents", "To read it, name it in corpus.path."))
        else:
            context.drops.add("file that is not part of the corpus", Path(files.relative(file)).name)
    unopened = [(files.relative(file), reason, detail) for file, reason, detail in skipped]
    for name, reason, _ in unopened:
        context.drops.add(reason, name)
    database.connection.register("unopened_files", table_of(unopened, SCHEMA))
    database.write(context.out / "skipped_files", "parse/skipped_files")

    first = database.rows("parse/first_skipped_files", count=MAX_WARNINGS)
    for row in first:
        log.warning("%(file)s: %(reason)s. %(detail)s", row)
    if first and (more := first[0]["total"] - len(first)):
        log.warning('And %s more files. To list them all: kgloom sql "FROM skipped_files"', f"{more:,}")


def _has_text_column(file: Path, columns: CorpusColumns) -> bool:
    try:
        return format_of(file) == "table" and any(read_table(file, file.name, columns))
    except (BadInput, OSError):
        return False
