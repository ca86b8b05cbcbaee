import random
import re

import numpy as np
import pytest

from tasks.link.candidates.folding import find_folded, fold, normalize
from tasks.link.matching import hash_texts


def found(text, names, across_lines=True):
    known = np.sort(hash_texts([fold(name) for name in names]))
    return [
        text[start:stop] for start, stop in find_folded(["Before.", text], known, [True, across_lines])[1]
    ]


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("St Brendan’s College", "stbrendanscollege"),
        ("Jose\u0301 Ibáñez", "joseibanez"),
        ("STRAẞE", "strasse"),
        ("İzmir", "izmir"),
        ("Ofﬁce\u00a0３", "office3"),
        ("C++", "c++"),
    ],
)
def test_keys_by_hand(text, key):
    assert fold(text) == key


def test_normalizing_keeps_case_accents_and_punctuation():
    assert normalize("“Jose\u0301’s”\u00a0\n Hal\u00advard – Hal-\nvard") == '"José\'s" Halvard - Halvard'


def test_a_decimal_point_is_kept():
    assert found("It has 4.8 g, not 48 g or 14.8 g.", ["4.8 g"]) == ["4.8 g"]


def test_a_name_holds_at_most_one_line_break():
    assert found("Port\nHalvard, Port\n\nHalvard", ["Port Halvard"]) == ["Port\nHalvard"]
    assert found("Port\nHalvard", ["Port Halvard"], across_lines=False) == []


@pytest.mark.parametrize("seed", range(20))
def test_offsets_agree_with_trying_every_run_of_words(seed):
    draw = random.Random(seed)
    # Folding lengthens some of these words and shortens others.
    words = ["ab", "AB", "straße", "STRASSE", "e\u0301te\u0301", "été", "ﬁn", "fin", "İz", "iz", "x1"]
    gaps = [" ", "\u00a0", " – ", "’", ", ", "  ", " \u200b", " (", ") "]
    names = [" ".join(draw.choices(words, k=draw.randint(1, 3))) for _ in range(8)]
    texts = [
        "😀 " + "".join(draw.choice(words) + draw.choice(gaps) for _ in range(draw.randint(0, 12)))
        for _ in range(4)
    ]
    keys = set(map(fold, names))
    expected = []
    for text in texts:
        spans = [word.span() for word in re.finditer("[\\w\u0301]+", text)]
        runs = [(start, stop) for start, _ in spans for _, stop in reversed(spans) if start < stop]
        expected.append([(start, stop) for start, stop in runs if fold(text[start:stop]) in keys])
    assert find_folded(texts, np.sort(hash_texts(list(keys))), [True] * len(texts)) == expected
