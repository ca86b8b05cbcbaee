"""Reads a corpus's files in order, and cuts their records into shards."""

from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path

from tasks.files import open_unpacked
from tasks.parse.formats import format_of
from tasks.parse.mediawiki import read_pages
from tasks.parse.plain import read_json_lines, read_text_file
from tasks.parse.records import Record, WikiPage
from tasks.parse.shard import Shard
from tasks.wikitext.site import Site

SHARD_CHARACTERS = 4 << 20
# Gives a weight to records with little text, so that no shard holds too many.
RECORD_CHARACTERS = 100


class Corpus:
    def __init__(self, files: Sequence[Path], language: str | None) -> None:
        self.megabytes = sum(file.stat().st_size for file in files) / 1e6
        self.site = _first_site(files, language)
        self.exhausted = False
        self._records = _read(files, language)
        self._count = 0
        self._megabytes_read = 0.0

    def shards(self, wanted: int | None) -> Iterator[tuple[Shard, float]]:
        """Reads on, to the end or through `wanted` records that may be documents.

        A shard's size is its megabytes on disk or, with `wanted`, its number of such records.
        """
        while True:
            shard = Shard(self._count, self.site, [])
            characters = candidates = 0
            began = self._megabytes_read
            for record, position in self._records:
                shard.records.append(record)
                self._megabytes_read = position / 1e6
                characters += len(record.text) + RECORD_CHARACTERS
                candidates += not isinstance(record, WikiPage) or (
                    not record.namespace and record.redirect is None
                )
                if characters >= SHARD_CHARACTERS or candidates == wanted:
                    break
            else:
                self.exhausted = True
            self._count += len(shard.records)
            yield shard, self._megabytes_read - began if wanted is None else candidates
            if self.exhausted or candidates == wanted:
                return
            if wanted is not None:
                wanted -= candidates

    def close(self) -> None:
        self._records.close()


def _read(files: Sequence[Path], language: str | None) -> Generator[tuple[Record, int]]:
    """Each record, with the bytes on disk read so far."""
    finished = 0
    names: Counter[str] = Counter()
    for file in files:
        # Files in different folders may share a name, and ids are made from it.
        names[file.name] += 1
        name = file.name if names[file.name] == 1 else f"{file.name}#{names[file.name]}"
        with open_unpacked(file) as (stream, raw):
            records: Iterator[Record]
            match format_of(file):
                case "xml":
                    records = read_pages(file, name, stream, language)
                case "jsonl":
                    records = read_json_lines(file, name, stream)
                case _:
                    records = read_text_file(file, name, stream)
            for record in records:
                yield record, finished + raw.tell()
        finished += file.stat().st_size


def _first_site(files: Sequence[Path], language: str | None) -> Site:
    for record, _ in _read([file for file in files if format_of(file) == "xml"], language):
        assert isinstance(record, WikiPage)
        return record.site
    return Site(language or "en")
