"""The `parse` stage: a corpus becomes documents, hyperlinks, redirects and infobox fields."""

from pydantic import Field

from kgmodels.errors import BadInput
from tasks.fetch import fetch_source, list_files
from tasks.parse.formats import choose_files
from tasks.settings import Section
from tasks.stage import Build, Step
from tasks.workspace import Workspace


class CorpusSettings(Section):
    path: str | None = None
    titles: str | None = None
    limit: int | None = Field(default=None, ge=1)
    language: str | None = Field(default=None, min_length=1)


def parse_step(settings: CorpusSettings, workspace: Workspace) -> Step:
    if not settings.path:
        raise BadInput(
            "corpus.path is not set. Give a MediaWiki dump, a JSON Lines file or a folder of text files: "
            "--set corpus.path=FILE"
        )
    title_files = list_files(settings.titles, "corpus.titles") if settings.titles else []
    files, skipped = choose_files(list_files(settings.path, "corpus.path"), title_files, settings.path)
    inputs = {"corpus": fetch_source("corpus", files, workspace).step}
    if title_files:
        inputs["titles"] = fetch_source("titles", title_files, workspace).step

    def parse(build: Build) -> None:
        # Imported late: planning a run needs neither DuckDB nor the scanner.
        from tasks.parse.build import parse_corpus

        for file in skipped:
            build.drops.add("file that is not part of the corpus", file.name)
        parse_corpus(build, files, title_files, settings.limit, settings.language)

    return Step("parse", "parse", 1, settings.model_dump(exclude={"path", "titles"}), inputs, parse)
