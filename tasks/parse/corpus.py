"""Reads a corpus's files in order, and cuts them into shards."""

import itertools
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path

from tasks.parse.formats import format_of
from tasks.parse.mediawiki import read_pages
from tasks.parse.plain_text import read_json_lines, read_text_file
from tasks.parse.records import Record, WikiPage
from tasks.parse.wikitext.site import Site
from tasks.parse.worker import Shard
from tasks.readers import bz2_blocks
from tasks.readers.compressed import open_unpacked

SHARD_CHARACTERS = 4 << 20
# Gives a weight to records with little text, so that no shard holds too many.
RECORD_CHARACTERS = 100
# How many pages a span holds is known only to its worker, so it gets more numbers than it can use.
NUMBERS_PER_SPAN = 1 << 32

Named = tuple[Path, str]


class Corpus:
    """The files of a corpus, read once and in order."""

    def __init__(self, files: Sequence[Path], root: Path, language: str | None) -> None:
        self._root = root
        self.megabytes = sum(file.stat().st_size for file in files) / 1e6
        self._files, self._language = list(_named(files)), language
        self.site = _first_site(self._files, language)
        self.exhausted = False
        self._records = _read(self._files, language, root)
        self._count = 0
        self._megabytes_read = 0.0

    def shards(self, wanted: int | None) -> Iterator[tuple[Shard, float]]:
        """Yield the remaining shards, or enough for `wanted` records that may be documents.

        Each comes with its size: its megabytes on disk or, with `wanted`, its number of such records.
        """
        if wanted:
            yield from self._read_shards(wanted)
            return
        for is_packed, files in itertools.groupby(self._files, lambda named: _is_for_workers(named[0])):
            if is_packed:
                yield from itertools.chain.from_iterable(map(self._packed_shards, files))
            else:
                self._records, self._megabytes_read = _read(list(files), self._language, self._root), 0.0
                self.exhausted = False
                yield from self._read_shards(None)
        self.exhausted = True

    def _packed_shards(self, named: Named) -> Iterator[tuple[Shard, float]]:
        site = self.site if named == self._files[0] else _first_site([named], self._language)
        for span in bz2_blocks.cut(named[0]):
            yield Shard(self._count, site, [], (span, named[1])), span.megabytes
            self._count += NUMBERS_PER_SPAN

    def _read_shards(self, wanted: int | None) -> Iterator[tuple[Shard, float]]:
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
        """Close the file that is being read."""
        self._records.close()


def _is_for_workers(file: Path) -> bool:
    """Return whether the workers unpack the file themselves. For bz2, that is much of the work."""
    return format_of(file) == "xml" and bz2_blocks.is_worth_cutting(file)


def _named(files: Sequence[Path]) -> Iterator[Named]:
    """Yield each file with a unique name, from which its documents' ids are made."""
    names: Counter[str] = Counter()
    for file in files:
        names[file.name] += 1
        yield file, file.name if names[file.name] == 1 else f"{file.name}#{names[file.name]}"


def _read(files: Sequence[Named], language: str | None, root: Path = Path()) -> Generator[tuple[Record, int]]:
    """Yield each record, with the number of bytes on disk read so far."""
    finished = 0
    for file, name in files:
        with open_unpacked(file) as (stream, raw):
            records: Iterator[Record]
            match format_of(file):
                case "xml":
                    records = read_pages(file, name, stream, language)
                case "jsonl":
                    records = read_json_lines(file, name, stream)
                case _:
                    relative = file.relative_to(root).as_posix()
                    records = (one._replace(file=relative) for one in read_text_file(file, name, stream))
            for record in records:
                yield record, finished + raw.tell()
        finished += file.stat().st_size


def _first_site(files: Sequence[Named], language: str | None) -> Site:
    for record, _ in _read([named for named in files if format_of(named[0]) == "xml"], language):
        assert isinstance(record, WikiPage)
        return record.site
    return Site(language or "en")
