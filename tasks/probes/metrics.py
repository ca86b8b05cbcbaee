"""The metrics of the fine-tuned tasks. One that is undefined, as for a constant answer, is 0.

The bootstrap calls a main metric thousands of times, and scikit-learn's input checks would make that 30 to
600 times slower on a thousand queries. The tests check these against scikit-learn and SciPy.
"""

import re
import string
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

_PUNCTUATION = str.maketrans("", "", string.punctuation)


def _ratio(above: Any, below: Any) -> float:
    return float(above / below) if below else 0.0


def accuracy(gold: np.ndarray, predicted: np.ndarray) -> float:
    """Return the share of correct labels. A set of labels must match exactly."""
    return float((gold == predicted).reshape(len(gold), -1).all(axis=1).mean())


def f1(gold: np.ndarray, predicted: np.ndarray) -> float:
    """Return the F1 of class 1, or for sets of labels the micro-average."""
    return _ratio(
        2 * np.count_nonzero(gold & predicted), np.count_nonzero(gold) + np.count_nonzero(predicted)
    )


def loose_macro_f1(gold: np.ndarray, predicted: np.ndarray) -> float:
    """Return Ling and Weld's F1, from the mean precision and the mean recall of the mentions."""
    right = (gold & predicted).sum(axis=1)
    precision, recall = (np.mean(right / np.maximum(1, labels.sum(axis=1))) for labels in (predicted, gold))
    return _ratio(2 * precision * recall, precision + recall)


def class_macro_f1(gold: np.ndarray, predicted: np.ndarray) -> float:
    """Return the mean F1 of the classes."""
    return float(np.mean([f1(gold == label, predicted == label) for label in np.union1d(gold, predicted)]))


def pearson(gold: np.ndarray, predicted: np.ndarray) -> float:
    """Return Pearson's correlation, which for two classes is Matthews' correlation."""
    return float(np.corrcoef(gold, predicted)[0, 1]) if np.ptp(gold) and np.ptp(predicted) else 0.0


def spearman(gold: np.ndarray, predicted: np.ndarray) -> float:
    """Return Spearman's rank correlation."""
    from scipy.stats import rankdata  # Slow to import, and planning a run does not need it.

    return pearson(rankdata(gold), rankdata(predicted))


def _words(text: str) -> list[str]:
    return re.sub(r"\b(a|an|the)\b", " ", text.lower().translate(_PUNCTUATION)).split()


def answer_scores(answers: Sequence[str], predicted: str) -> tuple[float, float]:
    """Return SQuAD's F1 and exact match, each against the best-matching answer."""
    said, meant = _words(predicted), list(map(_words, answers))
    overlaps = (
        _ratio(2 * (Counter(said) & Counter(words)).total(), len(said) + len(words)) for words in meant
    )
    return max(overlaps), float(said in meant)
