"""Look-ups in sorted integer arrays."""

import numpy as np


def ranges(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of several ranges end to end, as (the range of each, the numbers)."""
    lengths = stops - starts
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return owners, np.arange(len(owners)) + (stops - lengths.cumsum())[owners]


def find_sorted(values: np.ndarray, ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each value's place in a sorted array, and whether it is there."""
    if not len(ordered):
        return np.zeros(values.shape, dtype=np.int64), np.zeros(values.shape, dtype=bool)
    places = np.minimum(np.searchsorted(ordered, values), len(ordered) - 1)
    return places, ordered[places] == values


class SortedIndex:
    """The values under each key, in sorted arrays."""

    def __init__(self, keys: np.ndarray, values: np.ndarray) -> None:
        self.keys, groups = np.unique(keys, return_inverse=True)
        self.pairs = np.unique(groups << 32 | values)
        self.starts = np.searchsorted(self.pairs >> 32, np.arange(len(self.keys) + 1))

    def spans(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        groups, found = find_sorted(keys, self.keys)
        return self.starts[groups], self.starts[groups + found]

    def at(self, places: np.ndarray) -> np.ndarray:
        return self.pairs[places] & 0xFFFFFFFF

    def values(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(the row of the key, a value under it), in the order of the rows."""
        rows, places = ranges(*self.spans(keys))
        return rows, self.at(places)

    def contains(self, keys: np.ndarray, values: np.ndarray) -> np.ndarray:
        groups, found = find_sorted(keys, self.keys)
        return found & find_sorted(groups << 32 | values, self.pairs)[1]
