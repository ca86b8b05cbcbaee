"""Tells the rows of `suggest` and `score` from the rows of the file that they were appended to."""

from typing import Any

from tasks.graph.columns import ColumnMap, Header, UnclearColumns
from tasks.graph.records import RecordFile
from tasks.graph.settings import TRIPLE
from tasks.graph.triple_columns import DEFAULT_RELATION, TripleColumns
from tasks.readers.result_rows import input_cell_count, is_result_header


class AppendedColumns(ColumnMap):
    """The columns of a row that kgloom wrote."""


STANDARD = AppendedColumns({field: index for index, field in enumerate(TRIPLE)})


class AppendedRows:
    """Follows the rows of one file of triples."""

    def __init__(self, file: RecordFile, columns: TripleColumns) -> None:
        self._file, self._columns = file, columns
        self.header: AppendedColumns | None = None
        """The columns under the latest header that was appended."""
        self._relations = {DEFAULT_RELATION}

    def columns_of(self, line: int, cells: list[Any], own: ColumnMap, width: int) -> ColumnMap | None:
        """Return a row's columns, or None for a header. `own` and `width` describe the file's own rows."""
        if cells and (cells[0] == "head" or len(cells) > width) and is_result_header(cells):
            self._read_header(line, list(map(str, cells)))
            return None
        is_foreign = len(cells) > width or self._is_misplaced(cells, own)
        if self.header and self.header.names and (is_foreign or self._is_under(self.header, cells, width)):
            if len(cells) > len(self.header.names):
                raise self._file.too_wide(line, cells, len(self.header.names))
            return self.header
        if not is_foreign:
            if (at := own.indices.get("relation", len(cells))) < len(cells):
                self._relations.add(str(cells[at]))
            return own
        if (count := input_cell_count(list(map(str, cells)))) is not None:
            self._file.drops.add(
                "further cells of a row that kgloom wrote", f"{self._file.path.name}, line {line}"
            )
            return self._scored_columns(line, cells[:count], own, width) if count else STANDARD
        if own.names:
            raise self._file.too_wide(line, cells, width)
        if self._columns.setting and not self._columns.is_hint:
            raise self._file.error(
                line, f"{len(cells)} cells, but graph.columns names {width}. Name them all."
            )
        return own

    def _read_header(self, line: int, names: list[str]) -> None:
        self._file.drops.add("repeated header", f"{self._file.path.name}, line {line}")
        columns = TripleColumns(None if tuple(names[:3]) == TRIPLE else self._columns.setting, is_hint=True)
        try:
            self.header = AppendedColumns(columns.with_header(Header(names, [])).indices, tuple(names))
        except UnclearColumns as error:
            raise self._file.error(line, str(error)) from None

    def _is_under(self, header: ColumnMap, cells: list[Any], width: int) -> bool:
        """Return whether a row that would also fit the file's own columns belongs to the appended header."""
        names = header.names or ()
        if "score" not in names:
            return len(names) <= width
        relation = str(header.pick(cells, ["relation"])[0] or DEFAULT_RELATION)
        return relation in self._relations and input_cell_count(list(map(str, cells))) is not None

    def _is_misplaced(self, cells: list[Any], own: ColumnMap) -> bool:
        """Return whether a result row hides under a wide header: its relation is in the wrong column."""
        return (
            len(cells) > len(TRIPLE)
            and str(cells[1]) in self._relations
            and str(own.pick(cells, ["relation"])[0]) not in self._relations
            and input_cell_count(list(map(str, cells))) is not None
        )

    def _scored_columns(self, line: int, cells: list[Any], own: ColumnMap, width: int) -> ColumnMap:
        """Return the columns of the cells that `score` copied: the file's own, or the standard ones."""
        if self._is_in_standard_order(own):
            # Only an input of this file's width can have its label or split.
            return AppendedColumns(own.indices) if len(cells) == width else STANDARD
        fits_own = max(own.indices.get(field, 0) for field in TRIPLE) < len(cells) <= width
        if own.indices.get("relation") == 1:
            if not fits_own:
                return STANDARD
        elif str(cells[1]) in self._relations:
            return STANDARD
        elif fits_own and (own.pick(cells, ["relation"])[0] or DEFAULT_RELATION) in self._relations:
            return AppendedColumns({field: at for field, at in own.indices.items() if at < len(cells)})
        raise self._file.error(
            line, "a row of `kgloom score` whose columns cannot be told. Put its file's header above it."
        )

    @staticmethod
    def _is_in_standard_order(own: ColumnMap) -> bool:
        return all(own.indices.get(field) == index for field, index in STANDARD.indices.items())
