"""Fetches word vectors from a file in GloVe's format, or from an encoder's embedding table."""

import re
from functools import partial
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from kgmodels.errors import BadInput
from kgmodels.text.tokenization import UNKNOWN_WORD
from kgmodels.text.transformer import Encoder
from kgmodels.text.word_vectors import TOKENIZER, VECTORS
from tasks.core.drops import Drops
from tasks.core.local_files import LocalFiles
from tasks.core.step import Step, StepContext
from tasks.core.workspace import Workspace
from tasks.fetch.encoders import EncoderSource
from tasks.readers.compressed import decode_lines, open_unpacked

MAX_WORDS = 400_000
NUMBER = re.compile(r"-?\d*\.?\d+([eE][-+]?\d+)?")


def encoder_words_step(source: EncoderSource, encoder: Step) -> Step:
    """Return the step that takes word vectors from an encoder's embedding table."""
    return Step(
        "fetch",
        "words",
        1,
        {},
        {"encoder": encoder},
        partial(_from_encoder, source),
        reads=source.local_files,
    )


def file_words_step(path: str, workspace: Workspace) -> Step:
    """Return the step that reads word vectors from a file."""
    file = Path(path)
    if not file.is_file():
        raise BadInput(
            f"word_vectors: {path} is not a file. Name one with a word and its numbers on each line."
        )
    source = LocalFiles([file], workspace)
    return Step("fetch", "words", 1, {"files": source.listing}, {}, partial(_from_file, file), reads=[source])


def _from_encoder(source: EncoderSource, context: StepContext) -> None:
    encoder = Encoder(source.download())
    _write(context, encoder.tokenizer.backend_tokenizer, encoder.words.weight.detach().numpy())


def _from_file(file: Path, context: StepContext) -> None:
    vectors = read_vectors(file, context.drops)
    words = [UNKNOWN_WORD, *vectors]
    tokenizer = Tokenizer(models.WordLevel({word: number for number, word in enumerate(words)}, UNKNOWN_WORD))
    is_uncased = all(word == word.lower() for word in words)
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=is_uncased, strip_accents=False)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    _write(context, tokenizer, np.pad(np.stack(list(vectors.values())), [(1, 0), (0, 0)]))


def _write(context: StepContext, tokenizer: Tokenizer, vectors: np.ndarray) -> None:
    tokenizer.save(str(context.out / TOKENIZER))
    save_file({"vectors": vectors}, context.out / VECTORS)
    context.facts["width"] = vectors.shape[1]


def read_vectors(file: Path, drops: Drops) -> dict[str, np.ndarray]:
    """Read a file in GloVe's or word2vec's text format. Repeated and surplus words are counted as skipped."""
    vectors: dict[str, np.ndarray] = {}
    width = 0
    with open_unpacked(file) as (stream, _):
        for number, line in enumerate(decode_lines(file, stream), start=1):
            cells = line.rstrip("\n \t").replace("\t", " ").split(" ")
            # word2vec and fastText put the two sizes on the first line.
            if cells == [""] or (number == 1 and len(cells) == 2 and all(map(str.isdigit, cells))):
                continue
            width = width or max(1, len(cells) - 1)
            # A few of GloVe's words hold spaces.
            word = " ".join(cells[:-width])
            if len(vectors) == MAX_WORDS:
                drops.add(f"word vector after the first {MAX_WORDS:,}", word)
            elif word in vectors or word == UNKNOWN_WORD:
                drops.add("repeated word vector", word)
            else:
                vectors[word] = _vector(cells, width, f"{file}, line {number}")
    if not vectors:
        raise BadInput(
            f"{file} holds no word vector. Each line is a word and its numbers, separated by spaces."
        )
    return vectors


def _vector(cells: list[str], width: int, place: str) -> np.ndarray:
    try:
        vector = np.array(cells[-width:], dtype=np.float32)
    except ValueError:
        vector = np.array([np.nan])
    is_too_long = len(cells) > width + 1 and NUMBER.fullmatch(cells[-width - 1])
    if len(cells) <= width or is_too_long or not np.isfinite(vector).all():
        raise BadInput(
            f"{place}: expected a word and {width} numbers, separated by spaces, as in GloVe's files."
        )
    return vector
