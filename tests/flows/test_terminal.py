"""Control characters in users' text are shown escaped, by every route to the terminal."""

import json
import logging
import sys
import unicodedata

import pytest
from rich.console import Console

from flows.cli import main, terminal
from tasks.core.progress import console
from tests.support.corpora import write_source
from tests.support.trained_runs import recorded_run

NAME = "a\x1b]0;title\x07\x9b2J\u202eb"
SHOWN = r"a\x1b]0;title\x07\x9b2J\u202eb"


def raw_controls(text):
    return {c for c in text if unicodedata.category(c) in ("Cc", "Cs") or c == "\u202e"} - set("\n\t")


@pytest.fixture
def kgloom(capsys, monkeypatch, workspace):
    """Calls `main`, and undoes what it does to the process. Returns standard output and standard error."""
    log = logging.getLogger("kgloom")

    def call(*arguments, status=0):
        capsys.readouterr()
        with monkeypatch.context() as patch:
            patch.setenv("KGLOOM_WORKSPACE", str(workspace.root))
            patch.setattr(sys, "argv", ["kgloom", *map(str, arguments)])
            for owner, name in ((sys, "stdout"), (sys, "stderr"), (log, "propagate"), (console, "_file")):
                patch.setattr(owner, name, getattr(owner, name))
            patch.setattr(log, "handlers", [])
            patch.setattr(console, "_render_hooks", [])
            with pytest.raises(SystemExit) as stopped:
                main()
        assert stopped.value.code == status
        out, err = capsys.readouterr()
        assert not raw_controls(out + err)
        return out, err

    return call


def test_names_and_file_names_are_escaped_in_results_warnings_and_errors(kgloom, workspace, tmp_path):
    train = [(fan, "likes", NAME) for fan in "bcd"] + [("e", "knows", "b"), ("b", "knows", "c")]
    source = write_source(tmp_path / NAME, [], train=train, test=[("c", "knows", "d")])
    recipe = {"graph": {"path": str(source)}, "evaluate": {"tasks": ["link_prediction"]}}
    recorded_run(workspace, models={"frequency": {}}, **recipe)
    (unknown := source / "unknown.txt").write_text(f"{NAME}s\tlikes\tb\n", encoding="utf-8")
    model = ("--model", "frequency")
    for arguments in (
        ("inspect", source),
        ("sql", f'SELECT id AS "{NAME}" FROM entities'),
        ("predict", *model, "--head", "e", "--relation", "likes"),
        ("score", *model, unknown),
        ("suggest", *model),
        ("export", *model, source / "out"),
    ):
        assert SHOWN in kgloom(*arguments)[0], arguments
    assert SHOWN in kgloom("suggest", *model, "--exclude", unknown)[1]
    assert SHOWN in kgloom("predict", *model, "--head", f"{NAME}s", "--relation", "likes", status=2)[1]
    assert SHOWN in kgloom("score", *model, unknown, unknown, status=2)[1]
    assert r"caf\udce9" in kgloom("inspect", "caf\udce9.csv", status=2)[1]
    assert {"id": NAME} in json.loads(kgloom("sql", "SELECT id FROM entities", "--json")[0])


def test_progress_lines_are_escaped_while_styles_and_download_bars_pass(capsys, monkeypatch):
    monkeypatch.setattr(terminal, "console", lines := Console(stderr=True, markup=False, highlight=False))
    with monkeypatch.context() as patch:
        for name in ("stdout", "stderr"):
            patch.setattr(sys, name, getattr(sys, name))
        terminal.protect_terminal()
        lines.print(NAME.replace("\x07", ""))
        Console(force_terminal=True, color_system="standard").print("[bold]heading")
        for piece in (f"\r50% {NAME}", "\x1b[A"):
            sys.stderr.write(piece)
    assert capsys.readouterr() == (
        "\x1b[1mheading\x1b[0m\n",
        SHOWN.replace(r"\x07", "") + f"\n\r50% {SHOWN}\x1b[A",
    )
