"""Writes the test fixture of a format version: a tiny workspace, and what the release answered from it.

    python -m tools.format_fixture PATH/TO/THE/RELEASE/bin/kgloom tests/compatibility/format1

It uses only the release's public commands. The data are the start of the sample wiki and the guide's facts.
"""

import argparse
import json
import shutil
import string
import subprocess
import tarfile
from pathlib import Path
from typing import Any

import torch
import transformers
import yaml

FACTS = Path(__file__).parents[1] / "docs/example/facts.csv"
# MLflow stores absolute paths, so the folder has a name that says nothing of its machine.
HOME = Path("/tmp/kgloom-fixture")
BRIEF = {"max_steps": 3, "batch_size": 8, "device": "cpu", "precision": "fp32"}
TEXT = BRIEF | {"max_length": 24}
GRAPH_MODELS: dict[str, dict[str, Any] | None] = {
    "frequency": None,
    "transe": BRIEF | {"dimension": 4},
    "complex": BRIEF | {"dimension": 4},
    "dkrl": TEXT | {"dimension": 4},
    "conmask": TEXT,
    "kepler": TEXT,
    "kgbert": TEXT,
    "kgbert-relation": TEXT,
    "bagat": TEXT | {"dimension": 4},
    "fusion": TEXT | {"dimension": 4},
}
TEXT_MODELS = {
    "mlm": TEXT,
    "wklm": TEXT | {"replicas": 1},
    "colake": TEXT | {"max_length": 48},
    "untouched": {"max_length": 24},
}
RECIPES = {
    # The rare relation falls into the validation split.
    "rare": {
        "graph": {"path": "facts.csv"},
        "encoder": "./encoder",
        "models": {"fusion": GRAPH_MODELS["fusion"]},
    },
    "wiki": {
        "seed": 1,
        "corpus": {"path": "kgloom:sample", "limit": 20},
        "split": {"valid": 0.15, "test": 0.2},
        "encoder": "./encoder",
        "models": GRAPH_MODELS | TEXT_MODELS,
        "evaluate": {"tasks": ["link_prediction", "relation_prediction", "triple_classification"]},
        "registry": {"name": "wiki", "model": "fusion"},
    },
}
ENCODE = """
import json, sys, kgmodels
print(json.dumps({folder: kgmodels.load(folder).encode([sys.argv[1]]).tolist() for folder in sys.argv[2:]}))
"""


def write_encoder(folder: Path) -> None:
    """Write a BERT of 8 dimensions that reads letter by letter."""
    letters = string.ascii_lowercase + string.digits
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *".,", *letters, *(f"##{c}" for c in letters)]
    config = transformers.BertConfig(
        vocab_size=len(tokens),
        hidden_size=8,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=8,
        max_position_embeddings=64,
        initializer_range=0.3,
    )
    torch.manual_seed(0)
    transformers.BertForMaskedLM(config).save_pretrained(folder)
    transformers.BertTokenizer(vocab={token: n for n, token in enumerate(tokens)}).save_pretrained(folder)


def record_answers(program: Path) -> dict[str, Any]:
    """Run the recipes and the commands that read them. Return each command's arguments and JSON."""
    commands = []

    def ask(*arguments: str) -> Any:
        done = subprocess.run([program, *arguments, "--json"], cwd=HOME, stdout=subprocess.PIPE, check=True)
        commands.append({"arguments": arguments, "answer": json.loads(done.stdout)})
        return commands[-1]["answer"]

    subprocess.run([program, "run", "rare.yaml", "--until", "train"], cwd=HOME, check=True)
    subprocess.run([program, "run", "wiki.yaml"], cwd=HOME, check=True)
    run = ask("runs")[0]
    ask("lineage")
    facts = ask("sql", "SELECT head, relation, tail FROM triples WHERE split = 'train' ORDER BY ALL LIMIT 3")
    ask(
        "sql",
        "SELECT model, task, count(*) AS queries, sum(rank) AS ranks FROM ranks GROUP BY ALL ORDER BY ALL",
    )
    head, relation, tail = facts[0].values()
    ask("link", text := f"{head} and {tail}.")
    (HOME / "triples.jsonl").write_text("\n".join(map(json.dumps, facts)), encoding="utf-8")
    for model in GRAPH_MODELS:
        given = ["--tail", tail] if model == "kgbert-relation" else ["--relation", relation]
        ask("predict", "--model", model, "--head", head, *given, "--top", "3")
        if model != "kgbert-relation":
            ask("score", "--model", model, "triples.jsonl")
    subprocess.run([program, "export", "export"], cwd=HOME, check=True)
    ask("predict", "--model", "export", "--head", head, "--relation", relation, "--top", "3", "--reasons")
    folders = {step["path"]: step["model"] for step in run["stages"] if step["stage"] == "train"}
    readers = [path for path, model in folders.items() if model not in ("frequency", "transe", "complex")]
    encoded = subprocess.check_output([program.with_name("python"), "-c", ENCODE, text, *readers], cwd=HOME)
    vectors = {folders[path]: vector for path, vector in json.loads(encoded).items()}
    return {"commands": commands, "text": text, "vectors": vectors}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the release's kgloom command")
    parser.add_argument("out", type=Path, help="where the .tar.xz file goes, without that suffix")
    arguments = parser.parse_args()
    HOME.mkdir()
    write_encoder(HOME / "encoder")
    (HOME / "facts.csv").write_bytes(FACTS.read_bytes() + b"billing team,founded in,Leeds\n")
    for name, recipe in RECIPES.items():
        (HOME / f"{name}.yaml").write_text(yaml.safe_dump(recipe, sort_keys=False), encoding="utf-8")
    answers = record_answers(arguments.program.absolute())
    (HOME / "answers.json").write_text(json.dumps(answers, indent=1), encoding="utf-8")
    with tarfile.open(arguments.out.with_suffix(".tar.xz"), "w:xz", preset=9) as archive:
        # Like files side by side pack better.
        for file in sorted(filter(Path.is_file, HOME.rglob("*")), key=lambda file: (file.name, file)):
            if file.suffix not in (".pyc", ".lock", ".log") and "ui_builds" not in file.parts:
                archive.add(file, file.relative_to(HOME))
    shutil.rmtree(HOME)


if __name__ == "__main__":
    main()
