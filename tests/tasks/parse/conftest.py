import pytest

from tasks.parse.step import CorpusSettings, parse_step
from tests.support.stages import run


@pytest.fixture
def parse(tmp_path, workspace):
    """Writes files into one folder, and parses that folder or the `path` within it."""

    def parse(files, titles=None, path="", workers=1, **settings):
        folder = tmp_path / "corpus"
        for name, content in ({"wiki.xml": files} if isinstance(files, str) else files).items():
            (folder / name).parent.mkdir(exist_ok=True, parents=True)
            (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        if titles is not None:
            settings["titles"] = str(tmp_path / "titles.tsv")
            (tmp_path / "titles.tsv").write_text(titles, encoding="utf-8")
        return run(
            parse_step(CorpusSettings(path=str(folder / path), **settings), workspace), workspace, workers
        )

    return parse
